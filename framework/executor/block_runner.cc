#include "framework/executor/block_runner.h"

#include "framework/core/attr_binder.h"
#include "framework/graph/error_context.h"
#include "framework/graph/op_binding.h"
#include "platform/allocator.h"
#include "platform/log.h"
#include "platform/sanitizer.h"

namespace oar {
namespace {

void CheckInputsAreSet(const Node& node, Workspace& workspace) {
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    for (const Var* var : node.inputs[slot]) {
      if (workspace[var].is_set || node.schema().inputs[slot].may_be_unset) continue;
      Fail(ErrorCode::kNotFound, "the variable '", var->name, "' has no value: ",
           var->is_persistable ? "it is neither stored nor in the scope"
                               : "no op that writes it has run");
    }
  }
}

// Whether the node reads elements from the host's memory that may differ in the next run, and so
// cannot be replayed from a CUDA graph. Elements that decide a shape do not count: if they change,
// the block is planned again, which drops its graphs.
bool ReadsHostValues(Node& node) {
  bool found = false;
  node.ForEachRead([&found](const Var* var, Access access) {
    const bool is_read = access == Access::kElements || access == Access::kOnHost;
    found = found || (is_read && var->place == PlaceKind::kCpu && !var->is_constant);
  });
  return found;
}

// A fault here is the op's, so that no kernel is ever handed an output that is not described.
void CheckOutput(const RunValue& value, bool sized_by_kernel) {
  OAR_ENFORCE(value.dtype != DataType::kUndefined, "InferShape did not describe '", value.name,
              "'");
  if (sized_by_kernel) return;
  OAR_ENFORCE(value.dims.known(), "the shape ", value.dims, " of '", value.name,
              "' has a negative dim");
  if (value.lod == &value.own_lod && !value.own_lod.empty()) value.own_lod.Validate(value.dims[0]);
}

}  // namespace

void BlockRunner::Step::Bind() {
  BindSlots(*node, op.get(), workspace->table());
  for (const auto& slot : node->inputs) {
    for (const Var* var : slot) inputs.push_back(&(*workspace)[var]);
  }
  for (size_t slot = 0; slot < node->outputs.size(); ++slot) {
    for (const Var* var : node->outputs[slot]) {
      if (var->is_array) continue;
      outputs.push_back({&(*workspace)[var], node->schema().outputs[slot].sized_by_kernel});
    }
  }
}

// Infers again, unless nothing that decides the shapes has changed. An early step also computes.
void BlockRunner::Step::Update() {
  Stamp stamp = 0;
  bool is_current = !sized_by_data;
  for (const RunValue* input : inputs) {
    stamp += input->version;
    is_current = is_current && input->is_set;
  }
  if (is_current && stamp == inferred_for) return;
  inferred_for = kStale;
  Infer();
  if (timing == Timing::kEarly) Compute();
  inferred_for = stamp;
}

void BlockRunner::Step::Infer() {
  CheckInputsAreSet(*node, *workspace);
  CallInferShape(*node, op.get(), workspace->table());
  for (auto& [value, sized_by_kernel, seen] : outputs) {
    const Shape now{value->dtype, value->dims, value->lod, !In(value).lod().empty()};
    // A LoD's offsets and an early output's elements decide later shapes too. Comparing them would
    // cost as much as inferring again, so they are taken to have changed.
    if (now != seen || now.has_lod || sized_by_kernel || timing == Timing::kEarly) ++value->version;
    seen = now;
    CheckOutput(*value, sized_by_kernel);
  }
  if (view != nullptr) {
    OAR_ENFORCE(In(&(*workspace)[view]).bytes() == In(&(*workspace)[viewed]).bytes(), "'",
                view->name, "' is a view, but not of the size of '", viewed->name, "'");
    return;
  }
  ChooseKernel();
  if (kernel->functions.prepare != nullptr) {
    kernel->functions.prepare(kernel_state.get(), op.get(), workspace->device(node->place));
  }
}

// The model has chosen already, unless the dtype was unknown to it or has turned out otherwise.
void BlockRunner::Step::ChooseKernel() {
  const DataType dtype = key != nullptr ? (*workspace)[key].dtype : DataType::kUndefined;
  if (kernel != nullptr && dtype == kernel_dtype) return;
  const KernelInfo* wanted = &node->info->Kernel(node->place, dtype);
  if (wanted != kernel) {
    OAR_ENFORCE(kernel == nullptr || kernel->functions.pack == nullptr,
                "its weights were packed for ", kernel_dtype, ", but '", key->name, "' is ", dtype);
    TypeErased state(wanted->functions.lifecycle);
    if (wanted->functions.pack != nullptr) {
      wanted->functions.pack(state.get(), op.get(), workspace->device(node->place));
    }
    kernel_state = std::move(state);
    kernel = wanted;
  }
  kernel_dtype = dtype;
}

