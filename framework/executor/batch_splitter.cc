#include "framework/executor/batch_splitter.h"

#include <cmath>

#include "platform/allocator.h"
#include "platform/loop_scheduler.h"

namespace oar {
namespace {

int64_t PartsOf(int64_t count, int64_t most_in_each) {
  return (count + most_in_each - 1) / most_in_each;
}

// Whether a run changes nothing but its results, and the feeds' shapes decide all other shapes.
bool IsPlainFunction(const CompiledModel& model) {
  const auto is_plain = [](const Schedule::Step& step) {
    return step.node->IsPure() && step.timing != Timing::kLate;
  };
  return model.graph.persistables.empty() &&
         std::ranges::all_of(model.schedules.at(&model.graph.main).steps, is_plain);
}

}  // namespace

// What one thread needs to run groups, one after another.
struct BatchSplitter::GroupRunner {
  GroupRunner(const CompiledModel& model, Workspace& whole)
      : workspace(model, whole),
        runner(model, nullptr, workspace),
        own_results(model.graph.main.results.size()) {}

  Workspace workspace;
  BlockRunner runner;
  std::vector<void*> own_results;  // Where its plan puts each result.
};

BatchSplitter::BatchSplitter(const CompiledModel& model, Workspace& workspace, BlockRunner& runner)
    : model_(model), workspace_(workspace), runner_(runner), is_split_(model.inputs.size()) {
  if (!model.is_optimized || model.graph.place.kind != PlaceKind::kCpu || !IsPlainFunction(model))
    return;
  for (const SamplewiseRule rule : ContentsOf(model.graph.registry).All<SamplewiseRule>()) {
    proof_.emplace(model.graph, rule);
  }
}

BatchSplitter::~BatchSplitter() = default;

void BatchSplitter::Run() {
  ran_in_groups_ = false;
  // An observer is shown the tensors of the whole batch.
  ran_in_groups_ = proof_ && !workspace_.is_watched() && RunInGroups();
  if (ran_in_groups_) return;
  LendMemory(false);
  try {
    runner_.Run();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kOutOfMemory || group_runners_.empty()) throw;
    Release();  // The memory kept for earlier batches may be all that is in the way.
    runner_.Run();
  }
}

const void* BatchSplitter::result(size_t index) const {
  return ran_in_groups_ ? results_[index].data()
                        : workspace_[model_.graph.main.results[index]].data;
}

std::shared_ptr<const void> BatchSplitter::Hold(size_t index) const {
  return ran_in_groups_ ? results_[index].Hold() : nullptr;
}

// After a fault this returns false, so that the whole batch meets it and reports its own shapes.
bool BatchSplitter::RunInGroups() {
  try {
    Plan();
    if (groups_ == 0) return false;
    LendMemory(true);
    const std::vector<Var*>& results = model_.graph.main.results;
    results_.resize(results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      results_[i].Renew(workspace_.device(PlaceKind::kCpu).allocator(),
                        In(&workspace_[results[i]]).bytes());
    }
    has_failed_ = false;
    const auto run = [](const void* body, int64_t index, int64_t /*end*/, int thread) {
      static_cast<BatchSplitter*>(const_cast<void*>(body))->TryGroup(thread, index);
    };
    // A plan's first run gives every runner some groups, so that none allocates in a later one.
    const auto run_share = [](const void* body, int64_t runner, int64_t /*end*/, int /*thread*/) {
      BatchSplitter& self = *static_cast<BatchSplitter*>(const_cast<void*>(body));
      for (int64_t i = runner; i < self.groups_; i += self.at_once_) self.TryGroup(runner, i);
    };
    workspace_.scheduler().RunOuter(std::exchange(is_new_plan_, false)
                                        ? Loop{at_once_, at_once_, at_once_, this, run_share}
                                        : Loop{groups_, groups_, at_once_, this, run});
    if (has_failed_) std::rethrow_exception(std::exchange(failure_, nullptr));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kCancelled) throw;
    Release();
    return false;
  }
  workspace_.AddWritten(written_);
  return true;
}

