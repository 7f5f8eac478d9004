#include "framework/graph/variable_versions.h"

#include "framework/core/proto_conversion.h"

namespace oar {
namespace {

constexpr int64_t kRankZeroSince = 2'005'000;

bool IsArray(const proto::VarDesc& desc) {
  return desc.type().type() == proto::VarType::LOD_TENSOR_ARRAY;
}

}  // namespace

VariableVersions::VariableVersions(const proto::ProgramDesc& program, Graph& graph,
                                   bool any_feed_dims)
    : graph_(graph),
      has_rank_zero_(program.version().version() >= kRankZeroSince),
      any_feed_dims_(any_feed_dims) {
  Enter(program.blocks(0), graph.main);
  // Whichever block declares a persistable variable, all of them share it.
  auto& names = frames_[0].names;
  for (const auto& block : program.blocks()) {
    for (const auto& var : block.vars()) {
      if (!var.persistable()) continue;
      const Binding binding{var.name(), &var, &graph.main};
      Binding& known = names.try_emplace(var.name(), binding).first->second;
      if (!known.desc->persistable()) known = binding;
    }
  }
}

void VariableVersions::Enter(const proto::BlockDesc& desc, Block& block) {
  Frame& frame = frames_.emplace_back(Frame{&block});
  frame.names.reserve(desc.vars_size());
  for (const auto& var : desc.vars()) {
    if (!var.persistable()) frame.names.try_emplace(var.name(), Binding{var.name(), &var, &block});
  }
}

VariableVersions::Binding* VariableVersions::Find(std::string_view name) {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); ++frame) {
    const auto found = frame->names.find(name);
    if (found != frame->names.end()) return &found->second;
  }
  return nullptr;
}

VariableVersions::Binding& VariableVersions::FindOrAdd(std::string_view name) {
  if (Binding* binding = Find(name)) return *binding;
  return frames_.back().names.emplace(name, Binding{name, nullptr, &block()}).first->second;
}

Var* VariableVersions::NewVersion(const Binding& binding) {
  Var* var = graph_.NewVar(std::string(binding.name));
  if (binding.desc == nullptr) return var;
  const VariableInfo declared = DeclarationOf(*binding.desc);
  var->declared_dtype = declared.dtype;
  var->declared_rank = declared.dims.rank();
  var->rank_zero_is_one = declared.dims == Dims{1} && !has_rank_zero_;
  var->is_persistable = binding.desc->persistable();
  var->is_array = IsArray(*binding.desc);
  return var;
}

Var* VariableVersions::Current(Binding& binding) {
  if (binding.current != nullptr || binding.desc == nullptr) return binding.current;
  if (IsArray(*binding.desc)) {
    binding.current = binding.block->arrays.emplace_back(NewVersion(binding));
  } else if (binding.desc->persistable()) {
    const VariableInfo declared = DeclarationOf(*binding.desc);
    binding.current = NewVersion(binding);
    binding.current->Declare(declared.dtype, declared.dims);
    binding.persistable = static_cast<int>(graph_.persistables.size());
    graph_.persistables.push_back({std::string(binding.name), binding.current});
  }
  return binding.current;
}

void VariableVersions::CheckNotLost(const Binding& binding) {
  if (binding.lost_in == nullptr) return;
  Fail(ErrorCode::kUnsupported, "the variable '", binding.name, "' is the output ",
       binding.lost_slot, " of block ", binding.lost_in->block, ", op ", binding.lost_in->index,
       " (", binding.lost_in->type, "), which is not implemented");
}

Var* VariableVersions::Read(std::string_view name) {
  Binding* binding = Find(name);
  OAR_ENFORCE(binding != nullptr, "nothing declares or writes the variable '", name, "'");
  binding->unread = false;
  CheckNotLost(*binding);
  if (Var* var = Current(*binding)) return var;
  const bool can_be_fed = !has_feed_ops_ && binding->block == &graph_.main &&
                          binding->desc != nullptr &&
                          DeclarationOf(*binding->desc).dtype != DataType::kUndefined;
  OAR_ENFORCE(can_be_fed, "the variable '", name, "' is read before anything writes it");
  return AddInput(*binding);
}

Var* VariableVersions::Write(std::string_view name, bool intermediate) {
  Binding& binding = FindOrAdd(name);
  binding.lost_in = nullptr;
  if (Var* var = Current(binding); var != nullptr && var->is_array) return var;
  binding.current = NewVersion(binding);
  binding.unread = !intermediate;
  if (binding.block == &graph_.main) written_.emplace_back(&binding, binding.current);
  return binding.current;
}

Var* VariableVersions::WriteLocal(std::string_view name) {
  frames_.back().names.try_emplace(name, Binding{name, nullptr, &block()});
  return Write(name, false);
}

void VariableVersions::AddFeed(std::string_view name) {
  has_feed_ops_ = true;
  if (Binding& binding = FindOrAdd(name); binding.current == nullptr) AddInput(binding);
}

Var* VariableVersions::AddInput(Binding& binding) {
  VariableInfo info = binding.desc != nullptr ? DeclarationOf(*binding.desc) : VariableInfo();
  OAR_ENFORCE(info.dtype != DataType::kUndefined, "the input '", binding.name,
              "' must be declared with a dtype that a tensor can hold, and at most ",
              Dims::kMaxRank, " dims");
  Var* var = binding.current = NewVersion(binding);
  OAR_ENFORCE(!var->is_array, "the input '", binding.name,
              "' is a tensor array, which cannot be fed");
  info.dims_bind = info.dims_bind && !any_feed_dims_;
  var->Declare(info.dtype, info.dims_bind ? info.dims : Dims::Filled(info.dims.rank(), kUnknown),
               info.lod_level);
  graph_.inputs.push_back({info, var});
  return var;
}

std::vector<std::string> VariableVersions::Computed() const {
  std::vector<std::string> names;
  for (const auto& [name, binding] : frames_[0].names) {
    if (binding.current != nullptr) names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace oar
