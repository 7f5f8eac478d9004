// Attention in the spellings that the toolkits export, and graphs that only look like it.
#include <cmath>

#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Not;

constexpr char kAttention[] = "oar.attention";
const Dims kAnyHeads{kUnknown, kUnknown, kUnknown, kUnknown};
const std::vector<int64_t> kSwapHeads{0, 2, 1, 3};

Variable Softmax(Network& net, const Variable& x) {
  return net.Unary("softmax", x, {{"axis", -1}});
}

Variable Bmm(Network& net, const Variable& x, const Variable& y) {
  return net.Op("bmm", {{"X", x}, {"Y", y}});
}

// [N, tokens, C] to [N, heads, tokens, depth].
Variable Heads(Network& net, const Variable& x, int64_t heads, int64_t depth) {
  return net.Transpose(net.Reshape(net.Linear(x, heads * depth), {0, 0, heads, depth}), kSwapHeads);
}

TEST(Attention, TakesAnySizesAndBroadcasts) {
  Network net;
  const Variable q = net.Feed(kAnyHeads);
  const Variable scores = net.Scale(net.MatMul(q, net.Feed(kAnyHeads), true), 0.7);
  const Variable shares = Softmax(net, net.Binary("add", net.Feed(kAnyHeads), scores));
  net.Fetch(net.MatMul(shares, net.Feed(kAnyHeads)));
  const std::vector<Dims> cases[] = {
      {{2, 3, 50, 16}, {2, 3, 300, 16}, {2, 1, 1, 300}, {2, 3, 300, 16}},
      {{2, 3, 1, 13}, {2, 3, 41, 13}, {1, 1, 1, 41}, {2, 3, 41, 5}},
      {{2, 3, 9, 5}, {2, 1, 7, 5}, {1, 3, 9, 7}, {1, 1, 7, 26}},
      {{1, 1, 1, 4}, {1, 1, 1, 4}, {2, 3, 9, 7}, {1, 1, 7, 3}},
      {{2, 1, 3, 4}, {2, 1, 0, 4}, {1, 1, 1, 1}, {2, 1, 0, 3}}};
  for (const auto& shapes : cases) EXPECT_EQ(net.Compare(shapes), Steps{kAttention});
  net.Compare({{0, 1, 3, 4}, {0, 1, 2, 4}, {1, 1, 1, 1}, {0, 1, 2, 3}});
  net.ExpectRefusal({{1, 1, 3, 4}, {1, 1, 2, 5}, {1, 1, 1, 1}, {1, 1, 2, 3}}, "[1, 1, 2, 5]");
  net.ExpectRefusal({{1, 1, 3, 4}, {1, 1, 2, 4}, {1, 1, 1, 1}, {1, 1, 5, 3}}, "[1, 1, 5, 3]");
}

TEST(Attention, ReadsHeadsWhereTheirLinearLayersLeftThem) {
  Network net;
  const Variable x = net.Feed({kUnknown, kUnknown, 6});
  const Variable q = net.Scale(Heads(net, x, 3, 4), 0.5);
  const Variable k = net.Transpose(Heads(net, x, 3, 4), {0, 1, 3, 2});
  const Variable shares = net.Unary("dropout", Softmax(net, net.MatMul(q, k)), {{"is_test", true}});
  net.Fetch(net.Transpose(net.MatMul(shares, Heads(net, x, 3, 4)), kSwapHeads));
  const Steps steps = net.Compare({{2, 29, 6}});
  EXPECT_EQ(steps.back(), kAttention);
  EXPECT_THAT(steps, Not(Contains(AnyOf("transpose2", "scale", "dropout"))));
}

TEST(Attention, JoinsTheLinearLayersOfTheSameTokens) {
  enum { kJoins, kHasOtherTokens, kFetchesKeys, kHasWiderValues, kCount };
  for (int variant = 0; variant < kCount; ++variant) {
    Network net;
    const Variable x = net.Feed({kUnknown, kUnknown, 6});
    const Variable q = Heads(net, variant == kHasOtherTokens ? net.Unary("abs", x) : x, 3, 4);
    // One head of keys, which has no bias, serves all.
    const Variable k =
        net.Transpose(net.Reshape(net.MatMul(x, net.Random({6, 4})), {0, 0, 1, 4}), kSwapHeads);
    const Variable v = Heads(net, x, 3, variant == kHasWiderValues ? 8 : 4);
    net.Fetch(net.MatMul(Softmax(net, net.MatMul(q, k, true)), v));
    if (variant == kFetchesKeys) net.Fetch(k);
    EXPECT_THAT(net.Compare({{2, 9, 6}}), Contains("oar.matmul").Times(variant == kJoins ? 1 : 3))
        << variant;
  }
}

