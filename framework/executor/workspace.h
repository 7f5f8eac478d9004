// What the blocks of one session share: its devices, and a value for each variable of the graph.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "framework/core/run_value.h"
#include "framework/executor/compiled_model.h"
#include "oar/run_options.h"
#include "platform/buffer.h"
#include "platform/float_mode.h"
#include "platform/interruption.h"

namespace oar {

class Workspace {
 public:
  Workspace(const CompiledModel& model, int threads, size_t host_memory_limit,
            Interruption& interruption);
  // For a part of the batch that `whole` has, on the CPU. The two share their limit on memory.
  Workspace(const CompiledModel& model, Workspace& whole);

  int threads() const { return cpu_.threads(); }
  LoopScheduler& scheduler() { return *cpu_.scheduler_; }
  // See LoopScheduler::NestIn.
  void NestIn(Workspace& whole, int outer_thread, int threads);
  // Exchanges the working memory that their kernels have grown, on the CPU. No kernel may be
  // running.
  void SwapScratch(Workspace& other) { cpu_.scratch_.swap(other.cpu_.scratch_); }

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

  // Both must outlive the run.
  void BeginRun(const RunOptions& options, const KernelFloatMode& mode);
  // Whether steps must be run one by one, for an observer or the log.
  bool is_watched() const { return is_watched_; }
  bool is_observed() const { return static_cast<bool>(options_->observer); }
  void Observe(const StepEvent& event) const;
  Interruption& interruption() const { return interruption_; }

  // The bytes that this run's steps have written: a measure of how large a request it is.
  size_t written() const { return written_; }
  void AddWritten(size_t bytes) { written_ += bytes; }

 private:
  Workspace(const CompiledModel& model, int threads, std::shared_ptr<Allocator> host_allocator,
            Interruption& interruption);

  CpuDevice cpu_;
  std::unique_ptr<CudaDevice> cuda_;
  std::vector<RunValue> values_;
  std::deque<TensorArray> arrays_;

  const RunOptions* options_ = nullptr;
  const KernelFloatMode* mode_ = nullptr;
  Interruption& interruption_;
  bool is_watched_ = false;
  size_t written_ = 0;
};

}  // namespace oar
