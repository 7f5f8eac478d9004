// softmax(q * k + biases) * v becomes one step, together with the slices, transpositions and
// scalings around it, a `where` that masks the scores, and the copies that repeat heads.
#include <array>

#include "operators/nn/matmul.h"
#include "operators/optimizer/fusion.h"
#include "operators/optimizer/fusions/attention_parts.h"
#include "operators/optimizer/fusions/join_heads.h"
#include "operators/optimizer/fusions/repeated_heads.h"
#include "operators/optimizer/strided_part.h"
#include "operators/register.h"

namespace oar::optimizer {
namespace {

// Swin's shifted windows: the scores of [images * windows, ...] are seen as [images, windows, ...]
// while a mask for each window is added.
bool MasksWindows(const Var* scores, const Var* grouped, const Var* mask, const Var* restored) {
  const Dims& dims = mask->dims;
  if (scores->dims.rank() != 4 || grouped->dims.rank() != 5 || restored->dims.rank() != 4 ||
      !dims.known() || dims.rank() < 4 || dims.Slice(0, dims.rank() - 4).numel() != 1) {
    return false;
  }
  const Dims window = scores->dims.Slice(1, 4);
  for (const int axis : {-1, -2, -3}) {
    if (dims[axis] != 1 && dims[axis] != window[axis]) return false;
  }
  return window.known() && window.numel() > 0 && grouped->dims.Slice(2, 5) == window &&
         restored->dims.Slice(1, 4) == window && dims[-4] > 0 && grouped->dims[1] == dims[-4];
}

StridedPart HeadsOf(Rewrite& m, Var* var, bool transposed) {
  StridedPart part = StridedPart::Of(m.uses(), var);
  if (transposed) std::swap(part.axes.rbegin()[0], part.axes.rbegin()[1]);
  m.AlsoReplace(part.nodes);
  return part;
}

// The operands and attributes of oar.attention.
struct Operands {
  // Returns the factor that the kernel must apply.
  float AddHeads(Rewrite& m, const char* slot, const StridedPart& part) {
    const auto repeated = RepeatedHeads::Of(m.uses(), part.whole);
    const bool shares_heads = repeated && part.axes.size() >= 3 &&
                              part.axes.rbegin()[2] == repeated->axis &&
                              part.counts[repeated->axis] < 0;
    if (shares_heads) {
      m.AlsoReplace(repeated->nodes);
      attrs[StrCat(slot, "_repeats")] = repeated->times;
    }
    inputs.push_back({slot, {shares_heads ? repeated->source : part.whole}});
    attrs[StrCat(slot, "_starts")] = part.starts;
    attrs[StrCat(slot, "_counts")] = part.counts;
    attrs[StrCat(slot, "_axes")] = part.axes;
    return part.factor;
  }

  // Passes on the first dim that a reshape states, for the run to check.
  bool AddFirstDim(const Node& reshape, const char* slot, const char* attr) {
    const std::span<Var* const> entries = Overrides(reshape, "shape");
    if (const auto numbers = NumbersOf(reshape, "shape")) {
      attrs[attr] = numbers->front().as<int64_t>();
      return numbers->front() != Number(0);
    }
    inputs.push_back({slot, {entries[0]}});
    return std::ssize(entries) == reshape.Output("Out")->dims.rank();
  }

  Graph::NamedSlots inputs;
  Attributes attrs;
};

Fusion Attention() {
  const Pattern q = Any(IsFloat32);
  const Pattern k = Any(IsFloat32);
  const Pattern v = Any(IsFloat32);
  const Pattern bias = Any(IsFloat32);
  const Pattern second_bias = Any(IsFloat32);
  const Pattern mask = Any(IsFloat32);
  const Pattern product = Op(MultipliesBatches, {q, k});
  const Pattern scaled = Scaled(product).Optional();
  const Pattern scores = Add(Add(scaled, bias).Optional(), second_bias).Optional();
  const Pattern grouped = Op(IsReshape, {scores});
  const Pattern restored = Op(IsReshape, {Add(grouped, mask)});
  const Pattern picks = Any([](const Var* var) { return !var->guessed; });
  const Pattern fill = Constant();
  const Pattern filled = Op("where", {picks, fill, scores});
  const Pattern masked = OneOf({restored, filled, Op("where", {picks, scores, fill}), scores});
  const Pattern shares = Scaled(Op(IsSoftmaxOfRows, {masked})).Optional();
  const Pattern weighed = Op(MultipliesBatches, {shares, v});
  const Pattern merged = Op<trait::Transpose>({weighed}).Optional();
  return {merged, [=](Rewrite& m) {
            if (IsWeight(m[k]) || IsWeight(m[v])) return;  // These are better packed.
            const ProductOp& first = *m.node(product)->As<ProductOp>();
            const ProductOp& second = *m.node(weighed)->As<ProductOp>();
            if (second.transpose_x || !m.CanAdd("oar.attention")) return;
            const bool broadcasts = !Is(m.node(product), "bmm");
            if (broadcasts == Is(m.node(weighed), "bmm")) return;  // One rule holds for both.
            if (m[fill] != nullptr && m[fill]->dims.rank() > m[scores]->dims.rank()) return;
            Operands op;
            if (m[mask] != nullptr && !(MasksWindows(m[scores], m[grouped], m[mask], m[restored]) &&
                                        op.AddFirstDim(*m.node(grouped), "Images", "images") &&
                                        op.AddFirstDim(*m.node(restored), "Windows", "windows"))) {
              return;
            }
            std::array heads{HeadsOf(m, m[q], first.transpose_x),
                             HeadsOf(m, m[k], !first.transpose_y),
                             HeadsOf(m, m[v], second.transpose_y)};
            JoinHeads(m, heads);
            float scale = first.alpha * FactorOf(m.node(scaled));
            scale *= op.AddHeads(m, "Q", heads[0]);
            scale *= op.AddHeads(m, "K", heads[1]);
            const float out_scale = op.AddHeads(m, "V", heads[2]);
            op.inputs.push_back({"Bias", {m[bias], m[second_bias]}});
            op.inputs.push_back({"WindowMask", {m[mask]}});
            op.inputs.push_back({"Mask", {m[picks]}});
            op.inputs.push_back({"Fill", {m[fill]}});
            op.attrs["fills_where"] = m[filled] != nullptr;
            op.attrs["broadcasts"] = broadcasts;
            op.attrs["scale"] = scale;
            op.attrs["out_scale"] = out_scale * second.alpha * FactorOf(m.node(shares));
            op.attrs["out_axes"] = OrderOf(m.node(merged), m.result()->dims.rank());
            m.Replace("oar.attention", op.inputs, op.attrs);
          }};
}

}  // namespace

OAR_REGISTER(registry) { AddFusion(registry, Attention); }

}  // namespace oar::optimizer
