#include <cuda_runtime.h>

#include "oar/error.h"
#include "platform/cuda/architectures.h"

namespace oar {
namespace {

__global__ void DoNothing() {}

}  // namespace

std::string CudaArchitectures() {
  std::string list;
  for (const int architecture : {__CUDA_ARCH_LIST__}) {
    list += StrCat(list.empty() ? "" : ", ", architecture / 100, '.', architecture / 10 % 10);
  }
  return list;
}

const void* ProbeKernel() { return reinterpret_cast<const void*>(&DoNothing); }

}  // namespace oar
