// Convolutions start a channels-last region, and each op that can work in that order extends it.
#pragma once

#include <functional>
#include <unordered_map>

#include "operators/optimizer/channels_last/channel_moves.h"
#include "operators/optimizer/channels_last/nhwc_values.h"
#include "operators/optimizer/epilogue_builder.h"

namespace oar::optimizer {

// What the rules share, while the nodes of one block are offered to them in order.
struct LayoutRewriter {
  Graph& graph;
  const Uses& uses;
  NhwcValues nhwc;
  NodeSet absorbed = {};  // Later nodes, whose work a new one does already.
  // What to do when the walk reaches a node, for a new one whose inputs are not all there before.
  std::unordered_map<const Node*, std::function<void()>> waiting = {};
  std::unordered_map<const Var*, ChannelMove> moves = {};  // By their one output.
};

// The attributes of a resize, for an op that takes over its work.
Attributes ResizeAttrs(const Node& resize);
// Whether the node may only split or merge the axes that follow the batch and the channels.
bool MayKeepChannels(const Node& node);

// The rules. Each returns whether it has replaced the node, or will.
// These are offered every node, as they may start a region or reach back into one:
bool RewriteClassify(LayoutRewriter& rewriter, const Node& node);
bool RewriteConv(LayoutRewriter& rewriter, const Node& node);
bool RewriteTranspose(LayoutRewriter& rewriter, const Node& node);
// These are offered only a node that reads from one:
bool RewriteChannelMove(LayoutRewriter& rewriter, const Node& node);
bool RewriteCrop(LayoutRewriter& rewriter, const Node& node);
bool RewriteReshape(LayoutRewriter& rewriter, const Node& node);
bool RewriteChannelReduce(LayoutRewriter& rewriter, const Node& node);
bool RewritePool(LayoutRewriter& rewriter, const Node& node);
bool RewriteResize(LayoutRewriter& rewriter, const Node& node);
bool RewritePyramidSum(LayoutRewriter& rewriter, const Node& node);
bool RewriteAffine(LayoutRewriter& rewriter, const Node& node);
bool RewriteElementwise(LayoutRewriter& rewriter, const Node& node);
bool RewritePointwise(LayoutRewriter& rewriter, const Node& node);

}  // namespace oar::optimizer
