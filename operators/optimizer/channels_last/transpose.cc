// A transposition between NCHW and NHWC moves nothing, if its NCHW side is channels last.
#include "operators/optimizer/channels_last/layout_rewriter.h"

namespace oar::optimizer {

bool RewriteTranspose(LayoutRewriter& rewriter, const Node& node) {
  const auto* transpose = node.As<trait::Transpose>();
  if (transpose == nullptr) return false;
  NhwcValues& nhwc = rewriter.nhwc;
  Var* x = node.Input("X");
  Var* out = node.Output("Out");
  if (transpose->order == Dims{0, 2, 3, 1} && nhwc.Find(x) != nullptr) {
    nhwc.AppendAsGiven("oar.relabel", {{"X", {nhwc.Find(x)}}}, {{"Out", {out}}}, {}, {&node});
    return true;
  }
  if (!(transpose->order == Dims{0, 3, 1, 2}) || !nhwc.CanRead(out)) return false;
  nhwc.Append("oar.relabel", {{"X", {x}}}, "Out", {out}, {{"from", "NHWC"}}, {&node});
  return true;
}

}  // namespace oar::optimizer
