// Takes a batch through the network in groups of a few samples, mostly of one. The tensors between
// the steps are then small enough for the caches, and threads can take a group each. Groups are all
// of one size, which does not depend on the threads, so every sample gets the same arithmetic.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "framework/executor/independent_samples.h"
#include "framework/executor/result_memory.h"

namespace oar {

class BatchSplitter {
 public:
  // `workspace` and `runner` are those of the whole batch.
  BatchSplitter(const CompiledModel& model, Workspace& workspace, BlockRunner& runner);
  BatchSplitter(const BatchSplitter&) = delete;
  BatchSplitter& operator=(const BatchSplitter&) = delete;
  ~BatchSplitter();

  // Computes the results of the workspace's feeds, in groups if that is right and pays, and else
  // with the runner. Either way the workspace has their shapes, and a fault is the whole batch's.
  void Run();
  // The elements of one result of that run.
  const void* result(size_t index) const;
  // Keeps them through later runs. Null if they lie in the arena.
  std::shared_ptr<const void> Hold(size_t index) const;

  void DescribePlan(std::string& text) const;

 private:
  struct GroupRunner;

  bool RunInGroups();
  void Plan();
  bool FindBatch();
  int64_t ChooseGroupSize() const;
  bool SamplesAreIndependent();
  void PrepareGroups();
  void AddGroupRunner();
  void BindFeeds(Workspace& part, int64_t first_sample) const;
  void TryGroup(int64_t runner, int64_t index);
  void RunGroup(GroupRunner& group, int64_t index);
  void LendMemory(bool to_groups);
  void Release();

  const CompiledModel& model_;
  Workspace& workspace_;
  BlockRunner& runner_;
  std::optional<IndependenceProof> proof_;  // None if no batch of this model can be split.

  std::optional<uint64_t> planned_for_;  // The sum of the feeds' versions.
  std::vector<bool> is_split_;           // For each feed.
  int64_t samples_ = 0;
  int64_t group_size_ = 0;
  int64_t groups_ = 0;  // 0 if the batch runs whole.
  int at_once_ = 1;
  size_t written_ = 0;                                       // By all groups together.
  std::vector<std::unique_ptr<GroupRunner>> group_runners_;  // At least `at_once_`.
  std::vector<ResultMemory> results_;
  bool is_memory_lent_ = false;

  bool is_new_plan_ = false;
  bool ran_in_groups_ = false;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;  // Written by the thread that sets `has_failed_`.
};

}  // namespace oar