void BatchSplitter::Plan() {
  uint64_t stamp = 0;
  for (const Graph::Input& input : model_.graph.inputs) stamp += workspace_[input.var].version;
  if (stamp == planned_for_) return;
  planned_for_.reset();
  groups_ = 0;
  if (FindBatch()) {
    runner_.Infer();
    group_size_ = ChooseGroupSize();
    if (group_size_ < samples_ && SamplesAreIndependent()) PrepareGroups();
  }
  planned_for_ = stamp;
}

// The batch is axis 0 of the largest feed, and of every other that has as many positions there. A
// dim that the program fixes is none, since passes have relied on it.
bool BatchSplitter::FindBatch() {
  const std::vector<Graph::Input>& inputs = model_.graph.inputs;
  const auto rows_of = [this](const Graph::Input& input) {
    const bool is_free = input.info.needed && input.var->dims.rank() > 0 &&
                         input.var->dims[0] == kUnknown && In(&workspace_[input.var]).lod().empty();
    return is_free ? workspace_[input.var].dims[0] : 0;
  };
  samples_ = 0;
  size_t largest = 0;
  for (const Graph::Input& input : inputs) {
    if (rows_of(input) == 0 || In(&workspace_[input.var]).bytes() <= largest) continue;
    largest = In(&workspace_[input.var]).bytes();
    samples_ = rows_of(input);
  }
  for (size_t i = 0; i < inputs.size(); ++i) is_split_[i] = rows_of(inputs[i]) == samples_;
  return samples_ > 1;
}

// Each group reads all the weights and starts every step, so it must write enough to repay that.
int64_t BatchSplitter::ChooseGroupSize() const {
  constexpr double kLeastPerWeightByte = 1.5;
  constexpr double kLeastBytesPerStep = 24 << 10;
  constexpr int64_t kSamplesPerRepeat = 32;
  const double least = std::max(kLeastPerWeightByte * static_cast<double>(model_.host_bytes),
                                kLeastBytesPerStep * runner_.step_count());
  const auto samples = static_cast<double>(samples_);
  const double wanted = std::round(samples * least / (runner_.InferredBytes() + 1));
  int64_t size = std::max(static_cast<int64_t>(std::min(wanted, samples)),
                          PartsOf(samples_, Loop::kMostTasks));
  // The last group overlaps the one before it, so some samples run twice. They must be few.
  while (PartsOf(samples_, size) * size - samples_ > samples_ / kSamplesPerRepeat) ++size;
  return size;
}

bool BatchSplitter::SamplesAreIndependent() {
  if (group_runners_.empty()) AddGroupRunner();
  GroupRunner& first = *group_runners_[0];
  first.workspace.NestIn(workspace_, 0, 1);  // Planning shares no loop.
  BindFeeds(first.workspace, 0);
  try {
    first.runner.Infer();
  } catch (const Error&) {
    return false;  // Some op needs a batch of just this size.
  }
  return proof_->Holds({runner_, workspace_, samples_},
                       {first.runner, first.workspace, group_size_});
}

void BatchSplitter::PrepareGroups() {
  LendMemory(true);
  BlockRunner& first = group_runners_[0]->runner;
  first.Prepare();

  // Half of the memory that is left stays for the kernels' own needs.
  const size_t spare = workspace_.device(PlaceKind::kCpu).allocator()->spare() / 2;
  const auto fitting = static_cast<int64_t>(1 + spare / (first.arena_bytes() + 1));
  const int64_t groups = PartsOf(samples_, group_size_);
  const int64_t threads = workspace_.threads();
  const int64_t rounds = PartsOf(groups, std::min(threads, fitting));
  at_once_ = static_cast<int>(PartsOf(groups, rounds));
  // Unless the threads divide evenly, some groups will get help from the threads of others that
  // have finished, and so their loops are cut for twice their share.
  const int64_t in_last_round = groups - (rounds - 1) * at_once_;
  const bool is_even = in_last_round == at_once_ && threads % at_once_ == 0;
  const int64_t each = std::min(PartsOf(threads, in_last_round) * (is_even ? 1 : 2), threads);

  while (std::ssize(group_runners_) < at_once_) AddGroupRunner();
  for (int i = 0; i < at_once_; ++i) {
    group_runners_[i]->workspace.NestIn(workspace_, i, static_cast<int>(each));
  }
  groups_ = groups;
  is_new_plan_ = true;
  written_ = static_cast<size_t>(first.InferredBytes()) * groups;
}

