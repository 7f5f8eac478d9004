// A 1x1 layer and the next one, run as one step.
#include "tests/operators/kernels/conv_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(AfterPointwiseTest);

// The oracle is the two layers in turn, which conv_test.cc holds against a plain loop.
void CheckJoined(CpuDevice& device, int64_t inputs, const Case& c) {
  const FilterShape& f = c.filter;
  const Array first_weights(inputs * f.inputs);
  const Array second_weights(f.depth() * f.outputs);
  const Array bias(f.inputs + f.outputs);
  const ConvFilter pointwise(device, first_weights.data(), {inputs, f.inputs});
  const ConvFilter second(device, second_weights.data(), f);
  const Epilogue first{bias.data(), nullptr, NextActivation()};
  const Array in(c.batch * c.height * c.width * inputs);
  const Array between(in.size() / inputs * f.inputs);
  const ConstImages images{in.data(), c.batch, c.height, c.width, inputs};
  ConvArgs args{{between.data(), c.batch, c.height, c.width, f.inputs},
                {nullptr, c.batch, c.OutSize(f.y, c.height, c.pads[0] + c.pads[1]),
                 c.OutSize(f.x, c.width, c.pads[2] + c.pads[3]), f.outputs},
                c.pads[0],
                c.pads[2],
                {bias.data() + f.inputs, nullptr, NextActivation()}};
  const Array expected(args.out.size());
  const Array residual(expected.size());
  if (f.groups == 1 && inputs == f.outputs) args.epilogue.residual = residual.data();
  args.out.data = expected.data();
  pointwise.Run(device,
                {images, {between.data(), c.batch, c.height, c.width, f.inputs}, 0, 0, first});
  second.Run(device, args);

  args.in = images;
  const Array shared(expected.size());
  args.out.data = shared.data();
  second.RunAfter(device, pointwise, first, args);
  EXPECT_TRUE(Near(shared, expected.Doubles(), 1e-4)) << inputs << " to " << f.outputs;
  const Array alone(expected.size());
  args.out.data = alone.data();
  CpuDevice one(1);
  second.RunAfter(one, pointwise, first, args);
  EXPECT_TRUE(Near(alone, shared.Doubles(), 0)) << inputs << " to " << f.outputs;
}

TEST_P(AfterPointwiseTest, ADepthwiseLayerMatchesTheTwoInTurn) {
  CheckJoined(device_, 3, {{24, 24, {3, 2}, {3, 2}, 24}, 131, 85, {1, 1, 1, 1}});
  CheckJoined(device_, 70, {{130, 130, {5}, {5}, 130}, 33, 62, {2, 0, 1, 3}, false, false, 1});
  CheckJoined(device_, 2, {{64, 64, {2, 5}, {3, 3}, 64}, 47, 90, {7, 12, 0, 0}, false, false, 1});
  CheckJoined(device_, 2, {{64, 64, {3, 2, 2}, {3}, 64}, 3, 1400, {2, 2, 0, 0}, false, false, 1});
  CheckJoined(device_, 5, {{33, 33, {3, 2}, {3, 2}, 33}, 55, 56, {1, 1, 1, 1}, false, false, 3});
}

// The fewer pixels are too few to be divided between three threads.
TEST_P(AfterPointwiseTest, APointwiseLayerMatchesTheTwoInTurn) {
  for (const int width : {1, 5, 29, 101}) {
    CheckJoined(device_, 19, {{37, 19}, 1, width, {}, false, false, 1});
    CheckJoined(device_, 3, {{8, 50}, 3, width, {}});
    CheckJoined(device_, 96, {{192, 96}, 2, width, {}});
  }
  CheckJoined(device_, 8, {{16, 8}, 47, 45, {}});
}

}  // namespace
}  // namespace oar::cpu
