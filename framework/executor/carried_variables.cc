#include "framework/executor/carried_variables.h"

namespace oar {

CarriedVariables::CarriedVariables(const Node* owner, Workspace& workspace)
    : workspace_(workspace) {
  for (size_t i = 0; owner != nullptr && i < owner->carries.size(); ++i) {
    const Carry& carry = owner->carries[i];
    entries_.push_back({carry.initial, owner->body->results[i], carry.state,
                        workspace.NewBuffer(carry.state->place),
                        workspace.NewBuffer(carry.state->place)});
  }
}

void CarriedVariables::Start() { Take(&Entry::initial); }

void CarriedVariables::Advance() { Take(&Entry::result); }

void CarriedVariables::Take(const Var* Entry::*source) {
  for (Entry& entry : entries_) {
    const Var* var = entry.*source;
    const internal::Value& from = var != nullptr ? workspace_[var] : internal::Value::absent;
    const RunValue& state = workspace_[entry.state];
    const bool has_lod = from.lod != nullptr && !from.lod->empty();
    entry.reshaped = !from.is_set || !state.is_set || state.lod == nullptr || has_lod ||
                     !state.own_lod.empty() || from.dtype != state.dtype ||
                     !(from.dims == state.dims);
    entry.next.is_set = from.is_set;
    if (!from.is_set) continue;
    if (entry.reshaped) {
      Workspace::SetShape(entry.next, from.dtype, from.dims, has_lod ? *from.lod : In().lod());
    }
    const size_t bytes = from.numel * SizeOf(from.dtype);
    workspace_.CopyBytes(entry.idle.Reserve(bytes), entry.state->place, from.data, var->place,
                         bytes);
  }
  for (Entry& entry : entries_) {
    RunValue& state = workspace_[entry.state];
    if (!entry.next.is_set) {
      state.version += std::exchange(state.is_set, false) ? 1 : 0;
      continue;
    }
    if (entry.reshaped)
      Workspace::SetShape(state, entry.next.dtype, entry.next.dims, entry.next.own_lod);
    entry.in_use = std::move(entry.idle);  // Which swaps them.
    state.data = entry.in_use.data();
  }
}

}  // namespace oar
