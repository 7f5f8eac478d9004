// A 1x1 convolution joins the depthwise one that follows it.
#include <algorithm>
#include <array>

#include "operators/nn/conv.h"
#include "operators/optimizer/nn_passes.h"

namespace oar::optimizer {
namespace {

const Conv2D* PackedConv(const Node& node) {
  const bool is_packed = node.type() == "oar.conv2d" && node.Input("Residual") == nullptr;
  return is_packed ? node.As<Conv2D>() : nullptr;
}

// A deeper one is bound by its arithmetic, and gains nothing.
bool IsShallowPointwise(const Node& node) {
  constexpr int64_t kMostInputs = 128;
  const Conv2D* conv = PackedConv(node);
  if (conv == nullptr || node.attrs.contains("planar_input") || node.Input("LoDSource") != nullptr)
    return false;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  };
  const Window& window = conv->geometry.window;
  return conv->groups == 1 && conv->filter.dim(1) <= kMostInputs && is_plain(window.rows) &&
         is_plain(window.columns);
}

// Whether it is depthwise, and reads a few rows at a time of images that may be large.
bool ReadsBands(const Node& node) {
  constexpr int64_t kLeastElements = 256 << 10;
  const Conv2D* conv = PackedConv(node);
  if (conv == nullptr) return false;
  const Window& window = conv->geometry.window;
  const int64_t elements = conv->x.numel();
  return conv->groups > 1 && conv->filter.dim(0) == conv->groups && conv->filter.dim(1) == 1 &&
         std::min(window.rows.size, window.columns.size) > 1 && window.rows.extent() <= 7 &&
         (elements == kUnknown || elements > kLeastElements);
}

bool CanJoin(const Uses& uses, const Node& first, const Node& second) {
  if (!IsShallowPointwise(first) || !ReadsBands(second)) return false;
  const Var* between = first.Output("Output");
  return second.Input("Input") == between && uses.Readers(between).size() == 1 &&
         first.As<Conv2D>()->layout == second.As<Conv2D>()->layout;
}

std::unique_ptr<Node> Join(Graph& graph, const Node& first, const Node& second) {
  const Graph::NamedSlots inputs{{"Input", {first.Input("Input")}},
                                 {"FirstFilter", {first.Input("Filter")}},
                                 {"FirstChannelScale", {first.Input("ChannelScale")}},
                                 {"FirstChannelShift", {first.Input("ChannelShift")}},
                                 {"Filter", {second.Input("Filter")}},
                                 {"ChannelScale", {second.Input("ChannelScale")}},
                                 {"ChannelShift", {second.Input("ChannelShift")}},
                                 {"LoDSource", {second.Input("LoDSource")}}};
  Attributes attrs = second.attrs;
  for (const auto& [name, value] : first.attrs) {
    if (name == "activation" || name.starts_with("act_")) attrs["first_" + name] = value;
  }
  auto joined =
      graph.NewNode("oar.pointwise_depthwise", inputs, {{"Output", {second.Output("Output")}}},
                    std::move(attrs), first.origin);
  joined->StandFor(std::array{&first, &second});
  return joined;
}

}  // namespace

void ShareBands(Graph& graph) {
  const Uses uses(graph);
  ForEachBlock(graph.main, [&](Block& block) {
    for (size_t i = 1; i < block.nodes.size(); ++i) {
      std::unique_ptr<Node>& first = block.nodes[i - 1];
      std::unique_ptr<Node>& second = block.nodes[i];
      if (!CanJoin(uses, *first, *second)) continue;
      second = Join(graph, *first, *second);
      first = nullptr;
    }
    std::erase(block.nodes, nullptr);
  });
}

}  // namespace oar::optimizer
