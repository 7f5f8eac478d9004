#include <stdexcept>

#include "framework/core/words.h"
#include "operators/optimizer/nn_passes.h"
#include "operators/optimizer/queries.h"

namespace oar::optimizer {
namespace {

void Expect(const Var* var, ElementOrder layout, std::string_view user) {
  if (var == nullptr || var->layout == layout || HasOneOrder(var)) return;
  throw std::logic_error(
      StrCat("a pass has given ", user, " '", var->name, "' in the wrong layout"));
}

void Verify(const Node& node) {
  const auto* stated = node.As<trait::ChannelsLast>();
  const auto listed = stated != nullptr ? Words(stated->slots) : std::vector<std::string_view>();
  // A reshape passes a layout on only where a pass has meant it to.
  const bool keeps_layout =
      IsPointwise(node) ||
      (Relabelled(&node) != nullptr && node.outputs[0][0]->layout != ElementOrder::kRowMajor);
  const auto verify = [&](const std::vector<SlotSchema>& schemas, const Slots& slots) {
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const std::string& name = schemas[slot].name;
      if (slots[slot].empty() || schemas[slot].access == Access::kShape) continue;
      const bool is_listed = std::find(listed.begin(), listed.end(), name) != listed.end();
      ElementOrder layout = is_listed ? ElementOrder::kChannelsLast : ElementOrder::kRowMajor;
      if (keeps_layout && (name == "X" || name == "Out")) layout = node.Input("X")->layout;
      for (const Var* var : slots[slot]) Expect(var, layout, node.type());
    }
  };
  // A node that could not be inferred has stated nothing yet.
  if (!node.inferred && node.info->is_internal()) return;
  verify(node.schema().inputs, node.inputs);
  verify(node.schema().outputs, node.outputs);
  for (const Carry& carry : node.carries) Expect(carry.initial, ElementOrder::kRowMajor, "a block");
}

}  // namespace

void VerifyLayouts(Graph& graph) {
  const auto is_relaid = [](const Var& var) { return var.layout != ElementOrder::kRowMajor; };
  if (std::none_of(graph.vars.begin(), graph.vars.end(), is_relaid)) return;
  ForEachNode(graph.main, Verify);
  ForEachBlock(graph.main, [](const Block& block) {
    for (const Var* result : block.results) Expect(result, ElementOrder::kRowMajor, "a result");
  });
}

}  // namespace oar::optimizer
