#include "bindings/paddle/predictor.h"

#include "bindings/paddle/fit_feeds.h"
#include "framework/core/suggest.h"

namespace oar::paddle {

// One run: enough to make it again, and what it gave.
struct RunRecord {
  std::vector<NamedTensor> feeds;
  Tensors state_before;
  bool failed = true;
  std::mutex mutex;  // For `values`, once the run has ended.
  Tensors values;    // The results, the state afterwards, and the inner variables that were read.
};

namespace {

using Role = Variable::Role;

// After smaller feeds than this, TryShrinkMemory does nothing: some clients call it in every run.
constexpr size_t kLargeFeeds = 16 << 20;

// As many as the CPUs can keep busy, and two at least, so that one long run does not hold up all.
size_t MostSessions(Place place, int threads) {
  return std::max(2, place.kind == PlaceKind::kCpu ? DefaultThreads() / threads : 0);
}

Tensors CopyOf(const Scope& scope) {
  Tensors tensors;
  for (const std::string& name : scope.names()) tensors[name] = scope.Get(name);
  return tensors;
}

Tensor ValueIn(const Tensors& tensors, std::string_view name) {
  const auto found = tensors.find(name);
  return found == tensors.end() ? Tensor() : found->second;
}

bool IsSet(const Tensor& tensor) { return tensor.dtype() != DataType::kUndefined; }

bool HaveSameBits(const Tensor& a, const Tensor& b) {
  return a.dims() == b.dims() && a.bytes() == b.bytes() &&
         (a.bytes() == 0 || std::memcmp(a.raw(), b.raw(), a.bytes()) == 0);
}

void CopyIntoShared(const std::string& name, const Tensor& result, const Tensor& shared) {
  OAR_ENFORCE(result.dtype() == shared.dtype() && result.numel() <= shared.numel(), "the result '",
              name, "' is ", result.dtype(), ' ', result.dims(), ", but shares memory for ",
              shared.dtype(), ' ', shared.dims());
  if (result.bytes() > 0)
    std::memcpy(const_cast<void*>(shared.raw()), result.raw(), result.bytes());
}

// A hook that ran its own predictor would wait for the run that called it.
class NoReentry {
 public:
  explicit NoReentry(const Predictor* predictor) : outer_(running) {
    OAR_ENFORCE(running != predictor, "a hook cannot run its own predictor");
    running = predictor;
  }
  NoReentry(const NoReentry&) = delete;
  ~NoReentry() { running = outer_; }

