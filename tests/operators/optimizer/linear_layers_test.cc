// The fusions that multiply less, by moving or merging linear layers.
#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

// Whether the last convolution comes before the resize.
bool ProjectsFirst(const Steps& steps) {
  return std::find(steps.rbegin(), steps.rend(), "oar.conv2d") >
         std::find(steps.rbegin(), steps.rend(), "oar.resize_v2");
}

Variable Zoom(Network& net, const Variable& x, double scale, const char* method = "bilinear") {
  return net.Unary(StrCat(method, "_interp_v2"), x,
                   {{"scale", {scale, scale}}, {"interp_method", method}});
}

TEST(MergeLinear, MergesLayersOfTokensWhereThatMultipliesLess) {
  for (const int between : {9, 2}) {
    Network net;
    const Variable x = net.Linear(net.Feed({kUnknown, kUnknown, 6}), between);
    net.Fetch(net.MatMul(x, net.Random({7, between}), true));
    EXPECT_EQ(net.Compare({{2, 3, 6}}), Steps(between == 9 ? 1 : 2, "oar.matmul"));
  }
}

TEST(MergeLinear, MergesProjections) {
  Network net;
  net.Fetch(net.BatchNorm(net.Conv(net.BatchNorm(net.Conv(net.ImageShape(3), 8)), 5)));
  EXPECT_EQ(net.Compare({{2, 3, 4, 5}}), (Steps{"oar.conv2d", "oar.to_nchw"}));
}

TEST(MergeLinear, LeavesNearMisses) {
  enum { kIsActivated, kIsFetched, kAddsPositions, kCount };
  for (int miss = 0; miss < kCount; ++miss) {
    Network net;
    Variable x = net.MatMul(net.Feed({kUnknown, 3, 6}), net.Random({6, 9}));
    if (miss == kIsActivated) x = net.Unary("relu", x);
    if (miss == kIsFetched) net.Fetch(x);
    if (miss == kAddsPositions) x = net.Binary("add", x, net.Random({3, 9}));
    net.Fetch(net.Linear(x, 7));
    EXPECT_THAT(net.Compare({{2, 3, 6}}), Contains("oar.matmul").Times(2)) << miss;
  }
}

TEST(MergeLinear, DoesNotCopyTheWeightsOfAnUnrolledLoop) {
  Network net;
  Variable x = net.Feed({kUnknown, 2});
  const Variable first = net.Random({2, 2});
  const Variable second = net.Random({2, 2});
  for (int i = 0; i < 9; ++i) x = net.Unary("tanh", net.MatMul(net.MatMul(x, first), second));
  net.Fetch(x);
  EXPECT_THAT(net.Compare({{3, 2}}),
              Contains(::testing::AnyOf("matmul_v2", "oar.matmul")).Times(18));
}

// A layer of four outputs and a bias that keeps the size of the images, unless `attrs` says
// otherwise.
Variable BranchOf(Network& net, const Variable& x, int64_t height, int64_t width,
                  Attributes attrs = {}) {
  attrs.insert({"paddings", {height / 2, width / 2}});
  const Variable sums = net.Op(
      "conv2d", {{"Input", x}, {"Filter", net.Random({4, x.dims[1], height, width})}}, attrs);
  return net.Binary("add", sums, net.Random({4}), 1);
}

TEST(ParallelBranches, MergesThemInAnyOrder) {
  for (int square = 0; square < 3; ++square) {
    Network net;
    const Variable x = net.ImageShape(3);
    std::vector<Variable> terms{BranchOf(net, x, 5, 1), net.BatchNorm(BranchOf(net, x, 1, 5))};
    terms.insert(terms.begin() + square, BranchOf(net, x, 5, 5));
    net.Fetch(
        net.Unary("relu", net.Binary("add", net.Binary("add", terms[0], terms[1]), terms[2])));
    EXPECT_EQ(net.Compare({{2, 3, 4, 7}}), (Steps{"oar.conv2d", "oar.to_nchw"}));
  }
}