TEST(Attention, CutsHeadsFromOneTensor) {
  for (const bool unbinds : {false, true}) {
    Network net;
    const Variable qkv = net.Transpose(net.Feed({kUnknown, kUnknown, 3, 2, 8}), {2, 0, 3, 1, 4});
    std::vector<Variable> parts;
    if (unbinds) parts = net.Op("unbind", {{"X", qkv}}, {{"axis", 0}}, {"Out", "Out", "Out"});
    for (int i = 0; parts.size() < 3; ++i) {
      parts.push_back(
          net.Op("slice", {{"Input", qkv}},
                 {{"axes", {0}}, {"starts", {i}}, {"ends", {i + 1}}, {"decrease_axis", {0}}}));
    }
    net.Fetch(net.MatMul(Softmax(net, net.MatMul(parts[0], parts[1], true)), parts[2]));
    EXPECT_EQ(net.Compare({{2, 19, 3, 2, 8}}), Steps{kAttention});
  }
}

TEST(Attention, TakesBmmWhichDoesNotBroadcast) {
  Network net;
  const Dims any{kUnknown, kUnknown, kUnknown};
  const Variable q = net.Feed(any);
  const Variable scores = Bmm(net, q, net.Transpose(net.Feed(any), {0, 2, 1}));
  net.Fetch(Bmm(net, Softmax(net, scores), net.Feed(any)));
  EXPECT_THAT(net.Compare({{6, 3, 8}, {6, 17, 8}, {6, 17, 5}}), Contains(kAttention));
  net.ExpectRefusal({{6, 3, 8}, {1, 17, 8}, {6, 17, 5}}, "as many matrices");
  net.ExpectRefusal({{6, 3, 8}, {6, 17, 8}, {1, 17, 5}}, "as many matrices");
}

TEST(Attention, ABmmDoesNotBroadcastBesideAMatmul) {
  Network net;
  const Dims any{kUnknown, kUnknown, kUnknown};
  const Variable q = net.Feed(any);
  const Variable shares = Softmax(net, Bmm(net, q, net.Feed(any)));
  net.Fetch(net.Op("matmul_v2", {{"X", shares}, {"Y", net.Feed(any)}}));
  net.Compare({{6, 3, 8}, {6, 8, 17}, {1, 17, 5}});
  net.ExpectRefusal({{6, 3, 8}, {1, 8, 17}, {6, 17, 5}}, "as many matrices");
}

// BART's form. In each variant but the first two, one reshape mixes up what the axes mean.
TEST(Attention, UnfoldsHeadsFromTheBatch) {
  enum { kScales, kMultiplies, kOtherFactor, kSwapsScores, kSwapsBatch, kCount };
  for (int variant = 0; variant < kCount; ++variant) {
    Network net;
    const Variable x = net.Feed({kUnknown, kUnknown, 6});
    const Variable more = net.Op("concat", {{"X", x}, {"X", x}}, {{"axis", 1}});
    const auto number = [&](int value) { return net.Weight(I32({1}, {value})); };
    const auto reshape = [&](const Variable& from, const std::vector<Variable>& dims) {
      NameScope::Inputs inputs{{"X", from}};
      for (const Variable& dim : dims) inputs.emplace_back("ShapeTensor", dim);
      return net.Op("reshape2", inputs);
    };
    const Variable batch = net.Dim(x, 0);
    const Variable matrices = variant == kMultiplies
                                  ? net.Binary("mul", batch, number(2))
                                  : net.Scale(batch, variant == kOtherFactor ? 1 : 2);
    const auto folded = [&](const Variable& tokens) {
      return reshape(Heads(net, tokens, 2, 4), {matrices, number(-1), number(4)});
    };
    const Variable k = folded(more);
    const Variable queries = net.Dim(x, 1);
    const Variable keys = net.Dim(k, 1);
    std::vector<Variable> dims{batch, number(2), queries, keys};
    if (variant == kSwapsScores) std::swap(dims[2], dims[3]);
    if (variant == kSwapsBatch) std::swap(dims[0], dims[1]);
    Variable scores = Bmm(net, folded(x), net.Transpose(k, {0, 2, 1}));
    if (variant != kOtherFactor) {
      const Variable mask = net.Feed({kUnknown, 1, 1, kUnknown});
      scores = reshape(net.Binary("add", reshape(scores, dims), mask), {matrices, queries, keys});
    }
    net.Fetch(Bmm(net, Softmax(net, scores), folded(more)));
    std::vector<Dims> shapes{{3, 5, 6}};
    if (variant != kOtherFactor)
      shapes.push_back({variant == kSwapsBatch ? 2 : 3, 1, 1, variant == kSwapsScores ? 5 : 10});
    const Steps steps = net.Compare(shapes);
    EXPECT_EQ(std::ranges::count(steps, "transpose2") == 0, variant <= kMultiplies) << variant;
    EXPECT_EQ(std::ranges::count(steps, kAttention), variant <= kOtherFactor ? 1 : 0) << variant;
  }
}

