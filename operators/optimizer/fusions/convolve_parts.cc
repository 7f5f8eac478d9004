// A convolution of two joined images is the sum of a convolution of each. Where the result is far
// smaller than they are, as in the stems of HGNetV2 and PP-OCRv6, adding to it costs less than
// joining them.
#include <algorithm>
#include <numeric>

#include "operators/nn/conv.h"
#include "operators/optimizer/fusions/linear_layers.h"
#include "operators/register.h"

namespace oar::optimizer {
namespace {

bool Shrinks(const Node& node) {
  if (!IsFoldableConv(node)) return false;
  const Conv2D& conv = *node.As<Conv2D>();
  const int64_t strides = conv.geometry.window.rows.stride * conv.geometry.window.columns.stride;
  return conv.groups == 1 && strides > 1 && 4 * conv.filter.dim(0) <= strides * conv.filter.dim(1);
}

// The two must be sure to have one size, since a stride could hide a difference that the join
// reports.
bool AreTwoLikeParts(const Uses& uses, const std::vector<Var*>& parts) {
  constexpr int64_t kFewestChannels = 8;
  const auto is_images = [](const Var* var) {
    return IsFloat32(var) && var->dims.rank() == 4 && var->dims[1] >= kFewestChannels;
  };
  const auto agree = [&](int axis) {
    return IdentityOf(uses, parts[0], axis) == IdentityOf(uses, parts[1], axis);
  };
  return parts.size() == 2 && std::ranges::all_of(parts, is_images) && agree(0) && agree(2) &&
         agree(3);
}

Fusion ConvolveParts() {
  const Pattern joined = Op([](const Node& node) { return JoinsAlong(&node, 1); }, {});
  const Convolution layer(joined, Shrinks);
  return {layer.pattern(), [=](Rewrite& m) {
            const std::vector<Var*>& parts = m.node(joined)->inputs[0];
            if (!AreTwoLikeParts(m.uses(), parts)) return;
            const Node& conv = *layer.conv(m);
            const int64_t taps = conv.As<Conv2D>()->geometry.window.taps();
            const auto map = layer.Fold(m, m.uses());
            if (!map) return;
            std::vector<int64_t> columns(map->inputs);
            std::iota(columns.begin(), columns.end(), 0);
            const size_t cut = parts[0]->dims[1] * taps;
            const LinearMap first = map->Part(std::span(columns).first(cut), true);
            const LinearMap second = map->Part(std::span(columns).subspan(cut), false);
            Var* x = Convolution::AddLike(m, conv, parts[0], first);
            Var* y = Convolution::AddLike(m, conv, parts[1], second);
            m.Replace("elementwise_add", {{"X", {x}}, {"Y", {y}}});
          }};
}

}  // namespace

OAR_REGISTER(registry) { AddFusion(registry, ConvolveParts); }

}  // namespace oar::optimizer
