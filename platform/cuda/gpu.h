// One GPU, as the CUDA runtime numbers them. Defined only in builds with CUDA.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <functional>

namespace oar {

class Gpu {
 public:
  // Throws kDevice if there is no driver or no such GPU, or if it cannot run this build's kernels.
  explicit Gpu(int index);

  int index() const { return index_; }

  // Throws kDevice unless `status` is success.
  void Check(cudaError_t status, const char* doing) const;

  // Makes the GPU the thread's current one while it lives, then puts back the caller's. Throws
  // kDevice.
  class Selection {
   public:
    explicit Selection(const Gpu& gpu);
    Selection(const Selection&) = delete;
    Selection& operator=(const Selection&) = delete;
    ~Selection();

   private:
    const Gpu& gpu_;
    CUcontext callers_ = nullptr;
  };

  // Calls `release` with the GPU selected, or not at all if that fails, as it does at exit once the
  // runtime has shut down. For destructors.
  void Release(const std::function<void()>& release) const noexcept;

 private:
  void CheckArchitecture() const;

  int index_;
  // The caller's GPU is kept as the driver's context, which may be none. cudaSetDevice could not
  // put that back, and would take memory on GPU 0 for a thread that has never used CUDA.
  decltype(&cuCtxGetCurrent) get_context_;
  decltype(&cuCtxSetCurrent) set_context_;
};

}  // namespace oar
