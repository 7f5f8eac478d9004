// Float32 matrix products. The overloads that take a device share the work between its threads;
// the others run on the calling thread, and may be called inside a ParallelFor. None allocates.
#pragma once

#include <cstdint>
#include <memory>

#include "oar/device.h"
#include "operators/kernels/cpu/activation.h"

namespace oar::cpu {

// A row-major matrix in memory, or the transpose of one. `stride` parts the stored rows.
struct MatrixView {
  const float* data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
};

// What happens to a product on its way out: activation(product + bias + residual).
struct Epilogue {
  const float* bias = nullptr;      // One for each column, or null.
  const float* residual = nullptr;  // Laid out like the result, which it may be; or null.
  Activation activation;
};

// Floats that start on a cache line, and that copies share.
using PackedFloats = std::shared_ptr<float>;
PackedFloats NewPackedFloats(int64_t count);

// A right-hand side in the order that the kernels of the active instruction set read. Immutable;
// copies share the data.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  // Element (row, column) is data[row * row_stride + column * column_stride].
  PackedMatrix(const float* data, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride = 1);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  const float* data() const { return data_.get(); }

 private:
  PackedFloats data_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

// c = epilogue(a * b), where a has `m` rows, `lda` apart, and c has as many, `ldc` apart.
void Gemm(int64_t m, const float* a, int64_t lda, const PackedMatrix& b, float* c, int64_t ldc,
          const Epilogue& epilogue = {});
void Gemm(CpuDevice& device, int64_t m, const float* a, int64_t lda, const PackedMatrix& b,
          float* c, int64_t ldc, const Epilogue& epilogue = {});

// c = epilogue(alpha * a * b), where a is m by k and b is k by n, after any transposition.
struct Product {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixView a;
  MatrixView b;
  float* c = nullptr;
  int64_t ldc = 0;
  float alpha = 1;
  Epilogue epilogue;
};

// For a right-hand side that is used once. It is packed piece by piece, on the stack.
void Sgemm(const Product& product);
void Sgemm(CpuDevice& device, const Product& product);

}  // namespace oar::cpu
