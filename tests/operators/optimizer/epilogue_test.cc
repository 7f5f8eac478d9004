// What convolutions and matrix products absorb, and what they must leave alone.
#include <cmath>

#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

const Steps kOneConv{"oar.conv2d", "oar.to_nchw"};

TEST(Epilogue, ConvAbsorbsBatchNormAndEachActivation) {
  const std::pair<const char*, Attributes> activations[] = {
      {"relu", {}},
      {"relu6", {}},
      {"brelu", {{"t_min", -0.5}, {"t_max", 0.25}}},
      {"clip", {{"min", -0.5}, {"max", 0.25}}},
      {"leaky_relu", {{"alpha", 0.3}}},
      {"hard_swish", {}},
      {"hard_sigmoid", {{"slope", 0.3}, {"offset", 0.4}}},
      {"sigmoid", {}},
      {"swish", {}},
      {"silu", {}},
      {"tanh", {}},
      {"gelu", {}},
      {"gelu", {{"approximate", true}}},
      {"scale", {{"scale", 2.0}, {"bias", 3.0}, {"bias_after_scale", false}}},
      {"dropout", {{"is_test", true}, {"dropout_prob", 0.25}}}};
  for (const auto& [type, attrs] : activations) {
    SCOPED_TRACE(type);
    Network net;
    net.Fetch(net.Unary(type, net.BatchNorm(net.Conv(net.ImageShape(3), 10, 3)), attrs));
    EXPECT_EQ(net.Compare({{2, 3, 5, 7}}), kOneConv);
  }
}

TEST(Epilogue, ConvAbsorbsAffineBlocksOnBothSidesOfTheActivation) {
  Network net;
  const auto affine = [&](const Variable& x) {
    return net.Binary("add", net.Binary("mul", net.Random({1}), x), net.Random({1}));
  };
  Variable x = net.Binary("add", net.Conv(net.ImageShape(3), 9, 3), net.Random({9}), 1);
  x = net.Binary("sub", x, net.Unary("reshape2", net.Random({9}), {{"shape", {1, -1, 1, 1}}}));
  x = net.Binary("div", x, net.Unary("exp", net.Random({9, 1, 1})));
  x = net.Op("affine_channel", {{"X", x}, {"Scale", net.Random({9})}, {"Bias", net.Random({9})}},
             {{"data_layout", "NCHW"}});
  net.Fetch(affine(net.Unary("hard_swish", affine(x))));
  EXPECT_EQ(net.Compare({{2, 3, 4, 6}}), kOneConv);
}

TEST(Epilogue, ConvLeavesWhatIsNotAffineInItsChannels) {
  const std::function<Variable(Network&, const Variable&)> followers[] = {
      [](Network& net, const Variable& x) { return net.Binary("add", x, net.Random({4})); },
      [](Network& net, const Variable& x) { return net.Binary("sub", net.Random({1}), x); },
      [](Network& net, const Variable& x) {
        return net.Binary("mul", x, net.Random({2, 4, 1, 1}));
      },
      [](Network& net, const Variable& x) {
        return net.Binary("add", x, net.Random({1, 1, 1, 1, 1}));
      },
      [](Network& net, const Variable& x) { return net.Binary("add", x, x); },
      [](Network& net, const Variable& x) {
        return net.Binary("mul", x, net.Weight(F32({1}, {INFINITY})));
      },
      [](Network& net, const Variable& x) {
        return net.BatchNorm(x, {{"is_test", false}});
      },
      [](Network& net, const Variable& x) { return net.BatchNorm(net.Unary("relu", x)); },
      [](Network& net, const Variable& x) { return net.Unary("tanh", net.Unary("relu", x)); }};
  for (const auto& follower : followers) {
    Network net;
    net.Fetch(follower(net, net.Conv(net.ImageShape(3), 4)));
    EXPECT_GT(net.Compare({{2, 3, 4, 4}}).size(), kOneConv.size());
  }
}

TEST(Epilogue, FetchedIntermediatesKeepTheirValues) {
  Network net;
  const Variable conv = net.Conv(net.ImageShape(3), 8, 3);
  const Variable normed = net.BatchNorm(conv);
  net.Fetch(net.Conv(net.Unary("relu", normed), 5));
  net.Fetch(normed);
  net.Fetch(conv);
  EXPECT_THAT(net.Compare({{1, 3, 6, 5}}), Contains("oar.to_nchw").Times(3));
}

TEST(Epilogue, ConvAbsorbsAResidualThatIsComputedAfterIt) {
  for (const bool residual_first : {false, true}) {
    Network net;
    const Variable early = net.BatchNorm(net.Conv(net.ImageShape(3), 9, 3));
    const Variable late = net.Conv(net.ImageShape(2), 9);
    net.Fetch(net.Unary(
        "relu", residual_first ? net.Binary("add", late, early) : net.Binary("add", early, late)));
    const Steps steps{"oar.conv2d", "oar.conv2d", "oar.to_nchw"};
    EXPECT_EQ(net.Compare({{2, 3, 4, 5}, {2, 2, 4, 5}}), steps);
    EXPECT_EQ(net.Compare({{2, 3, 1, 5}, {2, 2, 4, 1}}), steps);
    net.ExpectRefusal({{2, 3, 4, 5}, {2, 2, 3, 5}}, "[2, 9, 3, 5]");
  }
}

TEST(Epilogue, ASumHasTheLoDOfItsFirstOperandWhileThatFits) {
  Network net;
  const Variable residual = net.ImageShape(9);
  net.Fetch(net.Binary("add", residual, net.Conv(net.ImageShape(2), 9)));
  EXPECT_THAT(net.Compare({{2, 9, 4, 5}, {2, 2, 4, 5}}), Not(Contains("oar.combine")));
  net.Compare({{1, 9, 4, 5}, {3, 2, 4, 5}});
}

