#include <unordered_map>

#include "operators/optimizer/epilogue_builder.h"
#include "operators/optimizer/nn_passes.h"

namespace oar::optimizer {
namespace {

// Pointwise ops that one oar.epilogue can do.
struct Chain {
  Var* x;
  int axis;
  EpilogueBuilder epilogue;
};

// The longest that starts with `node`, with the channels on the second axis or the last.
std::optional<Chain> FindChain(const Uses& uses, const Node& node, NodeSet& absorbed) {
  Var* x = IsKnown(&node) ? node.Input("X") : nullptr;
  if (x != nullptr && x->is_constant) x = node.Input("Y");
  // Vectors may be shape arithmetic, which stays on the host.
  if (x == nullptr || !IsFloat32(x) || x->dims.rank() < 2) return std::nullopt;
  std::optional<Chain> longest;
  for (const int axis : {1, x->dims.rank() - 1}) {
    EpilogueBuilder epilogue(x, {.axis = axis, .affine = x->dims[axis] > 0, .residual = true});
    if (!epilogue.Absorb(node)) continue;
    for (const Node* next = SoleReader(uses, epilogue.end());
         next != nullptr && !absorbed.contains(next) && epilogue.Absorb(*next);) {
      next = SoleReader(uses, epilogue.end());
    }
    if (!longest || epilogue.nodes().size() > longest->epilogue.nodes().size()) {
      longest = {x, axis, std::move(epilogue)};
    }
  }
  if (!longest) return std::nullopt;
  const Nodes& nodes = longest->epilogue.nodes();
  // Of single ops, only those gain that have a factor and an offset to work out, as batch norm has.
  if (nodes.size() == 1 && (longest->epilogue.scale().empty() || longest->epilogue.shift().empty()))
    return std::nullopt;
  absorbed.insert(nodes.begin(), nodes.end());
  return longest;
}

std::unique_ptr<Node> NewStep(Graph& graph, const Chain& chain) {
  const EpilogueBuilder& epilogue = chain.epilogue;
  Graph::NamedSlots inputs{{"X", {chain.x}}, {"Residual", {epilogue.residual()}}};
  Attributes attrs{{"axis", chain.axis}};
  epilogue.AddOperands(graph, inputs, attrs);
  auto step = graph.NewNode("oar.epilogue", inputs, {{"Out", {epilogue.end()}}}, std::move(attrs),
                            epilogue.nodes()[0]->origin);
  step->StandFor(epilogue.nodes());
  return step;
}

}  // namespace

void FusePointwise(Graph& graph) {
  const Uses uses(graph);
  NodeSet absorbed;
  // A step takes the place of its last op, by when its residual has been computed.
  std::unordered_map<const Node*, Chain> ending_in;
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    if (!absorbed.contains(&node)) {
      const std::optional<Chain> chain = FindChain(uses, node, absorbed);
      if (!chain) return false;
      ending_in.emplace(chain->epilogue.nodes().back(), *chain);
    }
    if (const auto chain = ending_in.extract(&node)) {
      block.nodes.push_back(NewStep(graph, chain.mapped()));
    }
    return true;
  });
}

}  // namespace oar::optimizer