void BatchSplitter::AddGroupRunner() {
  group_runners_.push_back(std::make_unique<GroupRunner>(model_, workspace_));
}

void BatchSplitter::BindFeeds(Workspace& part, int64_t first_sample) const {
  for (size_t i = 0; i < is_split_.size(); ++i) {
    const auto& [info, var] = model_.graph.inputs[i];
    if (!info.needed) continue;
    const In feed(&workspace_[var]);
    Dims dims = feed.dims();
    if (is_split_[i]) dims[0] = group_size_;
    Workspace::SetShape(part[var], feed.dtype(), dims, feed.lod());
    part[var].data = static_cast<std::byte*>(workspace_[var].data) +
                     (is_split_[i] ? feed.bytes() / samples_ * first_sample : 0);
  }
}

void BatchSplitter::TryGroup(int64_t runner, int64_t index) {
  try {
    if (!has_failed_) RunGroup(*group_runners_[runner], index);
  } catch (...) {
    if (!has_failed_.exchange(true)) failure_ = std::current_exception();
  }
}

void BatchSplitter::RunGroup(GroupRunner& group, int64_t index) {
  const std::vector<Var*>& results = model_.graph.main.results;
  const int64_t first_new = index * group_size_;
  const int64_t first = std::min(first_new, samples_ - group_size_);
  const auto sample_bytes = [&](size_t i) {
    return In(&workspace_[results[i]]).bytes() / samples_;
  };
  const auto place_of = [&](size_t i) { return results_[i].data() + first_new * sample_bytes(i); };
  BindFeeds(group.workspace, first);
  group.runner.Prepare();

  // A step writes a result straight to its place, unless another group has some of these samples.
  for (size_t i = 0; i < results.size(); ++i)
    group.own_results[i] = group.workspace[results[i]].data;
  for (size_t i = 0; i < results.size() && first == first_new; ++i) {
    if (group.runner.IsInArena(results[i])) group.workspace[results[i]].data = place_of(i);
  }
  const auto restore = [&] {
    for (size_t i = 0; i < results.size(); ++i) {
      group.workspace[results[i]].data = group.own_results[i];
    }
  };
  try {
    group.runner.Run();
  } catch (...) {
    restore();
    throw;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto* computed = static_cast<const std::byte*>(group.workspace[results[i]].data);
    const int64_t repeated = first_new - first;
    group.workspace.device(PlaceKind::kCpu)
        .Copy(place_of(i), computed + repeated * sample_bytes(i),
              (group_size_ - repeated) * sample_bytes(i));
  }
  restore();
}

// The whole batch and the first group never run at once, so they share one set of memory.
void BatchSplitter::LendMemory(bool to_groups) {
  if (std::exchange(is_memory_lent_, to_groups) == to_groups) return;
  runner_.SwapArena(group_runners_[0]->runner);
  workspace_.SwapScratch(group_runners_[0]->workspace);
}

void BatchSplitter::Release() {
  LendMemory(false);
  planned_for_.reset();
  group_runners_.clear();
  results_.clear();
}

void BatchSplitter::DescribePlan(std::string& text) const {
  if (!ran_in_groups_) return runner_.DescribePlan(0, text);
  text += StrCat("The batch of ", samples_, " runs in ", groups_, " groups of ", group_size_, ", ",
                 at_once_, " at a time. Each takes these steps:\n");
  group_runners_[0]->runner.DescribePlan(0, text);
}

}  // namespace oar