// The mask makes three samples of one, and the -1 after it then takes those for more queries.
TEST(Attention, KeepsHeadsFoldedIfAMaskMayEnlargeTheScores) {
  Network net;
  const Variable x = net.Feed({1, 5, 6});
  const auto folded = [&] { return net.Reshape(Heads(net, x, 2, 4), {2, 5, 4}); };
  const Variable q = folded();
  const Variable scores =
      net.Reshape(Bmm(net, q, net.Transpose(folded(), {0, 2, 1})), {1, 2, 5, 5});
  const Variable masked = net.Binary("add", scores, net.Feed({kUnknown, 1, 1, 5}));
  const Variable shares = Softmax(net, net.Reshape(masked, {2, -1, 5}));
  net.Fetch(Bmm(net, shares, folded()));
  net.Compare({{1, 5, 6}, {3, 1, 1, 5}});
}

TEST(Attention, MasksShiftedWindows) {
  Network net;
  const Variable x = net.Feed({kUnknown, 2, 9, 4});
  const Variable scores = net.Binary("add", net.MatMul(x, x, true), net.Random({1, 2, 9, 9}));
  const Variable masked =
      net.Binary("add", net.Reshape(scores, {-1, 3, 2, 9, 9}), net.Random({1, 3, 1, 9, 9}));
  net.Fetch(net.MatMul(Softmax(net, net.Reshape(masked, {-1, 2, 9, 9})), x));
  EXPECT_EQ(net.Compare({{6, 2, 9, 4}}), Steps{kAttention});
  net.ExpectRefusal({{4, 2, 9, 4}}, "[4, 2, 9, 9]");
}

TEST(Attention, AWholeBlockOfKeysMayBeMasked) {
  Tensor mask = RandomTensor({400});
  std::ranges::fill(mask.mutable_span<float>().first(390), -INFINITY);
  Network net;
  const Variable q = net.Feed({kUnknown, 8});
  const Variable kv = net.Feed({400, 8});
  const Variable scores = net.Binary("add", net.MatMul(q, kv, true), net.Weight(mask));
  net.Fetch(net.MatMul(Softmax(net, scores), kv));
  for (const int queries : {1, 11}) {
    EXPECT_EQ(net.Compare({{queries, 8}, {400, 8}}), Steps{kAttention});
  }
}

// As Paddle 2 writes it, with zeros added to all three operands so that they have one shape.
Variable BroadcastWhere(Network& net, const Variable& mask, const Variable& x, const Variable& y) {
  const auto zeros_like = [&](const Variable& like) { return net.Unary("fill_any_like", like); };
  const auto cast = [&](const Variable& from, int dtype) {
    return net.Unary("cast", from, {{"out_dtype", dtype}});
  };
  const Variable zeros =
      net.Binary("add", net.Binary("add", zeros_like(x), zeros_like(y)), cast(zeros_like(mask), 5));
  return net.Op("where", {{"Condition", cast(net.Binary("add", cast(mask, 5), zeros), 0)},
                          {"X", net.Binary("add", x, zeros)},
                          {"Y", net.Binary("add", y, zeros)}});
}

// A mild value shows any score that is added to it, and not replaced.
TEST(Attention, MasksScoresWithWhere) {
  for (const bool adds_zeros : {false, true}) {
    for (const bool keeps : {false, true}) {
      Network net;
      const Variable q = net.Feed(kAnyHeads);
      const Variable kv = net.Feed(kAnyHeads);
      const Variable mask =
          net.Op("greater_than", {{"X", net.Feed(kAnyHeads)}, {"Y", net.Scalar(0.2F)}});
      Variable x =
          net.Binary("add", net.Scale(net.MatMul(q, kv, true), 0.7), net.Random({2, 1, 1}));
      Variable y = net.Scalar(adds_zeros ? -1e9F : -0.5F);
      if (!keeps) std::swap(x, y);
      const Variable masked = adds_zeros
                                  ? BroadcastWhere(net, mask, x, y)
                                  : net.Op("where", {{"Condition", mask}, {"X", x}, {"Y", y}});
      net.Fetch(net.MatMul(Softmax(net, masked), kv));
      const std::vector<Dims> cases[] = {{{1, 2, 9, 4}, {1, 2, 140, 4}, {1, 1, 9, 140}},
                                         {{1, 2, 1, 4}, {1, 2, 7, 4}, {3, 1, 1, 7}},
                                         {{2, 2, 5, 4}, {2, 2, 7, 4}, {2, 1, 5, 1}}};
      for (const auto& shapes : cases) {
        EXPECT_EQ(net.Compare(shapes), (Steps{"greater_than", kAttention}));
      }
    }
  }
}