TEST(ParallelBranches, MergesDilatedStridedAndDepthwiseOnes) {
  Network net;
  const Variable x = net.ImageShape(4);
  const Variable dilated = net.Conv(x, 4, 3, {{"dilations", {2, 2}}, {"paddings", {2, 2}}}, 4);
  const Variable shortcut = net.Binary("add", x, dilated);
  const Variable y = net.Binary("add", shortcut, net.Conv(x, 4, 5, {}, 4));
  const Attributes halves{{"strides", {2, 2}}};
  net.Fetch(net.Binary("add", net.Conv(y, 6, 1, halves), net.Conv(y, 6, 3, halves)));
  EXPECT_THAT(net.Compare({{2, 4, 6, 7}}), Contains("oar.conv2d").Times(2));
}

TEST(ParallelBranches, LeavesNearMisses) {
  enum {
    kIsCross,
    kIsShifted,
    kHasGaps,
    kIsActivated,
    kIsFetched,
    kReadsOtherImages,
    kBroadcasts,
    kCount
  };
  for (int miss = 0; miss < kCount; ++miss) {
    Network net;
    const Variable x = net.ImageShape(3);
    Attributes attrs;
    if (miss == kIsShifted) attrs["paddings"] = {1, 1, 2, 0};
    if (miss == kHasGaps) attrs = {{"paddings", {2, 2}}, {"dilations", {2, 2}}};
    if (miss == kBroadcasts) attrs["paddings"] = {0, 1};
    const Variable large = BranchOf(net, x, 3, miss == kIsCross ? 1 : 3, attrs);
    Variable small = BranchOf(net, miss == kReadsOtherImages ? net.Unary("tanh", x) : x, 1, 3);
    if (miss == kIsActivated) small = net.Unary("relu", small);
    if (miss == kIsFetched) net.Fetch(small);
    net.Fetch(net.Binary("add", large, small));
    EXPECT_THAT(net.Compare({{2, 3, 3, 5}}), Contains("oar.conv2d").Times(2)) << miss;
  }
}

// As in the stem of HGNetV2: a pooling and a convolution of the same images, joined.
Variable JoinedStem(Network& net, int64_t channels = 8) {
  const Variable x = net.ImageShape(9);
  const Attributes same{{"padding_algorithm", "SAME"}};
  Attributes pool{{"pooling_type", "max"}, {"ksize", {2, 2}}, {"ceil_mode", true}};
  pool.insert(same.begin(), same.end());
  return net.Op("concat",
                {{"X", net.Unary("pool2d", x, pool)}, {"X", net.Conv(x, channels, 2, same)}},
                {{"axis", 1}});
}

const Attributes kHalving{{"strides", {2, 2}}};

TEST(ConvolveParts, NeverJoinsTheImages) {
  Network net;
  net.Fetch(net.Unary("relu", net.BatchNorm(net.Conv(JoinedStem(net), 16, 3, kHalving))));
  for (const Dims& dims : {Dims{2, 9, 7, 10}, {1, 9, 1, 1}}) {
    const Steps steps = net.Compare({dims});
    EXPECT_THAT(steps, Contains("oar.conv2d").Times(3));
    EXPECT_THAT(steps, Not(Contains(::testing::AnyOf("oar.gather_channels", "oar.combine"))));
  }
}

TEST(ConvolveParts, LeavesNearMisses) {
  enum { kIsFetched, kHasNoStride, kHasManyOutputs, kHasANarrowPart, kCount };
  for (int miss = 0; miss < kCount; ++miss) {
    Network net;
    const Variable x = JoinedStem(net, miss == kHasANarrowPart ? 7 : 8);
    if (miss == kIsFetched) net.Fetch(x);
    net.Fetch(net.Conv(x, miss == kHasManyOutputs ? 18 : 4, 3,
                       miss == kHasNoStride ? Attributes() : kHalving));
    EXPECT_THAT(net.Compare({{2, 9, 7, 10}}), Contains("oar.conv2d").Times(2)) << miss;
  }
}

