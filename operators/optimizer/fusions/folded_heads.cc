// BART's attention, and that of the models made from it, folds the heads into the batch so that it
// can use bmm, and unfolds the scores to add a mask. This fusion writes it with the heads on their
// own axis throughout, which lets attention.cc see through to the caches.
#include "operators/optimizer/fusion.h"
#include "operators/optimizer/fusions/attention_parts.h"
#include "operators/register.h"

namespace oar::optimizer {
namespace {

// Whether the reshape is sure to give these dims. Its -1 counts only if the caller knows that they
// make as many elements as it reads.
bool Gives(const Uses& uses, const Node& reshape, const std::vector<DimIdentity>& dims,
           bool same_numel = true) {
  if (reshape.Output("Out")->dims.rank() != std::ssize(dims)) return false;
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    if (same_numel && StatedDim(uses, reshape, axis) == DimIdentity{nullptr, -1}) continue;
    if (IdentityOf(uses, reshape.Output("Out"), axis) != dims[axis]) return false;
  }
  return true;
}

bool HasHeads(const Var* var) {
  return IsFloat32(var) && var->dims.rank() == 4 && var->dims[1] > 0;
}

bool SwapsMatrices(const Node& node) {
  const auto* transpose = node.As<trait::Transpose>();
  return transpose != nullptr && transpose->order == Dims{0, 2, 1};
}

// From [batch, heads, tokens, depth] to [batch * heads, tokens, depth].
struct Fold {
  Pattern heads = Any(HasHeads);
  Pattern folded = Op(IsReshape, {heads}).Shared();
};

Fusion UnfoldHeads() {
  const Fold q;
  const Fold k;
  const Fold v;
  const Pattern mask = Any(IsFloat32);
  const Pattern swapped = Op(SwapsMatrices, {k.folded}).Optional();
  const Pattern product = Op(MultipliesBatches, {q.folded, swapped});
  const Pattern scores = Scaled(product).Optional();
  const Pattern unfolded = Op(IsReshape, {scores});
  const Pattern masked = Op(IsReshape, {Add(unfolded, mask)});
  const Pattern shares = Op(IsSoftmaxOfRows, {OneOf({masked, scores})});
  const Pattern weighed = Op(MultipliesBatches, {shares, v.folded});
  return {
      weighed, [=](Rewrite& m) {
        const ProductOp& first = *m.node(product)->As<ProductOp>();
        const ProductOp& second = *m.node(weighed)->As<ProductOp>();
        if (!m.CanAdd("oar.attention") || first.transpose_x || second.transpose_x ||
            second.transpose_y || first.transpose_y == (m.node(swapped) != nullptr)) {
          return;
        }
        const auto dim = [&m](const Pattern& of, int axis) {
          return IdentityOf(m.uses(), m[of], axis);
        };
        const DimIdentity batch = dim(q.heads, 0);
        const DimIdentity heads = dim(q.heads, 1);
        const std::optional<DimIdentity> matrices = batch.Times(heads.value);
        const auto only_folds = [&](const Fold& x) {
          return dim(x.heads, 0) == batch && dim(x.heads, 1) == heads &&
                 Gives(m.uses(), *m.node(x.folded), {*matrices, dim(x.heads, 2), dim(x.heads, 3)});
        };
        if (!matrices || !only_folds(q) || !only_folds(k) || !only_folds(v)) return;
        const DimIdentity queries = dim(q.heads, 2);
        const DimIdentity keys = dim(k.folded, 1);
        // A mask that is larger than the scores would add elements.
        if (m[mask] != nullptr &&
            (m[mask]->dims.rank() > 4 ||
             !Gives(m.uses(), *m.node(unfolded), {batch, heads, queries, keys}) ||
             !Gives(m.uses(), *m.node(masked), {*matrices, queries, keys}, /*same_numel=*/false))) {
          return;
        }
        Var* x = m.Add("matmul", {{"X", {m[q.heads]}}, {"Y", {m[k.heads]}}},
                       {{"transpose_Y", true}, {"alpha", first.alpha * FactorOf(m.node(scores))}});
        if (m[mask] != nullptr) x = m.Add("elementwise_add", {{"X", {x}}, {"Y", {m[mask]}}});
        x = m.Add("softmax", {{"X", {x}}}, {{"axis", -1}});
        x = m.Add("matmul", {{"X", {x}}, {"Y", {m[v.heads]}}}, {{"alpha", second.alpha}});
        m.Replace("flatten_contiguous_range", {{"X", {x}}}, {{"start_axis", 0}, {"stop_axis", 1}});
      }};
}

}  // namespace

OAR_REGISTER(registry) { AddFusion(registry, UnfoldHeads); }

}  // namespace oar::optimizer
