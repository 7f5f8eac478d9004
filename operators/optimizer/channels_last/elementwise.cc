// Ops that treat each pixel alike, where no convolution could absorb them.
#include "operators/optimizer/channels_last/layout_rewriter.h"

namespace oar::optimizer {

// Batch norm and the like.
bool RewriteAffine(LayoutRewriter& rewriter, const Node& node) {
  NhwcValues& nhwc = rewriter.nhwc;
  Var* x = ActivationOf(node) ? nullptr : node.Input("X");
  if (x != nullptr && x->is_constant) x = node.Input("Y");
  if (nhwc.Find(x) == nullptr || x->dims[1] <= 0) return false;
  EpilogueBuilder epilogue(x, {.affine = true, .slopes = true});
  if (!epilogue.Absorb(node)) return false;
  epilogue.Extend(rewriter.uses, rewriter.absorbed);
  Graph::NamedSlots inputs{{"X", {nhwc.Find(x)}}};
  Attributes attrs;
  epilogue.AddOperands(rewriter.graph, inputs, attrs);
  nhwc.Append("oar.map_channels", inputs, "Out", {epilogue.end()}, attrs, epilogue.nodes());
  return true;
}

bool RewriteElementwise(LayoutRewriter& rewriter, const Node& node) {
  constexpr const char* kOperations[] = {"add", "sub", "mul", "div", "max", "min"};  // By kind.
  const auto* elementwise = node.As<trait::Elementwise>();
  if (elementwise == nullptr || elementwise->kind == trait::Elementwise::kOther) return false;
  NhwcValues& nhwc = rewriter.nhwc;
  Var* x = node.Input("X");
  Var* y = node.Input("Y");
  const auto axis = NumberOf(node, "axis");
  // Older squeeze-and-excitation blocks multiply by [N, C].
  const bool by_matrix = nhwc.CanRead(x) && !y->guessed && y->dims.rank() == 2 && axis == Number(0);
  const int rank = x->dims.rank() == 3 ? 3 : 4;
  const bool by_images =
      nhwc.CanRead(x, rank) && nhwc.CanRead(y, rank) && (axis == Number(-1) || axis == Number(0));
  if (!by_matrix && !by_images) return false;
  EpilogueBuilder epilogue(node.Output("Out"), {});
  epilogue.Extend(rewriter.uses, rewriter.absorbed);
  Graph::NamedSlots inputs{{"X", {nhwc.Read(x, node)}},
                           {"Y", {by_matrix ? y : nhwc.Read(y, node)}}};
  Attributes attrs{{"operation", kOperations[elementwise->kind]}};
  epilogue.AddOperands(rewriter.graph, inputs, attrs);
  nhwc.Append("oar.combine", inputs, "Out", {epilogue.end()}, attrs, epilogue.After(node));
  return true;
}

// The op itself serves, since it does not care about the order.
bool RewritePointwise(LayoutRewriter& rewriter, const Node& node) {
  NhwcValues& nhwc = rewriter.nhwc;
  if (!IsPointwise(node) || nhwc.Find(node.Input("X")) == nullptr) return false;
  nhwc.Append(node.type(), nhwc.InputsOf(node), "Out", {node.Output("Out")}, node.attrs, {&node});
  return true;
}

}  // namespace oar::optimizer