bool BlockRunner::Step::HasWork() const {
  const auto has_elements = [](const Output& output) { return output.value->numel != 0; };
  return !is_pure || outputs.empty() || std::any_of(outputs.begin(), outputs.end(), has_elements);
}

void* BlockRunner::Step::MemoryFor(const RunValue& value) const {
  for (const Overwrite& overwrite : overwrites) {
    const RunValue& source = (*workspace)[overwrite.source];
    if (&(*workspace)[overwrite.var] == &value &&
        source.data == (*workspace)[overwrite.state].data && source.numel == value.numel &&
        SizeOf(source.dtype) == SizeOf(value.dtype)) {
      return source.data;
    }
  }
  const size_t bytes = std::max<int64_t>(value.numel, 0) * SizeOf(value.dtype);
  void* const in_place = CarriedVariables::RoomToAppend(appending, op.get(), bytes, *workspace);
  return in_place != nullptr ? in_place : value.buffer->Reserve(bytes);
}

// For a step whose outputs are not in the arena.
void BlockRunner::Step::Compute() {
  if (view != nullptr) {
    (*workspace)[view].data = (*workspace)[viewed].data;
    return;
  }
  for (const Output& output : outputs) output.value->data = MemoryFor(*output.value);
  if (!HasWork()) return;
  kernel->functions.compute(kernel_state.get(), op.get(), workspace->device(node->place));
  for (const Output& output : outputs) {
    if (!is_pure) CheckOutput(*output.value, false);
    workspace->AddWritten(In(output.value).bytes());
  }
}

KernelCall BlockRunner::Step::AsCall(int index) {
  Device* device = &workspace->device(node->place);
  if (timing != Timing::kPlanned) {
    const auto run = [](void* self, const void*, Device&) {
      Step& step = *static_cast<Step*>(self);
      if (step.body) step.body->carried_.Start(step.overwrites);
      if (step.timing == Timing::kLate) step.Update();
      step.Compute();
    };
    return {run, this, nullptr, device, index, false};
  }
  const bool is_steady = is_pure && node->place == PlaceKind::kCuda && !ReadsHostValues(*node);
  if (view == nullptr) {
    return {kernel->functions.compute, kernel_state.get(), op.get(), device, index, is_steady};
  }
  const auto share = [](void* to, const void* from, Device&) {
    static_cast<RunValue*>(to)->data = static_cast<const RunValue*>(from)->data;
  };
  return {share, &(*workspace)[view], &(*workspace)[viewed], device, index, is_steady};
}

BlockRunner::BlockRunner(const CompiledModel& model, const Node* owner, Workspace& workspace)
    : block_(owner != nullptr ? *owner->body : model.graph.main),
      schedule_(model.schedules.at(&block_)),
      workspace_(workspace),
      carried_(owner, schedule_, workspace),
      sizes_(schedule_.planned.size()),
      layout_(schedule_.lifetimes),
      arenas_{workspace.NewBuffer(PlaceKind::kCpu), workspace.NewBuffer(model.graph.place.kind)} {
  steps_.reserve(schedule_.steps.size());
  calls_.reserve(schedule_.steps.size());
  for (const Schedule::Step& scheduled : schedule_.steps) {
    const Node& node = *scheduled.node;
    const Var* key = node.KernelKey();
    Step& step = steps_.emplace_back(
        Step{scheduled, &workspace, node.op, node.IsPure(), key, node.kernel,
             key != nullptr ? key->dtype : DataType::kUndefined, node.kernel_state});
    step.Bind();
    if (node.body) step.body = std::make_unique<BlockRunner>(model, &node, workspace);
    for (const AttrSchema& attr : node.schema().attrs) {
      if (attr.kind == AttrKind::kBlock)
        MemberAt<SubBlock>(step.op.get(), attr.offset).runner_ = step.body.get();
    }
  }
  for (const PlaceKind place : schedule_.buffers) buffers_.push_back(workspace.NewBuffer(place));
  for (const auto& [var, buffer] : schedule_.buffered) workspace[var].buffer = &buffers_[buffer];
  if (owner == nullptr && model.graph.place.kind == PlaceKind::kCuda) {
    cuda_graphs_ = std::make_unique<CudaGraphRunner>(
        static_cast<CudaDevice&>(workspace.device(PlaceKind::kCuda)));
  }
}

BlockRunner::~BlockRunner() = default;

void BlockRunner::Prepare() {
  Stamp stamp = 0;
  for (const Var* var : schedule_.captures) stamp += workspace_[var].version;
  if (stamp != planned_for_) {
    planned_for_ = kStale;
    Plan();
    planned_for_ = stamp;
  }
}

