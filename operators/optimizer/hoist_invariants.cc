// What a loop computes from outer variables alone is the same in each iteration. A decoder that
// projects its encoder's result for each token spends much of its time on that.
//
// An op that never runs cannot fail, so only a loop that is sure to start gives up its ops. They
// keep the origin that they had in it, which other passes would take for their block. So this pass
// comes after those.
#include <algorithm>
#include <unordered_set>

#include "operators/optimizer/nn_passes.h"
#include "operators/optimizer/queries.h"

namespace oar::optimizer {
namespace {

bool IsSureToStart(const Node& loop) {
  const auto carry = std::ranges::find(loop.carries, loop.Input("Condition"), &Carry::state);
  const Var* first = carry != loop.carries.end() ? carry->initial : nullptr;
  return first != nullptr && first->is_constant && first->dtype == DataType::kBool &&
         first->numel == 1 && first->constant.span<bool>()[0];
}

void Hoist(Node& loop, Block& before) {
  std::unordered_set<const Var*> varying;
  const auto vary = [&varying](const Var* var) { varying.insert(var); };
  loop.ForEachWrite(vary);
  Block& body = *loop.body;
  const std::unordered_set<const Var*> results(body.results.begin(), body.results.end());
  for (std::unique_ptr<Node>& node : std::exchange(body.nodes, {})) {
    bool stays = node->problem || !node->info->is_built_in() || !node->IsPure();
    node->ForEachRead([&](const Var* var, Access) { stays = stays || varying.contains(var); });
    node->ForEachWrite([&](const Var* var) { stays = stays || results.contains(var); });
    if (stays) node->ForEachWrite(vary);
    (stays ? body : before).nodes.push_back(std::move(node));
  }
}

}  // namespace

void HoistInvariants(Graph& graph) {
  ForEachBlock(graph.main, [](Block& block) {
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      if (Is(node.get(), "while") && IsSureToStart(*node)) Hoist(*node, block);
      block.nodes.push_back(std::move(node));
    }
  });
}

}  // namespace oar::optimizer
