#include "framework/graph/shape_inference.h"
#include "operators/optimizer/nn_passes.h"
#include "operators/optimizer/queries.h"

namespace oar::optimizer {
namespace {

bool OnlyCopies(const Node& node) {
  if (!IsKnown(&node) || !node.IsPure()) return false;
  const auto activation = ActivationOf(node);
  const bool is_identity =
      activation && activation->kind == cpu::Activation::kIdentity && !activation->rescales();
  const bool keeps_dtype = Is(&node, "cast") && node.Input("X")->dtype == node.Output("Out")->dtype;
  if (!is_identity && !keeps_dtype && node.As<trait::Copy>() == nullptr) return false;
  const Var* x = node.Input("X");
  return !x->guessed || x->other_ranks.any();  // Its dtype is sure.
}

// The condition of a branch that has just one. Else null.
const Var* ConditionOf(const Node* node) {
  const bool is_scalar = IsBuiltIn(node) && node->type() == "conditional_block" &&
                         NumberOf(*node, "is_scalar_condition") == Number(true);
  return is_scalar ? node->Input("Cond") : nullptr;
}

// If a branch only gives `state` its first value, as a copy of an outer variable, that variable.
Var* CopiedInBranch(const Uses& uses, const Node& branch, const Var* state) {
  const auto carry = std::ranges::find(branch.carries, state, &Carry::state);
  if (carry == branch.carries.end() || carry->initial != nullptr) return nullptr;
  const Node* copy = uses.Writer(branch.body->results[carry - branch.carries.begin()]);
  if (TraitOf<trait::Copy>(copy) == nullptr) return nullptr;
  const Node* source = uses.Writer(copy->Input("X"));
  const bool is_inner =
      source == &branch || (source != nullptr && source->origin.block == copy->origin.block);
  return is_inner ? nullptr : copy->Input("X");
}

// `if c: y = x; else: y = f()` becomes `y = x; if not c: y = f()`. A decoder keeps its encoder's
// keys and values so, and the executor can then leave them where they are.
void BypassBranches(Graph& graph) {
  const Uses uses(graph);
  ForEachNode(graph.main, [&uses](Node& node) {
    const Var* condition = ConditionOf(&node);
    const Node* negation = condition != nullptr ? uses.Writer(condition) : nullptr;
    if (!Is(negation, "logical_not")) return;
    for (Carry& carry : node.carries) {
      const Node* other = carry.initial != nullptr ? uses.Writer(carry.initial) : nullptr;
      if (ConditionOf(other) != negation->Input("X")) continue;
      if (Var* original = CopiedInBranch(uses, *other, carry.initial)) carry.initial = original;
    }
  });
}

}  // namespace

void BypassCopies(Graph& graph) {
  std::vector<Var*> originals(graph.vars.size());
  ForEachNode(graph.main, [&originals](Node& node) {
    bool changed = false;
    node.ForEachRead([&](Var*& var, Access) {
      if (originals[var->id] == nullptr) return;
      var = originals[var->id];
      changed = true;
    });
    if (changed) Infer(node);
    if (OnlyCopies(node)) originals[node.Output("Out")->id] = node.Input("X");
  });
  for (Var*& result : std::span(graph.main.results).first(graph.outputs.size())) {
    if (originals[result->id] != nullptr) result = originals[result->id];
  }
  BypassBranches(graph);
}

}  // namespace oar::optimizer
