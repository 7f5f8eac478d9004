// A 1x1 convolution joins the depthwise or 1x1 one that follows it.
#include <algorithm>
#include <array>

#include "operators/nn/conv.h"
#include "operators/optimizer/nn_passes.h"

namespace oar::optimizer {
namespace {

const Conv2D* PackedConv(const Node& node) {
  const bool is_packed = node.type() == "oar.conv2d" && !node.attrs.contains("planar_input");
  return is_packed ? node.As<Conv2D>() : nullptr;
}

bool IsOneByOne(const Conv2D& conv) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  };
  const Window& window = conv.geometry.window;
  return conv.groups == 1 && is_plain(window.rows) && is_plain(window.columns);
}

// Whether it is depthwise, and reads a few rows at a time.
bool ReadsBands(const Conv2D& conv) {
  const Window& window = conv.geometry.window;
  return conv.groups > 1 && conv.filter.dim(0) == conv.groups && conv.filter.dim(1) == 1 &&
         std::min(window.rows.size, window.columns.size) > 1 && window.rows.extent() <= 7;
}

// Whether the images that it reads may be too large for the cache. A gate has one pixel.
bool MayReadMuch(const Conv2D& conv) {
  constexpr int64_t kLeastElements = 256 << 10;
  const ImageShape& in = conv.geometry.in;
  return (in.height != 1 || in.width != 1) &&
         (conv.x.numel() == kUnknown || conv.x.numel() > kLeastElements);
}

bool CanJoin(const Uses& uses, const Node& first_node, const Node& second_node) {
  // A deeper layer is bound by its arithmetic, and gains nothing.
  constexpr int64_t kMostInputs = 128;
  // Two 1x1 layers take turns, so both their filters must stay in the cache.
  constexpr int64_t kMostWeights = 48 << 10;
  const Conv2D* first = PackedConv(first_node);
  const Conv2D* second = PackedConv(second_node);
  const Var* between = first != nullptr ? first_node.Output("Output") : nullptr;
  if (first == nullptr || second == nullptr || second_node.Input("Input") != between ||
      uses.Readers(between).size() != 1 || second_node.Input("Residual") == between ||
      first->layout != second->layout || !MayReadMuch(*second)) {
    return false;
  }
  if (!IsOneByOne(*first) || first->filter.dim(1) > kMostInputs ||
      first_node.Input("Residual") != nullptr || first_node.Input("LoDSource") != nullptr) {
    return false;
  }
  if (ReadsBands(*second)) return second_node.Input("Residual") == nullptr;
  // A layer of very few outputs has a method of its own.
  return IsOneByOne(*second) && std::min(first->filter.dim(0), second->filter.dim(0)) >= 8 &&
         first->filter.numel() + second->filter.numel() <= kMostWeights;
}

std::unique_ptr<Node> Join(Graph& graph, const Node& first, const Node& second) {
  const Graph::NamedSlots inputs{{"Input", {first.Input("Input")}},
                                 {"FirstFilter", {first.Input("Filter")}},
                                 {"FirstChannelScale", {first.Input("ChannelScale")}},
                                 {"FirstChannelShift", {first.Input("ChannelShift")}},
                                 {"Filter", {second.Input("Filter")}},
                                 {"ChannelScale", {second.Input("ChannelScale")}},
                                 {"ChannelShift", {second.Input("ChannelShift")}},
                                 {"Residual", {second.Input("Residual")}},
                                 {"LoDSource", {second.Input("LoDSource")}}};
  Attributes attrs = second.attrs;
  for (const auto& [name, value] : first.attrs) {
    if (name == "activation" || name.starts_with("act_")) attrs["first_" + name] = value;
  }
  auto joined = graph.NewNode("oar.conv2d_pair", inputs, {{"Output", {second.Output("Output")}}},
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