TEST(Attention, ReadsRepeatedHeadsOnce) {
  enum { kRepeatsEachHead, kRepeatsAllHeads, kCount };
  for (int variant = 0; variant < kCount; ++variant) {
    Network net;
    const Variable q = net.Feed({kUnknown, 6, kUnknown, 4});
    const Variable kv = net.Feed({kUnknown, kUnknown, 2, 4});
    std::vector<int64_t> times(5, 1);
    times[3 - variant] = 3;
    const Variable tiled = net.Unary("tile", net.Unary("unsqueeze2", kv, {{"axes", {3 - variant}}}),
                                     {{"repeat_times", times}});
    const Variable repeated = net.Op("reshape2", {{"X", tiled},
                                                  {"ShapeTensor", net.Dim(kv, 0)},
                                                  {"ShapeTensor", net.Dim(kv, 1)},
                                                  {"ShapeTensor", net.Weight(I32({1}, {6}))},
                                                  {"ShapeTensor", net.Weight(I32({1}, {4}))}});
    const Variable heads = net.Transpose(repeated, kSwapHeads);
    net.Fetch(net.MatMul(Softmax(net, net.MatMul(q, heads, true)), heads));
    net.Fetch(net.Dim(repeated, 1));
    for (const int queries : {1, 5}) {
      EXPECT_THAT(
          net.Compare({{2, 6, queries, 4}, {2, 7, 2, 4}}),
          AllOf(Contains(kAttention), Contains("tile").Times(variant == kRepeatsEachHead ? 0 : 1)));
    }
  }
}

TEST(Attention, LeavesNearMisses) {
  enum { kOtherAxis, kFetchedShares, kMultipliedMask, kTransposedShares, kCount };
  for (int miss = 0; miss < kCount; ++miss) {
    Network net;
    const Variable x = net.Feed({2, 5, 4});
    Variable scores = net.MatMul(x, x, true);
    if (miss == kMultipliedMask) scores = net.Binary("mul", scores, net.Random({5, 5}));
    const Variable shares = net.Unary("softmax", scores, {{"axis", miss == kOtherAxis ? 1 : 2}});
    if (miss == kFetchedShares) net.Fetch(shares);
    net.Fetch(
        net.Op("matmul_v2", {{"X", shares}, {"Y", x}}, {{"trans_x", miss == kTransposedShares}}));
    EXPECT_THAT(net.Compare({{2, 5, 4}}), Not(Contains(kAttention))) << miss;
  }
}

// Two levels, which are sampled at 3 points each for any number of queries.
Steps CompareDeformable(bool stacks, const Attributes& second_sampler, int summed_axis = -1) {
  Network net;
  NameScope::Inputs levels;
  for (const Attributes& attrs : {Attributes{{"align_corners", false}}, second_sampler}) {
    const Variable images = net.ImageShape(11);
    const Variable grid = net.Scale(net.Feed({kUnknown, kUnknown, 3, 2}), 1.3);
    levels.emplace_back("X", net.Op("grid_sampler", {{"X", images}, {"Grid", grid}}, attrs));
  }
  const Variable samples =
      stacks ? net.Unary("flatten_contiguous_range", net.Op("stack", levels, {{"axis", -2}}),
                         {{"start_axis", -2}, {"stop_axis", -1}})
             : net.Op("concat", levels, {{"axis", -1}});
  const Variable weighed = net.Binary("mul", samples, net.Feed({kUnknown, 1, kUnknown, 6}));
  net.Fetch(net.Unary("reduce_sum", weighed, {{"dim", {summed_axis}}}));
  return net.Compare(
      {{2, 11, 8, 7}, {2, 270, 3, 2}, {2, 11, 4, 3}, {2, 270, 3, 2}, {2, 1, 270, 6}});
}

TEST(DeformableAttention, StoresNoSample) {
  for (const bool stacks : {false, true}) {
    EXPECT_EQ(CompareDeformable(stacks, {{"align_corners", false}}),
              (Steps{"scale", "scale", "oar.sum_samples", "oar.share_lod"}));
  }
}

TEST(DeformableAttention, LeavesNearMisses) {
  for (const Steps& steps :
       {CompareDeformable(true, {{"align_corners", true}}),
        CompareDeformable(true, {{"align_corners", false}, {"mode", "nearest"}}),
        CompareDeformable(false, {{"align_corners", false}, {"padding_mode", "border"}}),
        CompareDeformable(false, {{"align_corners", false}}, 2)}) {
    EXPECT_THAT(steps, Contains("grid_sampler").Times(2));
  }
}

}  // namespace
}  // namespace oar::testing
