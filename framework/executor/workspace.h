// What the blocks of one session share: its devices, and a value for each variable of the graph.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <vector>

#include "framework/core/run_value.h"
#include "framework/executor/compiled_model.h"
#include "oar/run_options.h"

namespace oar {

class Workspace {
 public:
  Workspace(const CompiledModel& model, int threads);

  RunValue* table() { return values_.data(); }
  RunValue& operator[](const Var* var) { return values_[var->id]; }
  Device& device(PlaceKind place) {
    return place == PlaceKind::kCpu ? static_cast<Device&>(cpu_) : *cuda_;
  }
  Buffer NewBuffer(PlaceKind place) { return Buffer(device(place).allocator()); }
  void CopyBytes(void* to, PlaceKind to_place, const void* from, PlaceKind from_place,
                 size_t bytes);

  // Gives `value` this dtype, dims and a copy of this LoD. Its version moves only if they are new.
  static void SetShape(RunValue& value, DataType dtype, const Dims& dims, const LoD& lod);

  void BeginRun(const RunOptions& options);
  const RunOptions& options() const { return *options_; }
  // Whether steps must be run one by one, for a deadline, an observer or the log.
  bool is_watched() const { return is_watched_; }
  void Cancel() { cancelled_ = true; }
  void CheckCancelled() const {
    if (cancelled_.load(std::memory_order_relaxed))
      Fail(ErrorCode::kCancelled, "the run was cancelled");
  }
  void CheckDeadline() const;

 private:
  CpuDevice cpu_;
  std::unique_ptr<CudaDevice> cuda_;
  std::vector<RunValue> values_;
  std::deque<TensorArray> arrays_;

  const RunOptions* options_ = nullptr;
  bool is_watched_ = false;
  std::chrono::steady_clock::time_point start_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace oar
