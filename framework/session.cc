#include "oar/session.h"

#include <cmath>

#include "framework/catch_bad_alloc.h"
#include "framework/core/bools.h"
#include "framework/core/suggest.h"
#include "framework/executor/batch_splitter.h"
#include "framework/executor/scope_binding.h"
#include "framework/graph/error_context.h"
#include "platform/allocator.h"
#include "platform/cpu_info.h"
#include "platform/os.h"

namespace oar {
namespace {

void CheckFeed(const VariableInfo& input, const Tensor& feed) {
  const Dims& dims = feed.dims();
  OAR_ENFORCE(feed.dtype() == input.dtype, "the feed '", input.name, "' must be ", input.dtype,
              ", but is ", feed.dtype());
  OAR_ENFORCE(dims.rank() == input.dims.rank(), "the feed '", input.name, "' must have rank ",
              input.dims.rank(), ", as in ", input.dims, ", but its shape is ", dims);
  OAR_ENFORCE(!input.dims_bind || dims.Matches(input.dims), "the feed '", input.name,
              "' must have the shape ", input.dims, ", but has ", dims);
  OAR_ENFORCE(feed.lod().levels() >= input.lod_level, "the feed '", input.name,
              "' must have a LoD of ", input.lod_level, " level(s), but has ",
              feed.lod().empty() ? "none" : ToString(feed.lod()));
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.raw()); };
  return (start(a) < start(b) + b.bytes() && start(b) < start(a) + a.bytes()) ||
         (!a.lod().empty() && &a.lod() == &b.lod());
}

// The weights count against each session's limit, though the sessions hold them only once.
size_t HostMemoryLimit(const CompiledModel& model, double share) {
  OAR_ENFORCE(share > 0 && share <= 1,
              "a session's share of memory must be above 0 and at most 1, but is ", share);
  const size_t whole = model.max_memory > 0 ? model.max_memory : os::UsableMemory();
  if (share == 1 || whole <= model.host_bytes) return whole;
  const double part = std::ceil(static_cast<double>(whole - model.host_bytes) * share);
  return model.host_bytes + static_cast<size_t>(part);
}

}  // namespace

// All that runs make grow, so that dropping it gives the memory back.
struct WorkingMemory {
  WorkingMemory(const CompiledModel& model, const SessionOptions& options,
                std::shared_ptr<ScopeContents> contents, Interruption& interruption)
      : workspace(model, options.threads, HostMemoryLimit(model, options.memory_share),
                  interruption),
        runner(model, nullptr, workspace),
        splitter(model, workspace, runner),
        scope(model, std::move(contents), workspace) {
    for (size_t i = 0; i < model.outputs.size(); ++i) {
      output_copies.push_back(workspace.NewBuffer(PlaceKind::kCpu));
    }
  }

  // Notes the run that has just ended.
  void Weigh() {
    largest_run = std::max(largest_run, workspace.written());
    small_runs = workspace.written() < largest_run / 4 ? small_runs + 1 : 0;
  }
  bool IsOversized() const { return small_runs >= 200 && largest_run >= 1 << 20; }

  Workspace workspace;
  BlockRunner runner;
  BatchSplitter splitter;
  ScopeBinding scope;
  std::vector<Buffer> output_copies;
  size_t largest_run = 0;
  int64_t small_runs = 0;  // In a row.
};

class Session::Impl {
 public:
  Impl(const Model& model, const SessionOptions& options)
      : handle_(model),
        model_(model.compiled_.get()),
        options_(options),
        feeds_(model_->inputs.size()),
        feed_copies_(feeds_.size()),
        outputs_(model_->outputs.size()) {
    for (size_t i = 0; i < feeds_.size(); ++i) input_index_.emplace(model_->inputs[i].name, i);
    Prepare();
  }

  const std::vector<Tensor>& Run(std::span<const NamedTensor> feeds, const RunOptions& options) {
    has_outputs_ = false;
    interruption_.Begin(options.timeout, options.should_stop);
    MatchFeeds(feeds);
    if (memory_ && memory_->IsOversized()) DropMemory();
    Prepare();
    const KernelFloatMode mode;
    memory_->workspace.BeginRun(options, mode);
    BindFeeds();
    const std::lock_guard lock(memory_->scope);
    memory_->scope.Load();
    RunToTheEnd();
    CollectOutputs();
    memory_->scope.Commit();
    has_outputs_ = true;
    return outputs_;
  }

  void ReleaseMemory() {
    DropMemory();
    std::fill(feed_copies_.begin(), feed_copies_.end(), Tensor());
  }

