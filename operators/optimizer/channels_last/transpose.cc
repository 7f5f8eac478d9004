// A transposition that moves the channels to the end, or back, moves nothing if its other side is
// channels last.
#include <algorithm>

#include "operators/optimizer/channels_last/layout_rewriter.h"

namespace oar::optimizer {
namespace {

// Whether tokens, once transposed to `signal`, go on to become images.
bool BecomesImages(const Uses& uses, const Var* signal) {
  return std::ranges::any_of(uses.Readers(signal), [](const Node* reader) {
    return reader != nullptr && MayKeepChannels(*reader) && reader->outputs[0][0]->dims.rank() == 4;
  });
}

}  // namespace

bool RewriteTranspose(LayoutRewriter& rewriter, const Node& node) {
  const auto* transpose = node.As<trait::Transpose>();
  if (transpose == nullptr) return false;
  NhwcValues& nhwc = rewriter.nhwc;
  Var* x = node.Input("X");
  Var* out = node.Output("Out");
  const bool of_tokens = transpose->order == Dims{0, 2, 1};
  if ((of_tokens || transpose->order == Dims{0, 2, 3, 1}) && nhwc.Find(x) != nullptr) {
    nhwc.AppendAsGiven("oar.relabel", {{"X", {nhwc.Find(x)}}}, {{"Out", {out}}}, {}, {&node});
    return true;
  }
  const bool starts_region = of_tokens ? nhwc.CanRead(out, 3) && BecomesImages(rewriter.uses, out)
                                       : transpose->order == Dims{0, 3, 1, 2} && nhwc.CanRead(out);
  if (starts_region)
    nhwc.Append("oar.relabel", {{"X", {x}}}, "Out", {out}, {{"from", "NHWC"}}, {&node});
  return starts_region;
}

}  // namespace oar::optimizer
