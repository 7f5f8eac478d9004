// Runs a block's calls on a GPU, replaying stretches of them as CUDA graphs once shapes repeat.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "framework/executor/kernel_call.h"
#include "platform/cuda/stream.h"
#include "platform/interruption.h"

namespace oar {

// The first run after a plan is an ordinary one, and shows which calls involve the host. The second
// records the stretches between those, and later ones replay them. Only the current plan's
// recordings are kept, so their number is bounded by the block's length.
class CudaGraphRunner {
 public:
  explicit CudaGraphRunner(CudaDevice& device) : device_(device) {}

  void Forget();
  // `current` follows the call being made, for the caller to blame.
  void Run(std::span<KernelCall> calls, const KernelCall*& current, Interruption& interruption);

 private:
  struct Stretch {
    size_t begin;
    size_t end;
    std::unique_ptr<CudaRecording> recording;
  };

  void Record(std::span<KernelCall> calls, const KernelCall*& current);

  CudaDevice& device_;
  bool watched_ = false;
  bool recorded_ = false;
  size_t allocated_ = 0;  // Scratch memory that has grown has also moved.
  std::vector<Stretch> stretches_;
};

}  // namespace oar
