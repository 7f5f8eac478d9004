#include "operators/optimizer/fusions/join_heads.h"

#include <algorithm>

#include "operators/optimizer/fusions/linear_layers.h"

namespace oar::optimizer {
namespace {

constexpr int kHeadAxis = 2;
// Wider layers gain nothing by it, and copying their weights would slow the load.
constexpr int64_t kMostWeights = 160 << 10;

// From [N, tokens, heads * depth] to [N, tokens, heads, depth].
bool SplitsHeads(const Node& node) {
  if (!IsReshape(node) || node.Input("X")->dims.rank() != 3) return false;
  const Dims& dims = node.Output("Out")->dims;
  return dims.rank() == 4 && dims[2] > 0 && dims[3] > 0 &&
         dims[2] * dims[3] == node.Input("X")->dims[2] &&
         NumbersOf(node, "shape") == std::vector<Number>{0, 0, dims[2], dims[3]};
}

// If anything else read it, its layer would be computed twice.
bool IsPrivate(const Uses& uses, const StridedPart& part) {
  return SoleReader(uses, part.whole) != nullptr &&
         std::ranges::all_of(part.nodes, [&uses](const Node* node) {
           return SoleReader(uses, node->outputs[0][0]) != nullptr;
         });
}

void AppendOutputs(LinearMap& joined, const LinearMap& map) {
  joined.matrix.insert(joined.matrix.end(), map.matrix.begin(), map.matrix.end());
  joined.shift.insert(joined.shift.end(), map.shift.begin(), map.shift.end());
  joined.outputs += map.outputs;
  joined.shift.resize(joined.outputs);
}

}  // namespace

void JoinHeads(Rewrite& m, std::span<StridedPart> parts) {
  const Pattern x = Any(IsFloat32);
  const Linear linear(x);
  const Pattern heads = Op(SplitsHeads, {linear.pattern()});
  std::vector<Match> layers;
  for (const StridedPart& part : parts) {
    const auto layer = IsPrivate(m.uses(), part)
                           ? Match::Find(heads, *m.uses().Writer(part.whole), m.uses())
                           : std::nullopt;
    if (!layer) return;
    layers.push_back(*layer);
    if ((*layer)[x] != layers[0][x] || part.whole->dims[3] != parts[0].whole->dims[3] ||
        (*layer)[x]->dims[-1] * (*layer)[linear.pattern()]->dims[-1] > kMostWeights) {
      return;
    }
  }
  LinearMap joined{};
  for (const Match& layer : layers) {
    const std::optional<LinearMap> map = linear.Fold(layer, m.uses());
    if (!map || (joined.outputs > 0 && map->inputs != joined.inputs)) return;
    joined.inputs = map->inputs;
    AppendOutputs(joined, *map);
  }
  for (const Match& layer : layers) m.AlsoReplace(layer.nodes());
  const int64_t depth = parts[0].whole->dims[3];
  Var* whole =
      m.Add(layers[0].node(heads)->type(), {{"X", {Linear::AddTo(m, layers[0][x], joined)}}},
            {{"shape", {0, 0, joined.outputs / depth, depth}}});
  int64_t first = 0;
  for (StridedPart& part : parts) {
    const int64_t count = std::exchange(part.whole, whole)->dims[kHeadAxis];
    if (part.counts[kHeadAxis] < 0) part.counts[kHeadAxis] = count;
    part.starts[kHeadAxis] += std::exchange(first, first + count);
  }
}

}  // namespace oar::optimizer
