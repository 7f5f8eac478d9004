// Batched matrix products, on either place.
#pragma once

#include <cstdint>

#include "oar/cuda_device.h"

namespace oar {

// Row-major matrices in memory, or their transposes.
template <class T>
struct Factor {
  const T* data = nullptr;
  int64_t stride = 0;  // From one stored row to the next: at least a stored row's length.
  bool transposed = false;
  int64_t batch_stride = 0;  // From one matrix to the next. With 0, all products share one.
};

// c = alpha * a * b + beta * c, `batch` times, where a is m by k and b is k by n after any
// transposition. With a beta of 0, c is not read. The results share no element with anything else.
template <class T>
struct MatrixProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Factor<T> a;
  Factor<T> b;
  T* c = nullptr;
  int64_t c_stride = 0;
  int64_t c_batch_stride = 0;
  int64_t batch = 1;
  T alpha{1};
  T beta{0};
};

// For float and double; on the CPU also for int32_t and int64_t, which wrap. Any size may be 0.
template <class T>
void MatMul(CpuDevice& device, const MatrixProduct<T>& product);
template <class T>
void MatMul(CudaDevice& device, const MatrixProduct<T>& product);

}  // namespace oar
