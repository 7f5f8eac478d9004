#include "operators/optimizer/channels_last/nhwc_values.h"

namespace oar::optimizer {

Var* NhwcValues::Find(const Var* var) const {
  const auto found = forms_.find(var);
  return found != forms_.end() ? found->second : nullptr;
}

bool NhwcValues::CanRead(const Var* var, int rank) const {
  return var->dims.rank() == rank && (Find(var) != nullptr || IsFloat32(var));
}

Var* NhwcValues::Read(Var* var, const Node& reader) {
  if (Var* form = Find(var)) return form;
  Var* form = NewForm(var);
  if (form != var) AppendAsGiven("oar.to_nhwc", {{"X", {var}}}, {{"Out", {form}}}, {}, {&reader});
  return form;
}

Graph::NamedSlots NhwcValues::InputsOf(const Node& node) {
  return InputsWith(node, Read(node.Input("X"), node));
}

void NhwcValues::Append(std::string_view type, const Graph::NamedSlots& inputs,
                        std::string_view slot, const std::vector<Var*>& results, Attributes attrs,
                        const Nodes& replaced) {
  std::vector<Var*> forms;
  for (Var* result : results) forms.emplace_back(NewForm(result))->op_index = result->op_index;
  AppendAsGiven(type, inputs, {{slot, forms}}, std::move(attrs), replaced);
  const Node& made = *block_.nodes.back();
  for (size_t i = 0; i < forms.size(); ++i) {
    if (forms[i] == results[i]) continue;
    AppendAsGiven("oar.to_nchw", {{"X", {forms[i]}}}, {{"Out", {results[i]}}}, {}, {&made});
  }
}

void NhwcValues::AppendAsGiven(std::string_view type, const Graph::NamedSlots& inputs,
                               const Graph::NamedSlots& outputs, Attributes attrs,
                               const Nodes& replaced) {
  block_.nodes.push_back(
      graph_.NewNode(type, inputs, outputs, std::move(attrs), replaced[0]->origin));
  block_.nodes.back()->StandFor(replaced);
}

Var* NhwcValues::NewForm(Var* var) {
  const int rank = var->dims.rank() == 3 ? 3 : 4;
  if (var->dims.rank() == rank && HasOneOrder(var)) return forms_[var] = var;
  Var* form = graph_.NewVar(var->label);
  form->layout = ElementOrder::kChannelsLast;
  form->declared_dtype = DataType::kFloat32;
  form->declared_rank = rank;
  if (var->relaid == nullptr) var->relaid = form;
  return forms_[var] = form;
}

}  // namespace oar::optimizer