 private:
  static inline thread_local const Predictor* running = nullptr;
  const Predictor* outer_;
};

}  // namespace

Predictor::Predictor(const Config& config)
    : Predictor(std::make_shared<ModelSource>(config),
                std::clamp(config.threads, 1, DefaultThreads())) {}

Predictor::Predictor(std::shared_ptr<ModelSource> source, int threads)
    : source_(std::move(source)),
      threads_(threads),
      sessions_(source_->model(), {.threads = threads, .scope = scope_},
                MostSessions(source_->place(), threads)),
      first_state_(CopyOf(scope_)),
      state_(first_state_) {}

std::shared_ptr<Predictor> Predictor::Clone() const {
  return std::shared_ptr<Predictor>(new Predictor(source_, threads_));
}

Variable Predictor::Find(const std::string& name, bool as_input) {
  const VariableInfo* input = FindVariable(model().inputs(), name);
  const VariableInfo* result = FindVariable(model().outputs(), name);
  if (result != nullptr && !as_input) return {name, result->dtype, Role::kResult};
  if (input != nullptr) return {name, input->dtype, Role::kInput};
  if (first_state_.contains(name)) return {name, first_state_.at(name).dtype(), Role::kState};
  if (result != nullptr) return {name, result->dtype, Role::kResult};

  std::vector<std::string> names;
  for (const ProgramDescription::Variable& each : source_->program().blocks[0].variables) {
    if (SizeOf(each.dtype) == 0) continue;
    if (each.name == name)
      return {name, each.dtype, each.persistable ? Role::kWeight : Role::kInner};
    names.push_back(each.name);
  }
  Fail(ErrorCode::kNotFound, "the program has no ", as_input ? "input '" : "result '", name,
       "', nor another variable of that name", Suggest(name, names));
}

void Predictor::Set(const Caller& caller, const Variable& variable, unsigned parts,
                    const std::function<void(Feed&)>& change) {
  if (!variable.IsComputed()) return callers_.Set(caller, variable.name, parts, change);
  Feed target;
  change(target);
  OAR_ENFORCE(variable.role == Role::kResult && target.memory == Feed::Memory::kShared &&
                  FindVariable(model().inputs(), variable.name) == nullptr &&
                  !first_state_.contains(variable.name),
              "'", variable.name, "' is a result, and cannot be set");
  callers_.Set(caller, variable.name, parts, [&target](Feed& feed) { feed = target; });
}

void Predictor::Reshape(const Caller& caller, const Variable& variable,
                        const std::function<Dims()>& shape) {
  if (!variable.IsComputed()) {
    return Set(caller, variable, Feed::kShape, [&shape](Feed& feed) { feed.dims = shape(); });
  }
  // As in Paddle, this lasts until the next run.
  const std::shared_ptr<RunRecord> record = callers_.LastRun(caller, variable.name, false);
  if (!record) return;
  const std::lock_guard lock(record->mutex);
  const auto found = record->values.find(variable.name);
  if (found != record->values.end() && shape().numel() <= found->second.numel()) {
    found->second = FirstElements(found->second, shape(), variable.name);
  }
}

void Predictor::Run(const Caller& caller, const RunCallbacks& callbacks) {
  const NoReentry guard(this);
  const auto record = std::make_shared<RunRecord>();
  callers_.Run(caller, record,
               [&](const Callers::Feeds& given) { RunOn(given, callbacks, *record); });
}

void Predictor::FailRun(const Caller& caller) {
  callers_.Run(caller, std::make_shared<RunRecord>(), [](const Callers::Feeds& /*given*/) {});
}

// The inputs, and the weights that the caller has replaced.
std::vector<NamedTensor> Predictor::TakeFeeds(const Callers::Feeds& given) {
  std::vector<NamedTensor> feeds;
  size_t bytes = 0;
  for (const VariableInfo& input : model().inputs()) {
    if (!input.needed) continue;
    const auto found = given.find(input.name);
    feeds.push_back(
        {input.name, (found == given.end() ? Feed() : found->second).Snapshot(input.name)});
    bytes += feeds.back().tensor.bytes();
  }
  if (bytes >= kLargeFeeds) has_had_large_feeds_ = true;
  for (const auto& [name, feed] : given) {
    const bool is_given = feed.has_elements() || feed.failed != 0;
    if (is_given && Find(name, true).role == Role::kWeight)
      feeds.push_back({name, feed.Snapshot(name)});
  }
  return feeds;
}

void Predictor::RunOn(const Callers::Feeds& given, const RunCallbacks& callbacks,
                      RunRecord& record) {
  std::unique_lock state_lock(state_mutex_, std::defer_lock);
  if (!first_state_.empty()) {
    state_lock.lock();
    for (const auto& [name, feed] : given) {
      const bool is_new = (feed.fresh & Feed::kElements) != 0 || feed.failed != 0;
      if (is_new && first_state_.contains(name))
        scope_.Set(name, state_[name] = feed.Snapshot(name));
    }
    record.values = record.state_before = state_;
  }
  record.feeds = TakeFeeds(given);

  std::unique_lock watched_lock(watched_mutex_);
  const std::set<std::string> watched = watched_;
  watched_lock.unlock();
  const bool is_watched = !watched.empty() || callbacks.on_input || callbacks.on_output;
  const std::shared_ptr<const Model> model = FitFeeds(*source_, record.feeds, !is_watched);
  Tensors seen;
  RunOptions options = is_watched ? Watching(callbacks, watched, record, seen) : RunOptions();
  options.should_stop = callbacks.should_stop;

  sessions_.With(model, [&](Session& session) {
    session.Run(record.feeds, options);
    if (state_lock) record.values = state_ = CopyOf(scope_);
    for (const VariableInfo& output : model->outputs()) {
      record.values[output.name] = session.KeepOutput(output.name);
    }
  });
  for (const std::string& name : watched) record.values[name] = ValueIn(seen, name);
  for (const auto& [name, feed] : given) {
    if (Find(name, true).role == Role::kResult)
      CopyIntoShared(name, record.values[name], feed.elements);
  }
  record.failed = false;
}

// Options that call the hooks after each op, and leave the variables `names` in `seen`.
RunOptions Predictor::Watching(const RunCallbacks& callbacks, const std::set<std::string>& names,
                               const RunRecord& record, Tensors& seen) {
  if (callbacks.on_input) {
    seen = source_->weights();
    for (const auto& [name, tensor] : record.state_before) seen[name] = tensor;
    for (const auto& [name, tensor] : record.feeds) seen[name] = tensor;
  }
  const auto show_inputs = [this, &callbacks, &seen](const StepEvent& step) {
    const auto& ops = source_->program().blocks.at(step.block).ops;
    if (step.op_index < 0 || step.op_index >= std::ssize(ops)) return;
    for (const ProgramDescription::Slot& slot : ops[step.op_index].inputs) {
      for (const std::string& name : slot.variables) {
        if (seen.contains(name)) callbacks.on_input(std::string(step.type), name, seen[name]);
      }
    }
  };
  return {.observer = [show_inputs, &callbacks, &names, &seen](const StepEvent& step) {
    if (callbacks.on_input) show_inputs(step);
    for (const auto& [name, tensor] : step.outputs()) {
      if (callbacks.on_output) callbacks.on_output(std::string(step.type), name, tensor);
      if (callbacks.on_input || names.contains(name)) seen[name] = tensor;
    }
  }};
}

// The first time that an inner variable is read, the run that computed it has not kept it.
Tensor Predictor::Replay(const RunRecord& record, const std::string& name) {
  {
    const std::lock_guard lock(watched_mutex_);
    watched_.insert(name);
  }
  std::vector<NamedTensor> feeds = record.feeds;
  Scope scope;
  Session session(*FitFeeds(*source_, feeds, false), {.threads = threads_, .scope = scope});
  const auto run_again = [&] {
    for (const auto& [state, tensor] : record.state_before) scope.Set(state, tensor);
    const RunCallbacks none;
    const std::set<std::string> names = {name};
    Tensors seen;
    session.Run(feeds, Watching(none, names, record, seen));
    return ValueIn(seen, name);
  };
  Tensor value = run_again();
  OAR_ENFORCE(HaveSameBits(value, run_again()), "'", name,
              "' is random, and the last run did not keep it; each later run will");
  return value;
}

Tensor Predictor::Read(const Caller& caller, const Variable& variable, bool takes_elements) {
  const std::string& name = variable.name;
  if (!variable.IsComputed()) {
    const Feed feed = callers_.FeedOf(caller, name);
    const bool is_spent = variable.role == Role::kState && (feed.fresh & Feed::kElements) == 0;
    if (variable.role == Role::kInput || (feed.has_elements() && !is_spent))
      return feed.Value(name);
    if (variable.role == Role::kWeight) return ValueIn(source_->weights(), name);
  }
  const std::shared_ptr<RunRecord> record = callers_.LastRun(caller, name, takes_elements);
  if (!record) return variable.role == Role::kState ? ValueIn(first_state_, name) : Tensor();
  if (record->failed && !record->state_before.contains(name)) {
    Fail(ErrorCode::kNotFound, "'", name, "' has no value until a run succeeds");
  }
  const std::lock_guard lock(record->mutex);
  if (!record->values.contains(name)) record->values[name] = Replay(*record, name);
  return record->values[name];
}

Tensor Predictor::Value(const Caller& caller, const Variable& variable) {
  Tensor value = Read(caller, variable, true);
  if (!IsSet(value)) {
    Fail(ErrorCode::kNotFound, "'", variable.name, "' has no value until a run succeeds",
         variable.role == Role::kResult ? "" : " in which a result depends on it");
  }
  return value;
}

Feed Predictor::Describe(const Caller& caller, const Variable& variable) {
  if (variable.role == Role::kInput) return callers_.FeedOf(caller, variable.name);
  const Tensor value = Read(caller, variable, false);
  return IsSet(value) ? Feed{value.dims(), value.lod(), value} : Feed();
}

DataType Predictor::Dtype(const Caller& caller, const Variable& variable) {
  if (HasFailed(caller, variable)) return variable.dtype;
  const Feed feed = Describe(caller, variable);
  return feed.has_elements() ? feed.elements.dtype() : variable.dtype;
}

bool Predictor::HasFailed(const Caller& caller, const Variable& variable) {
  if (!variable.IsComputed()) return false;
  const std::shared_ptr<RunRecord> record = callers_.LastRun(caller, variable.name, false);
  return record && record->failed;
}

void Predictor::TryShrinkMemory() {
  if (has_had_large_feeds_.exchange(false)) sessions_.ReleaseMemory();
}

}  // namespace oar::paddle
