// The right-hand side of a sequence op's matrix product, packed once if it is constant.
#pragma once

#include <cstdint>

#include "oar/registry.h"
#include "operators/kernels/cpu/gemm.h"

namespace oar::sequence {

// A matrix of `rows` by `columns` inside an input, stored as it is or transposed.
struct WeightMatrix {
  In tensor;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t offset = 0;  // In elements.
  bool transposed = false;
  const cpu::PackedMatrix* packed = nullptr;

  // For a kernel's Pack. A float32 constant on the CPU is packed, and its tensor is released. Any
  // other gives an empty result.
  cpu::PackedMatrix Pack(const Device& device) const;
  // The same matrix, read from what Pack gave unless that is empty.
  WeightMatrix Using(const cpu::PackedMatrix& result) const;

  template <class T>
  const T* data() const {
    return tensor.data<T>() + offset;
  }
  int64_t row_stride() const { return transposed ? 1 : columns; }
  int64_t column_stride() const { return transposed ? rows : 1; }
};

// out = x * weight + bias, for `count` rows of x. The bias may be null. The rows of `out` are
// `out_stride` apart. For float and double, on either place.
template <class T, class Device>
void Multiply(Device& device, int64_t count, const T* x, const WeightMatrix& weight, const T* bias,
              T* out, int64_t out_stride);

}  // namespace oar::sequence
