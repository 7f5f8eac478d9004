#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

enum Variant { kUsual, kNoAnchors, kFetchesAll, kMixesTokens, kOwnAnchors, kOwnColumns, kCount };

// Keeps 3 of the 8 tokens of each of 2 images.
Steps CompareHead(bool by_pairs, int variant) {
  Network net;
  Variable x = net.Linear(net.Unary("relu", net.Linear(net.Feed({kUnknown, 8, 5}), 6)), 2);
  if (variant == kMixesTokens) x = net.Unary("softmax", x, {{"axis", 1}});
  if (variant != kNoAnchors)
    x = net.Binary("add", x, net.Random({variant == kOwnAnchors ? 2 : 1, 8, 2}));
  if (variant == kFetchesAll) net.Fetch(x);
  // Only a run can tell these, which are all 0.
  const Variable zeros = net.Unary("cast", net.Scale(net.Feed({kUnknown, 3, 1}), 0),
                                   {{"out_dtype", DataType::kInt32}});
  const auto index = [&](const Tensor& values) {
    return net.Binary("add", zeros, net.Weight(values));
  };
  const Variable pairs = index(I32({2, 3, 2}, {0, 7, 1, 0, 0, 2, 1, -1, 1, 3, 0, 3}));
  if (by_pairs) {
    net.Fetch(net.Op("gather_nd", {{"X", x}, {"Index", pairs}}));
  } else {
    const Variable rows =
        variant == kOwnColumns ? pairs : index(I32({2, 3, 1}, {7, 0, 2, -1, 3, 3}));
    net.Fetch(net.Op("take_along_axis",
                     {{"Input", net.Unary("expand_v2", x, {{"shape", {-1, 8, 2}}})},
                      {"Index", net.Unary("expand_v2", rows, {{"shape", {-1, 3, 2}}})}},
                     {{"Axis", 1}}));
  }
  return net.Compare({{2, 8, 5}, {2, 3, 1}});
}

TEST(GatherFirst, NeedsWholeTokensThatAreTreatedAlone) {
  for (const bool by_pairs : {false, true}) {
    for (int variant = 0; variant < (by_pairs ? kOwnColumns : kCount); ++variant) {
      const Steps steps = CompareHead(by_pairs, variant);
      const bool gathers_first =
          std::ranges::find(steps, by_pairs ? "gather_nd" : "take_along_axis") <
          std::ranges::find(steps, "oar.matmul");
      EXPECT_EQ(gathers_first, variant <= kNoAnchors) << by_pairs << ' ' << variant;
    }
  }
}

}  // namespace
}  // namespace oar::testing
