// An op that only splits or merges the axes of the pixels does so in either layout. This is the way
// between images and tokens, and around a convolution of signals.
#include "operators/optimizer/channels_last/layout_rewriter.h"
#include "operators/optimizer/dim_identities.h"

namespace oar::optimizer {

bool MayKeepChannels(const Node& node) {
  const Var* x = Relabelled(&node);
  if (x == nullptr || x != node.Input("X") || node.Output("Out") == nullptr) return false;
  const Var* out = node.Output("Out");
  return !out->guessed && !HasOneOrder(x) && !HasOneOrder(out) &&
         DimsMatch(x->dims[0], out->dims[0]) && x->dims[1] == out->dims[1] &&
         (x->dims[1] != kUnknown || !IsReshape(node));
}

bool RewriteReshape(LayoutRewriter& rewriter, const Node& node) {
  NhwcValues& nhwc = rewriter.nhwc;
  if (!MayKeepChannels(node) || nhwc.Find(node.Input("X")) == nullptr) return false;
  const Var* x = node.Input("X");
  Var* out = node.Output("Out");
  const auto keeps = [&](int axis) {
    return IdentityOf(rewriter.uses, x, axis) == IdentityOf(rewriter.uses, out, axis);
  };
  if (keeps(0) && keeps(1)) {
    nhwc.Append(node.type(), nhwc.InputsOf(node), "Out", {out}, node.attrs, {&node});
    return true;
  }
  Var* reshaped = rewriter.graph.NewVar(StrCat(out->name, "@unchecked"));
  reshaped->layout = ElementOrder::kChannelsLast;
  nhwc.AppendAsGiven(node.type(), nhwc.InputsOf(node), {{"Out", {reshaped}}}, node.attrs, {&node});
  nhwc.Append("oar.after_reshape", {{"X", {reshaped}}, {"Before", {nhwc.Find(x)}}}, "Out", {out},
              {}, {&node});
  return true;
}

}  // namespace oar::optimizer
