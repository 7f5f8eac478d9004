// Float32 matrix products. The overloads that take a device share the work between its threads;
// the others run on the calling thread, and may be called inside a ParallelFor. None allocates.
#pragma once

#include <cstdint>
#include <functional>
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

// Floats that start on a cache line, and that copies share. They count against the limit of the
// model that is being loaded.
using PackedFloats = std::shared_ptr<float>;
PackedFloats NewPackedFloats(int64_t count);

// A layer's weights as they are stored. Element (row, column) is
// data[row * row_stride + column * column_stride], times its column's scale.
struct StoredMatrix {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  const float* scales = nullptr;  // One for each column, or null.
  // A filter's rows are stored as [inputs, taps], and multiplied as [taps, inputs].
  int64_t taps = 1;
};

// A right-hand side in the order that the kernels of the active instruction set read, with its
// subnormal numbers zeroed. Immutable; copies share the data.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  explicit PackedMatrix(const StoredMatrix& stored);
  // In the caller's memory, which has Size() floats and must outlive it.
  PackedMatrix(const StoredMatrix& stored, float* room);
  PackedMatrix(const float* data, int64_t rows, int64_t columns, int64_t row_stride,
               int64_t column_stride = 1)
      : PackedMatrix(StoredMatrix{data, rows, columns, row_stride, column_stride}) {}
  // For weights that no strides describe. `read_row(k, to)` writes the columns of row k.
  PackedMatrix(int64_t rows, int64_t columns, const std::function<void(int64_t, float*)>& read_row);
  // For the method of paired.h, unless the weights do not suit it.
  static PackedMatrix Paired(const StoredMatrix& stored);
  // The same if that is faster on this processor, and else plain.
  static PackedMatrix Fastest(const StoredMatrix& stored);

  // The floats that one takes, and whether the memory limit has room for them.
  static int64_t Size(int64_t rows, int64_t columns);
  static bool Fits(int64_t rows, int64_t columns);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  const float* data() const { return data_.get(); }
  // Null unless it is paired. Its elements are then scaled, as this says.
  const float* balance() const { return balance_.get(); }
  // The floats of working memory that each thread needs for a product of `m` rows.
  int64_t Room(int64_t m) const;

 private:
  PackedFloats data_;
  PackedFloats balance_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

// c = epilogue(a * b), where a has `m` rows, `lda` apart, and c has as many, `ldc` apart. A paired
// `b` needs the device.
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
  const float* scales = nullptr;  // A further factor for each column of b, or null.
};

// For a right-hand side that is used once. It is packed piece by piece, on the stack.
void Sgemm(const Product& product);
void Sgemm(CpuDevice& device, const Product& product);

}  // namespace oar::cpu