TEST(Epilogue, EveryKindOfConvolutionIsPacked) {
  Network net;
  Variable x =
      net.Conv(net.ImageShape(6), 16, 3, {{"strides", {2, 1}}, {"paddings", {0, 1, 2, 0}}});
  x = net.Unary("tanh", net.Conv(net.Unary("tanh", x), 16, 3));
  x = net.Binary("add", net.Conv(x, 16, 5, {}, 16), x);
  x = net.Conv(x, 12, 3, {{"dilations", {2, 2}}}, 4);
  x = net.Conv(net.Unary("tanh", x), 7, 4, {{"padding_algorithm", "SAME"}, {"strides", {2, 2}}});
  for (const int size : {2, 3}) {
    x = net.Op(
        "conv2d_transpose", {{"Input", x}, {"Filter", net.Random({7, 7, size, size})}},
        {{"strides", {2, 2}}, {"paddings", {size - 2, 0}}, {"output_padding", {size - 2, 0}}});
    x = net.Unary("tanh", net.BatchNorm(x));
  }
  net.Fetch(x);
  for (const Dims& dims : {Dims{2, 6, 23, 17}, Dims{1, 6, 6, 3}}) {
    const Steps steps = net.Compare({dims});
    EXPECT_THAT(steps, Contains("oar.conv2d").Times(5));
    EXPECT_THAT(steps, Contains("oar.conv2d_transpose").Times(2));
    EXPECT_EQ(steps.size(), 9);
  }
  net.Compare({{0, 6, 8, 8}});
  net.ExpectRefusal({{1, 6, 2, 1}}, "does not fit");
}

TEST(Epilogue, AnNhwcProgramNeedsNoReorder) {
  Network net;
  const Variable x = net.Feed({kUnknown, kUnknown, kUnknown, 5});
  const Variable conv = net.Op("conv2d", {{"Input", x}, {"Filter", net.Random({5, 5, 3, 3})}},
                               {{"data_format", "NHWC"}, {"paddings", {1, 1}}});
  net.Fetch(net.Binary("add", x, net.Binary("add", conv, net.Random({5}))));
  EXPECT_EQ(net.Compare({{2, 4, 6, 5}}), Steps{"oar.conv2d"});
}

TEST(Epilogue, AFedFilterRunsAsWritten) {
  Network net;
  const Variable x = net.ImageShape(3);
  net.Fetch(net.Op("conv2d", {{"Input", x}, {"Filter", net.Feed({4, 3, 1, 1})}}));
  EXPECT_EQ(net.Compare({{1, 3, 2, 2}, {4, 3, 1, 1}}), Steps{"conv2d"});
}

TEST(Epilogue, ProductsAbsorbBiasAndActivation) {
  Network net;
  Variable x = net.Feed({kUnknown, kUnknown, 6});
  x = net.Op("matmul", {{"X", x}, {"Y", net.Random({9, 6})}},
             {{"transpose_Y", true}, {"alpha", 0.5}});
  x = net.Unary("gelu", net.Binary("add", x, net.Random({9}), 2));
  x = net.Op("matmul_v2", {{"X", x}, {"Y", net.Random({9, 5})}});
  x = net.Op("fc", {{"Input", x}, {"W", net.Random({5, 4})}, {"Bias", net.Random({4})}},
             {{"in_num_col_dims", 2}, {"activation_type", "relu"}});
  x = net.Op("mul", {{"X", net.Unary("scale", x, {{"bias", 1.0}})}, {"Y", net.Random({12, 7})}});
  net.Fetch(net.Unary("sigmoid", net.BatchNorm(x)));
  EXPECT_EQ(net.Compare({{2, 3, 6}}), (Steps{"oar.matmul", "oar.matmul", "oar.mul", "oar.mul"}));
  net.ExpectRefusal({{2, 4, 6}}, "16 columns meet 12 rows");
}

TEST(Epilogue, OneWeightServesPackedAndPlainReaders) {
  Network net;
  const Variable x = net.Feed({kUnknown, 4});
  const Variable weight = net.Random({4, 4});
  const Variable once =
      net.Unary("scale", net.Op("mul", {{"X", x}, {"Y", weight}}), {{"scale", 3.0}});
  net.Fetch(net.Binary("add", net.Op("mul", {{"X", once}, {"Y", weight}}), weight));
  EXPECT_EQ(net.Compare({{4, 4}}), (Steps{"oar.mul", "oar.mul", "elementwise_add"}));
}

TEST(Epilogue, EachOfAWeightsManyReadersIsFused) {
  Network net;
  Variable x = net.Feed({kUnknown, 2});
  const Variable weight = net.Random({2, 2});
  for (int i = 0; i < 20; ++i) x = net.Op("mul", {{"X", x}, {"Y", weight}});
  net.Fetch(x);
  EXPECT_EQ(net.Compare({{3, 2}}), Steps(20, "oar.mul"));
}

TEST(BypassCopies, LeavesOnlyTheOpsThatCompute) {
  Network net;
  Variable x = net.Unary("assign", net.Unary("scale", net.Feed({kUnknown, 3})));
  x = net.Unary("dropout", x, {{"is_test", true}, {"dropout_implementation", "upscale_in_train"}});
  net.Fetch(net.Unary("scale", net.Unary("abs", x)));
  EXPECT_EQ(net.Compare({{2, 3}}), Steps{"abs"});
}

}  // namespace
}  // namespace oar::testing
