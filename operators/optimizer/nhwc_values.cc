#include "operators/optimizer/nhwc_values.h"

namespace oar::optimizer {

Var* NhwcValues::Find(const Var* var) const {
  const auto found = nhwc_.find(var);
  return found != nhwc_.end() ? found->second : nullptr;
}

bool NhwcValues::CanRead(const Var* var) const {
  return Find(var) != nullptr ||
         (!var->guessed && var->dtype == DataType::kFloat32 && var->dims.rank() == 4);
}

Var* NhwcValues::Read(Var* var, const Origin& origin) {
  if (Var* twin = Find(var)) return twin;
  Var* twin = NewTwin(var);
  if (twin != var) AppendReorder("oar.to_nhwc", var, twin, origin);
  return twin;
}

void NhwcValues::Append(std::string_view type, const Graph::NamedSlots& inputs,
                        std::string_view slot, const std::vector<Var*>& results, Attributes attrs,
                        const Origin& origin) {
  std::vector<Var*> twins;
  for (Var* result : results) twins.emplace_back(NewTwin(result))->op_index = result->op_index;
  block_.nodes.push_back(graph_.NewNode(type, inputs, {{slot, twins}}, std::move(attrs), origin));
  for (size_t i = 0; i < twins.size(); ++i) {
    if (twins[i] != results[i]) AppendReorder("oar.to_nchw", twins[i], results[i], origin);
  }
}

Var* NhwcValues::NewTwin(Var* var) {
  const Dims& dims = var->dims;
  if (dims.rank() == 4 && (dims[1] == 1 || (dims[2] == 1 && dims[3] == 1))) {
    return nhwc_[var] = var;
  }
  Var* twin = graph_.NewVar(StrCat(var->name, "@nhwc"));
  twin->declared_dtype = DataType::kFloat32;
  twin->declared_rank = 4;
  return nhwc_[var] = twin;
}

void NhwcValues::AppendReorder(std::string_view type, Var* from, Var* to, const Origin& origin) {
  block_.nodes.push_back(graph_.NewNode(type, {{"X", {from}}}, {{"Out", {to}}}, {}, origin));
}

}  // namespace oar::optimizer
