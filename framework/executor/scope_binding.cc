#include "framework/executor/scope_binding.h"

namespace oar {

ScopeBinding::ScopeBinding(const CompiledModel& model, std::shared_ptr<ScopeContents> scope,
                           Workspace& workspace)
    : scope_(std::move(scope)), workspace_(workspace) {
  for (const auto& [name, initial, result] : model.graph.persistables) {
    ScopeContents::Variable& variable = (*scope_)[name];
    entries_.push_back(
        {initial, result < 0 ? nullptr : model.graph.main.results[result], &variable});
    const std::lock_guard lock(variable.mutex);
    const auto stored = model.stored.find(name);
    if (variable.dtype == DataType::kUndefined && stored != model.stored.end())
      variable.Assign(stored->second);
  }
  std::sort(entries_.begin(), entries_.end(),
            [](const Entry& a, const Entry& b) { return a.initial->name < b.initial->name; });
}

void ScopeBinding::lock() {
  for (Entry& entry : entries_) entry.variable->mutex.lock();
}

void ScopeBinding::unlock() {
  for (Entry& entry : entries_) entry.variable->mutex.unlock();
}

void ScopeBinding::Load() {
  for (const Entry& entry : entries_) {
    const ScopeContents::Variable& variable = *entry.variable;
    RunValue& value = workspace_[entry.initial];
    if (variable.dtype == DataType::kUndefined) {
      value.is_set = false;  // It keeps its declared dtype and dims, for an op that sets it up.
      continue;
    }
    Workspace::SetShape(value, variable.dtype, variable.dims, variable.lod);
    value.data = variable.buffer.data();
  }
}

void ScopeBinding::Commit() {
  for (Entry& entry : entries_) {
    if (entry.result == nullptr || !workspace_[entry.result].is_set) continue;
    const In result(&workspace_[entry.result]);
    entry.next_lod = result.lod();
    workspace_.CopyBytes(entry.next.Reserve(result.bytes()), PlaceKind::kCpu, result.raw(),
                         entry.result->place, result.bytes());
  }
  for (Entry& entry : entries_) {
    if (entry.result == nullptr || !workspace_[entry.result].is_set) continue;
    ScopeContents::Variable& variable = *entry.variable;
    variable.dtype = workspace_[entry.result].dtype;
    variable.dims = workspace_[entry.result].dims;
    std::swap(variable.lod, entry.next_lod);
    std::swap(variable.buffer, entry.next);
  }
}

bool ScopeBinding::Holds(const void* data) const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [data](const Entry& entry) { return entry.variable->buffer.data() == data; });
}

}  // namespace oar
