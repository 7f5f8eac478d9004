#include "framework/executor/block_runner.h"

#include "framework/core/attr_binder.h"
#include "framework/graph/shape_inference.h"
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

void BlockRunner::Step::Infer() {
  CheckInputsAreSet(*node, *workspace);
  CallInferShape(*node, op.get(), workspace->table());
  for (size_t slot = 0; slot < node->outputs.size(); ++slot) {
    for (const Var* var : node->outputs[slot]) {
      if (var->is_array) continue;
      ++(*workspace)[var].version;
      CheckOutput((*workspace)[var], node->schema().outputs[slot].sized_by_kernel);
    }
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
  bool writes = false;
  bool has_elements = false;
  node->ForEachWrite([&](const Var* var) {
    writes = true;
    has_elements = has_elements || (*workspace)[var].numel != 0;
  });
  return has_elements || !writes || !is_pure;
}

// All that an early or a late step does.
void BlockRunner::Step::InferAndCompute() {
  if (body) body->carried_.Start();
  Infer();
  if (view != nullptr) {
    (*workspace)[view].data = (*workspace)[viewed].data;
    return;
  }
  for (const auto& slot : node->outputs) {
    for (const Var* var : slot) {
      RunValue& value = (*workspace)[var];
      if (value.buffer == nullptr) continue;
      value.data = value.buffer->Reserve(std::max<int64_t>(value.numel, 0) * SizeOf(value.dtype));
    }
  }
  if (!HasWork()) return;
  kernel->functions.compute(kernel_state.get(), op.get(), workspace->device(node->place));
  for (const auto& slot : node->outputs) {
    for (const Var* var : slot) {
      if (var->is_array) continue;
      if (!is_pure) CheckOutput((*workspace)[var], false);
      workspace->AddWritten(In(&(*workspace)[var]).bytes());
    }
  }
}

KernelCall BlockRunner::Step::AsCall(int index) {
  Device* device = &workspace->device(node->place);
  if (timing == Timing::kLate) {
    const auto run = [](void* step, const void*, Device&) {
      static_cast<Step*>(step)->InferAndCompute();
    };
    return {run, this, nullptr, device, index, false};
  }
  bool is_steady = is_pure && node->place == PlaceKind::kCuda;
  node->ForEachRead([&is_steady](const Var* var, Access access) {
    // The host's values may differ from run to run, except those that the plan itself rests on.
    const bool is_read = access == Access::kElements || access == Access::kOnHost;
    if (is_read && var->place == PlaceKind::kCpu && !var->is_constant) is_steady = false;
  });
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
      carried_(owner, workspace),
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
    BindSlots(node, step.op.get(), workspace.table());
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

void BlockRunner::Run() {
  uint64_t versions = 1;
  for (const Var* var : schedule_.captures) versions += workspace_[var].version;
  if (versions != planned_for_) {
    planned_for_ = 0;
    Plan();
    planned_for_ = versions;
  }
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
    throw InContext(error, *steps_[current->step].node, workspace_.table());
  }
  carried_.Advance();
}

void BlockRunner::Plan() {
  if (cuda_graphs_) cuda_graphs_->Forget();
  calls_.clear();
  for (int i = 0; i < std::ssize(steps_); ++i) {
    Step& step = steps_[i];
    try {
      if (step.timing == Timing::kEarly) step.InferAndCompute();
      if (step.timing == Timing::kPlanned) step.Infer();
    } catch (const Error& error) {
      throw InContext(error, *step.node, workspace_.table());
    }
    if (step.timing == Timing::kLate || (step.timing == Timing::kPlanned && step.HasWork())) {
      calls_.push_back(step.AsCall(i));
    }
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
      layout_.Reset();  // The room kept for earlier shapes may be all that is in the way.
      reserve();
    }
  } catch (const Error& error) {
    layout_.Reset();
    const Error blamed(error.code(),
                       StrCat(error.what(), "; the largest tensor is ", ValueText(value(largest))));
    throw InContext(blamed, *steps_[schedule_.lifetimes[largest].first].node, workspace_.table());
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
