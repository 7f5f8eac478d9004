// Resizing, alone or as a level of a feature pyramid.
#include "operators/optimizer/channels_last/layout_rewriter.h"
#include "operators/optimizer/pattern.h"

namespace oar::optimizer {
namespace {

// Whether the node resizes NCHW images by a method that the kernels have.
bool IsResize(const Node& node) {
  const auto* op = node.As<Interpolate>();
  return op != nullptr && op->layout == Layout::kChannelsFirst &&
         (op->method == InterpolationMethod::kNearest ||
          op->method == InterpolationMethod::kBilinear);
}

bool IsNearest(const Node& node) {
  return IsResize(node) && node.As<Interpolate>()->method == InterpolationMethod::kNearest;
}

void AppendResize(NhwcValues& nhwc, const Node& resize, Graph::NamedSlots inputs, Var* out,
                  const Nodes& replaced) {
  for (auto& input : nhwc.InputsOf(resize)) inputs.push_back(std::move(input));
  Attributes attrs = resize.attrs;
  attrs["interp_method"] = IsNearest(resize) ? "nearest" : "bilinear";
  const char* type = resize.As<Interpolate>()->v2 ? "oar.resize_v2" : "oar.resize";
  nhwc.Append(type, inputs, "Out", {out}, attrs, replaced);
}

}  // namespace

bool RewriteResize(LayoutRewriter& rewriter, const Node& node) {
  if (!IsResize(node) || rewriter.nhwc.Find(node.Input("X")) == nullptr) return false;
  Var* out = node.Output("Out");
  AppendResize(rewriter.nhwc, node, {}, out, {&node});
  if (auto zoom = MatchZoom(*node.As<Interpolate>(), node))
    rewriter.moves.emplace(out, *std::move(zoom));
  return true;
}

// base * gate + nearest(x) in one pass. The nodes already made for the parts become dead code.
bool RewritePyramidSum(LayoutRewriter& rewriter, const Node& node) {
  if (!Is(&node, trait::Elementwise::kAdd)) return false;
  NhwcValues& nhwc = rewriter.nhwc;
  const Pattern base = Any([&](const Var* var) { return nhwc.CanRead(var); });
  const Pattern gate = Any([&](const Var* var) { return nhwc.CanRead(var) && HasOnePixel(var); });
  // In this order, since the sum may take its LoD from the product's X.
  const Pattern gated =
      Op(
          [&](const Node& product) {
            return Is(&product, trait::Elementwise::kMul) && !rewriter.absorbed.contains(&product);
          },
          {base, gate})
          .Optional();
  const Pattern resized =
      Op(IsNearest, {Any([&](const Var* x) { return nhwc.Find(x) != nullptr; })});
  const std::optional<Match> m = Match::Find(Add(gated, resized), node, rewriter.uses);
  if (!m) return false;
  Var* term = nhwc.Read((*m)[base], node);
  Var* factor = m->node(gated) != nullptr ? nhwc.Read((*m)[gate], node) : nullptr;
  Var* lod_source = (*m)[resized] == node.Input("X") ? nullptr : term;
  AppendResize(nhwc, *m->node(resized),
               {{"Base", {term}}, {"Gate", {factor}}, {"LoDSource", {lod_source}}},
               node.Output("Out"), m->nodes());
  return true;
}

}  // namespace oar::optimizer