void BlockRunner::Run() {
  Prepare();
  for (const Var* array : block_.arrays) workspace_[array].array->Clear();
  workspace_.AddWritten(planned_bytes_);

  Interruption& interruption = workspace_.interruption();
  interruption.Check();
  const KernelCall* current = calls_.data();
  try {
    if (workspace_.is_watched()) {
      for (; current != calls_.data() + calls_.size(); ++current) RunWatched(*current);
    } else if (cuda_graphs_) {
      cuda_graphs_->Run(calls_, current, interruption);
    } else {
      for (const KernelCall* end = current + calls_.size(); current != end; ++current) {
        interruption.Check();
        (*current)();
      }
    }
  } catch (const Error& error) {
    Blame(steps_[current->step], error);
  }
  carried_.Advance();
}

void BlockRunner::Blame(Step& step, const Error& error) {
  step.inferred_for = kStale;
  // To find which op of a fused step is at fault, InContext infers those ops one by one. That
  // overwrites shapes which other steps have set, so they all have to be inferred again.
  if (!step.node->stands_for.empty()) {
    planned_for_ = kStale;
    for (Step& other : steps_) other.inferred_for = kStale;
  }
  throw InContext(error, *step.node, workspace_.table());
}

void BlockRunner::Infer() {
  for (Step& step : steps_) {
    try {
      if (step.timing != Timing::kLate) step.Update();
    } catch (const Error& error) {
      Blame(step, error);
    }
  }
}

BlockRunner::InferredStep BlockRunner::StepAt(int index) const {
  const Step& step = steps_[index];
  return {*step.node, step.timing, step.op.get(), workspace_};
}

const void* BlockRunner::InferredStep::FindTrait(const void* tag) const {
  for (const auto& [declared, offset] : node.schema().traits) {
    if (declared == tag) return static_cast<const std::byte*>(op) + offset;
  }
  return nullptr;
}

double BlockRunner::InferredBytes() const {
  double bytes = 0;
  for (const Var* var : schedule_.planned) {
    bytes += static_cast<double>(In(&workspace_[var]).bytes());
  }
  return bytes;
}

bool BlockRunner::IsInArena(const Var* var) const {
  return std::ranges::find(schedule_.planned, var) != schedule_.planned.end();
}

void BlockRunner::SwapArena(BlockRunner& other) {
  constexpr auto kHost = static_cast<int>(PlaceKind::kCpu);
  std::swap(arenas_[kHost], other.arenas_[kHost]);
  planned_for_ = other.planned_for_ = kStale;
}

void BlockRunner::Plan() {
  if (cuda_graphs_) cuda_graphs_->Forget();
  Infer();
  calls_.clear();
  for (int i = 0; i < std::ssize(steps_); ++i) {
    Step& step = steps_[i];
    if (step.timing == Timing::kEarly || (step.timing == Timing::kPlanned && !step.HasWork()))
      continue;
    calls_.push_back(step.AsCall(i));
  }
  LayOutArena();
}

void BlockRunner::LayOutArena() {
  size_t largest = 0;
  planned_bytes_ = 0;
  const auto value = [this](size_t i) -> RunValue& { return workspace_[schedule_.planned[i]]; };
  for (size_t i = 0; i < sizes_.size(); ++i) {
    sizes_[i] = {static_cast<size_t>(value(i).numel), SizeOf(value(i).dtype)};
    planned_bytes_ += In(&value(i)).bytes();
    if (In(&value(i)).bytes() > In(&value(largest)).bytes()) largest = i;
  }
  const auto reserve = [this] {
    layout_.Fit(sizes_);
    for (const PlaceKind place : {PlaceKind::kCpu, PlaceKind::kCuda}) {
      arenas_[static_cast<int>(place)].Reserve(layout_.bytes(place));
    }
  };
  try {
    try {
      reserve();
    } catch (const Error&) {
      layout_.Reset();  // The space kept for earlier shapes may be all that is in the way.
      reserve();
    }
  } catch (const Error& error) {
    layout_.Reset();
    const Error blamed(error.code(),
                       StrCat(error.what(), "; the largest tensor is ", ValueText(value(largest))));
    Blame(steps_[schedule_.lifetimes[largest].first], blamed);
  }
  const Buffer& host = arenas_[static_cast<int>(PlaceKind::kCpu)];
  ForbidAccess(host.data(), host.capacity());
  for (size_t i = 0; i < sizes_.size(); ++i) {
    value(i).data =
        arenas_[static_cast<int>(schedule_.planned[i]->place)].data() + layout_.offset(i);
    if (schedule_.planned[i]->place == PlaceKind::kCpu) {
      AllowAccess(value(i).data, In(&value(i)).bytes());
    }
  }
}

void SubBlock::Run() const { runner_->Run(); }

}  // namespace oar
