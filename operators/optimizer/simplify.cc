#include "framework/graph/shape_inference.h"
#include "operators/optimizer/cpu_passes.h"
#include "operators/optimizer/matching.h"

namespace oar::optimizer {
namespace {

bool OnlyCopies(const Node& node) {
  if (!Is(&node, {"assign", "scale", "dropout"}) || !node.IsPure()) return false;
  if (Is(&node, {"assign"})) return !node.Input("X")->guessed;
  const auto activation = ActivationOf(node);
  return activation && !activation->rescales() && !node.Input("X")->guessed;
}

// Readers get the original, and so does the caller. A copy stays where a loop or a later run needs
// it.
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
}

bool HasPlainBroadcast(const Node& node) {
  const Var* x = node.Input("X");
  const Var* y = node.Input("Y");
  return x->dtype == DataType::kFloat32 && !x->guessed && !y->guessed &&
         x->dims.rank() == y->dims.rank() && NumberOf(node, "axis") == Number(-1);
}

// The node that writes `operand` for `node` alone, if it is of the type and reads `x`.
Node* FunctionOf(const Uses& uses, const Var* operand, std::string_view type, const Var* x) {
  Node* writer = uses.Writer(operand);
  return Is(writer, {type}) && writer->Input("X") == x && SoleReader(uses, operand) ? writer
                                                                                    : nullptr;
}

// x * sigmoid(x) becomes silu(x).
bool AppendSilu(Graph& graph, const Uses& uses, const Node& node, Block& block) {
  if (!Is(&node, {"elementwise_mul"}) || !HasPlainBroadcast(node)) return false;
  for (Var* x : {node.Input("X"), node.Input("Y")}) {
    if (FunctionOf(uses, OtherOperand(node, x), "sigmoid", x) == nullptr) continue;
    block.nodes.push_back(
        graph.NewNode("silu", {{"X", {x}}}, {{"Out", {node.Output("Out")}}}, {}, node.origin));
    return true;
  }
  return false;
}

// x + x * gate, a squeeze-and-excitation with a shortcut, becomes x * (gate + 1). The addition then
// falls to the few values of the gate.
bool AppendGated(Graph& graph, const Uses& uses, const Node& node, Block& block) {
  if (!Is(&node, {"elementwise_add"}) || !HasPlainBroadcast(node)) return false;
  Var* x = node.Input("X");
  const Node* product = FunctionOf(uses, node.Input("Y"), "elementwise_mul", x);
  if (product == nullptr || !HasPlainBroadcast(*product)) return false;
  Var* gate = product->Input("Y");
  if (gate->dims.rank() != 4 || gate->dims[2] != 1 || gate->dims[3] != 1) return false;
  Var* raised = graph.NewVar(StrCat(gate->name, "@plus_one"));
  block.nodes.push_back(graph.NewNode("scale", {{"X", {gate}}}, {{"Out", {raised}}},
                                      {{"bias", 1.0}}, product->origin));
  block.nodes.push_back(graph.NewNode("elementwise_mul", {{"X", {x}}, {"Y", {raised}}},
                                      {{"Out", {node.Output("Out")}}}, {}, node.origin));
  return true;
}

}  // namespace

void Simplify(Graph& graph) {
  BypassCopies(graph);
  const Uses uses(graph);
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    return AppendSilu(graph, uses, node, block) || AppendGated(graph, uses, node, block);
  });
}

}  // namespace oar::optimizer