  const Tensor& Output(std::string_view name) const {
    const std::vector<std::string>& names = model_->graph.outputs;
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) {
      Fail(ErrorCode::kNotFound, "the model has no result '", name,
           "'; its results: ", ListNames(names));
    }
    OAR_ENFORCE(has_outputs_, "there are no results until a run succeeds");
    return outputs_[found - names.begin()];
  }

  Tensor KeepOutput(std::string_view name) const {
    const Tensor& output = Output(name);
    // A small one could keep a large buffer from being used again.
    constexpr size_t kLeastBytes = 1 << 20;
    std::shared_ptr<const void> owner = memory_->splitter.Hold(&output - outputs_.data());
    if (!owner || output.bytes() < kLeastBytes) return output.Clone();
    return Tensor::Borrow(output.raw(), output.dtype(), output.dims(), std::move(owner))
        .WithLoD(output.lod());
  }

  const Model& model() const { return handle_; }
  void Cancel() { interruption_.Cancel(); }
  const BatchSplitter& splitter() { return Prepare().splitter; }

 private:
  WorkingMemory& Prepare() {
    if (!memory_) memory_.emplace(*model_, options_, options_.scope.contents_, interruption_);
    return *memory_;
  }

  void DropMemory() {
    has_outputs_ = false;
    std::fill(outputs_.begin(), outputs_.end(), Tensor());
    memory_.reset();
    os::TrimHeap();
  }

  void MatchFeeds(std::span<const NamedTensor> feeds) {
    std::fill(feeds_.begin(), feeds_.end(), nullptr);
    for (const auto& [name, tensor] : feeds) {
      const auto found = input_index_.find(name);
      if (found == input_index_.end()) {
        std::vector<std::string> names;
        for (const VariableInfo& input : model_->inputs) names.push_back(input.name);
        Fail(ErrorCode::kNotFound, "the program has no input '", name,
             "'; its inputs: ", ListNames(names), Suggest(name, names));
      }
      const size_t index = found->second;
      OAR_ENFORCE(feeds_[index] == nullptr, "the feed '", name, "' is given twice");
      // The last run's results are about to be overwritten.
      const bool is_result = std::ranges::any_of(
          outputs_, [&feed = tensor](const Tensor& output) { return Overlap(feed, output); });
      const bool needs_copy = is_result || HasUnnormalizedBools(tensor);
      feeds_[index] = needs_copy ? &(feed_copies_[index] = tensor.Clone()) : &tensor;
    }
  }

  void BindFeeds() {
    for (size_t i = 0; i < feeds_.size(); ++i) {
      const VariableInfo& input = model_->inputs[i];
      if (!input.needed) continue;
      if (feeds_[i] == nullptr) {
        Fail(ErrorCode::kNotFound, "the feed '", input.name, "' (", input.dtype, ' ', input.dims,
             ") is missing");
      }
      CheckFeed(input, *feeds_[i]);
      RunValue& value = memory_->workspace[model_->graph.inputs[i].var];
      Workspace::SetShape(value, input.dtype, feeds_[i]->dims(), feeds_[i]->lod());
      value.data = const_cast<void*>(feeds_[i]->raw());
    }
  }

  // Also after an error, no queued work and no fault of a kernel may be left for the next run.
  void RunToTheEnd() {
    Device& device = memory_->workspace.device(model_->graph.place.kind);
    try {
      memory_->splitter.Run();
    } catch (...) {
      memory_->Weigh();
      device.Synchronize();
      RethrowWithFeeds();
    }
    memory_->Weigh();
    device.Synchronize();
    interruption_.Check();
  }

  // A shape that an op refuses mostly goes back to that of a feed.
  [[noreturn]] void RethrowWithFeeds() {
    constexpr size_t kShown = 8;
    try {
      throw;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInvalidArgument) throw;
      std::string text = error.what();
      for (size_t i = 0; i < std::min(feeds_.size(), kShown); ++i) {
        if (!model_->inputs[i].needed) continue;
        text += "\n  feed: " + ValueText(memory_->workspace[model_->graph.inputs[i].var]);
      }
      throw Error(error.code(), text);
    }
  }

  // A result is lent where it lies, unless that memory is a GPU's, the caller's or the scope's.
  void CollectOutputs() {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Var* var = model_->graph.main.results[i];
      const In result(&memory_->workspace[var]);
      if (!result.is_set()) {
        Fail(ErrorCode::kNotFound, "cannot fetch '", var->name, "': no op that writes it has run");
      }
      const void* data = memory_->splitter.result(i);
      const auto is_it = [data](const Tensor* feed) {
        return feed != nullptr && feed->raw() == data;
      };
      if (var->place != PlaceKind::kCpu || memory_->scope.Holds(data) ||
          std::any_of(feeds_.begin(), feeds_.end(), is_it)) {
        void* copy = memory_->output_copies[i].Reserve(result.bytes());
        memory_->workspace.CopyBytes(copy, PlaceKind::kCpu, data, var->place, result.bytes());
        data = copy;
      }
      outputs_[i] =
          Tensor::Borrow(result.numel() > 0 ? data : nullptr, result.dtype(), result.dims());
      outputs_[i].lod_ = {std::shared_ptr<void>(), &result.lod()};
    }
  }

  Model handle_;
  const CompiledModel* model_;
  SessionOptions options_;
  Interruption interruption_;
  std::optional<WorkingMemory> memory_;
  std::map<std::string_view, size_t> input_index_;
  std::vector<const Tensor*> feeds_;
  std::vector<Tensor> feed_copies_;
  std::vector<Tensor> outputs_;
  bool has_outputs_ = false;
};

int DefaultThreads() { return Cpu().performance_cores; }

Session::Session(const Model& model, const SessionOptions& options)
    : impl_(CatchBadAlloc([&] { return std::make_unique<Impl>(model, options); })) {}

Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

const std::vector<Tensor>& Session::Run(std::span<const NamedTensor> feeds,
                                        const RunOptions& options) {
  return CatchBadAlloc([&]() -> const std::vector<Tensor>& { return impl_->Run(feeds, options); });
}

const Tensor& Session::Output(std::string_view name) const { return impl_->Output(name); }

Tensor Session::KeepOutput(std::string_view name) const {
  return CatchBadAlloc([&] { return impl_->KeepOutput(name); });
}

const Model& Session::model() const { return impl_->model(); }

void Session::Cancel() { impl_->Cancel(); }

void Session::ReleaseMemory() { impl_->ReleaseMemory(); }

std::string Session::DescribePlan() const {
  std::string text;
  impl_->splitter().DescribePlan(text);
  return text;
}

}  // namespace oar
