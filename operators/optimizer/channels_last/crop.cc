// A slice of rows and columns, as follows a convolution that pads one side more than the other.
#include "operators/optimizer/channels_last/layout_rewriter.h"

namespace oar::optimizer {

// The op itself serves, on the same elements seen as NHWC.
bool RewriteCrop(LayoutRewriter& rewriter, const Node& node) {
  NhwcValues& nhwc = rewriter.nhwc;
  Var* images = Is(&node, "slice") ? nhwc.Find(node.Input("Input")) : nullptr;
  if (images == nullptr || images->dims.rank() != 4 ||
      !node.Attr("decrease_axis").numbers.empty()) {
    return false;
  }
  Attributes attrs = node.attrs;
  for (Number& named : attrs["axes"].numbers) {
    const int axis = images->dims.Axis(named.as<int64_t>());
    if (axis < 2) return false;
    named = axis - 1;
  }
  Var* out = node.Output("Out");
  Var* whole = rewriter.graph.NewVar(StrCat(out->name, "@whole"));
  Var* part = rewriter.graph.NewVar(StrCat(out->name, "@part"));
  Var* cropped = rewriter.graph.NewVar(StrCat(out->name, "@cropped"));
  cropped->layout = ElementOrder::kChannelsLast;
  Graph::NamedSlots inputs = InputsWith(node, nullptr);
  inputs[0].second = {whole};
  nhwc.AppendAsGiven("oar.relabel", {{"X", {images}}}, {{"Out", {whole}}}, {}, {&node});
  nhwc.AppendAsGiven("slice", inputs, {{"Out", {part}}}, std::move(attrs), {&node});
  nhwc.AppendAsGiven("oar.relabel", {{"X", {part}}}, {{"Out", {cropped}}}, {{"from", "NHWC"}},
                     {&node});
  nhwc.Append("oar.share_lod", {{"X", {cropped}}, {"LoDSource", {images}}}, "Out", {out},
              {{"channels_last", true}}, {&node});
  return true;
}

}  // namespace oar::optimizer
