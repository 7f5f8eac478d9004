// Packed weights and the memory limit. The oracle is the same graph, run as written with no limit.
#include <gtest/gtest.h>

#include "oar/builder.h"
#include "oar/session.h"
#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

class PackingTest : public ::testing::Test {
 protected:
  Variable Feed(const Dims& dims) {
    const Variable x = root_.Feed("x", DataType::kFloat32, dims);
    feeds_.push_back({x.name, RandomTensor(dims, ++seed_)});
    return x;
  }
  Variable Weight(const Dims& dims) { return root_.Weight("w", RandomTensor(dims, ++seed_)); }
  Variable Op(std::string_view type, const NameScope::Inputs& inputs,
              const Attributes& attrs = {}) {
    return root_.Op(type, type, inputs, attrs, {})[0];
  }
  void FetchScaled(const Variable& x, double scale) {
    root_.Fetch(Op("scale", {{"X", x}}, {{"scale", scale}}));
  }

  void ExpectRightWithin(size_t max_memory) const {
    const auto open = [this](const ModelOptions& options) {
      return Session(Model::FromMemory(root_.ProgramBytes(), root_.ParamsBytes(), options),
                     {.threads = 2});
    };
    Session plain = open({.optimize = false});
    Session limited = open({.max_memory = max_memory});
    const std::vector<Tensor>& expected = plain.Run(feeds_);
    const std::vector<Tensor>& actual = limited.Run(feeds_);
    for (size_t i = 0; i < expected.size(); ++i) ExpectTensor(actual[i], expected[i], 2e-4);
  }

  NameScope root_;
  std::vector<NamedTensor> feeds_;
  int seed_ = 0;
};

// Each of these weights takes about 1 MiB.
TEST_F(PackingTest, AMatrixWithNoRoomForACopyIsReadInPlace) {
  FetchScaled(Op("matmul_v2", {{"X", Feed({3, 256})}, {"Y", Weight({256, 1024})}}), 0.5);
  ExpectRightWithin(1200 << 10);
}

TEST_F(PackingTest, AFilterWithNoRoomForACopyIsReadInPlace) {
  FetchScaled(Op("conv2d", {{"Input", Feed({1, 32, 4, 5})}, {"Filter", Weight({900, 32, 3, 3})}}),
              0.5);
  ExpectRightWithin(1200 << 10);
}

// A copy for each reader would leave no room for the results, which take as much.
TEST_F(PackingTest, ReadersOfOneWeightShareItsCopy) {
  const Variable w = Weight({256, 1024});
  for (int i = 0; i < 4; ++i) FetchScaled(Op("matmul_v2", {{"X", Feed({64, 256})}, {"Y", w}}), 0.5);
  ExpectRightWithin(2700 << 10);
}

TEST_F(PackingTest, ReadersThatDifferHaveTheirOwnCopies) {
  const Variable w = Weight({20, 20});
  const Variable filter = Weight({8, 8, 3, 3});
  const Variable rows = Feed({3, 20});
  const Variable images = Feed({1, 8, 9, 9});
  for (const double scale : {1., 2., 3.}) {
    for (const int variant : {0, 1}) {
      FetchScaled(Op("matmul_v2", {{"X", rows}, {"Y", w}}, {{"trans_y", variant == 1}}), scale);
      FetchScaled(
          Op("conv2d", {{"Input", images}, {"Filter", filter}}, {{"strides", {1, variant + 1}}}),
          scale);
    }
  }
  ExpectRightWithin(0);
}

}  // namespace
}  // namespace oar::testing