TEST(ConvolveParts, StillRefusesSizesThatTheStrideWouldHide) {
  Network net;
  const Variable first = net.ImageShape(8);
  const Variable x = net.Op("concat", {{"X", first}, {"X", net.ImageShape(8)}}, {{"axis", 1}});
  net.Fetch(net.Conv(x, 8, 3, kHalving));
  net.ExpectRefusal({{1, 8, 9, 6}, {1, 8, 10, 6}}, "concat");
}

TEST(ProjectBeforeResize, TakesItsBiasAndBatchNormAlong) {
  for (const char* method : {"nearest", "bilinear"}) {
    Network net;
    const Variable x = net.Conv(Zoom(net, net.Conv(net.ImageShape(3), 32), 2, method), 7);
    net.Fetch(net.Unary("relu", net.BatchNorm(net.Binary("add", x, net.Random({7}), 1))));
    const Steps steps = net.Compare({{2, 3, 4, 5}});
    EXPECT_TRUE(ProjectsFirst(steps));
    EXPECT_THAT(steps, Not(Contains("relu")));
  }
}

TEST(ProjectBeforeResize, SumsThePartsOfAConcatenation) {
  Network net;
  const auto level = [&net](int channels) {
    return net.Unary("relu", net.Conv(net.ImageShape(2), channels));
  };
  const Variable fine = net.Unary("relu", net.Conv(net.ImageShape(3), 5));
  const Variable coarse = net.ResizeLike(level(32), fine);
  const Variable coarser = Zoom(net, level(40), 3);
  const Variable joined =
      net.Op("concat", {{"X", coarse}, {"X", fine}, {"X", coarser}}, {{"axis", 1}});
  net.Fetch(net.BatchNorm(net.Conv(joined, 9)));
  const Steps steps = net.Compare({{2, 3, 6, 9}, {2, 2, 3, 4}, {2, 2, 2, 3}});
  EXPECT_TRUE(ProjectsFirst(steps));
  EXPECT_THAT(steps, Not(Contains("oar.gather_channels")));
  net.ExpectRefusal({{2, 3, 6, 9}, {1, 2, 3, 4}, {2, 2, 2, 3}}, "cannot join the shapes");
}

TEST(ProjectBeforeResize, LeavesNearMisses) {
  enum { kShrinks, kHasAWindow, kStrides, kPads, kIsFetched, kCount };
  for (int miss = 0; miss < kCount; ++miss) {
    Network net;
    const Variable x = Zoom(net, net.Conv(net.ImageShape(3), 32), miss == kShrinks ? 0.5 : 2);
    Attributes attrs;
    if (miss == kStrides) attrs["strides"] = {2, 1};
    if (miss == kPads) attrs["paddings"] = {0, 1};
    net.Fetch(net.Conv(x, 7, miss == kHasAWindow ? 3 : 1, attrs));
    if (miss == kIsFetched) net.Fetch(x);
    EXPECT_FALSE(ProjectsFirst(net.Compare({{2, 3, 4, 6}}))) << miss;
  }
}

// Tokens of 4 channels, a linear layer to `between`, and a convolution to 8.
Steps CompareProjectedTokens(int between, int filter_size) {
  Network net;
  const Variable x = net.ImageShape(4);
  const Variable signal = net.Transpose(net.Linear(net.Tokens(x), between), {0, 2, 1});
  const Variable images = net.Reshape(signal, {0, between}, net.Dim(x, 2), net.Dim(x, 3));
  net.Fetch(net.BatchNorm(net.Conv(images, 8, filter_size)));
  return net.Compare({{2, 4, 3, 5}});
}

TEST(ProjectTokens, IsOneLinearLayerWhereThatMultipliesLess) {
  EXPECT_THAT(CompareProjectedTokens(16, 1), Not(Contains("oar.conv2d")));
  EXPECT_THAT(CompareProjectedTokens(2, 1), Contains("oar.conv2d"));
  EXPECT_THAT(CompareProjectedTokens(16, 3), Contains("oar.conv2d"));
}

}  // namespace
}  // namespace oar::testing
