// Transposition of a matrix, which is also the change between NCHW and NHWC.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/transpose.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>

#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// `count` planes, `stride` apart, become pixels of that many channels.
HWY_INLINE void Interleave(const float* x, int64_t stride, float* out, int64_t count) {
  const Vec a = Load(x);
  const Vec b = Load(x + stride);
  if (count == 2) return hn::StoreInterleaved2(a, b, Floats(), out);
  hn::StoreInterleaved3(a, b, Load(x + 2 * stride), Floats(), out);
}

HWY_INLINE void Deinterleave(const float* x, float* out, int64_t stride, int64_t count) {
  Vec planes[3];
  if (count == 2) {
    hn::LoadInterleaved2(Floats(), x, planes[0], planes[1]);
  } else {
    hn::LoadInterleaved3(Floats(), x, planes[0], planes[1], planes[2]);
    Store(planes[2], out + 2 * stride);
  }
  Store(planes[0], out);
  Store(planes[1], out + stride);
}

#if HWY_MAX_BYTES >= 32
constexpr int64_t kBlockRows = 8;
constexpr int64_t kBlockColumns = 4;

// Each half of a vector transposes four rows.
HWY_INLINE void TransposeBlock(const float* x, int64_t x_stride, float* out, int64_t out_stride) {
  const hn::FixedTag<float, 8> tag;
  const hn::Half<decltype(tag)> half;
  hn::Vec<decltype(tag)> rows[4];
  OAR_UNROLL
  for (int64_t i = 0; i < 4; ++i) {
    rows[i] = hn::Combine(tag, hn::LoadU(half, x + (i + 4) * x_stride),
                          hn::LoadU(half, x + i * x_stride));
  }
  const auto even_low = hn::InterleaveLower(tag, rows[0], rows[2]);
  const auto odd_low = hn::InterleaveLower(tag, rows[1], rows[3]);
  const auto even_high = hn::InterleaveUpper(tag, rows[0], rows[2]);
  const auto odd_high = hn::InterleaveUpper(tag, rows[1], rows[3]);
  hn::StoreU(hn::InterleaveLower(tag, even_low, odd_low), tag, out);
  hn::StoreU(hn::InterleaveUpper(tag, even_low, odd_low), tag, out + out_stride);
  hn::StoreU(hn::InterleaveLower(tag, even_high, odd_high), tag, out + 2 * out_stride);
  hn::StoreU(hn::InterleaveUpper(tag, even_high, odd_high), tag, out + 3 * out_stride);
}
#else
constexpr int64_t kBlockRows = 1;
constexpr int64_t kBlockColumns = 1;

HWY_INLINE void TransposeBlock(const float* x, int64_t /*x_stride*/, float* out,
                               int64_t /*out_stride*/) {
  *out = *x;
}
#endif

// In bands of rows that stay in the cache. The last block each way overlaps the one before it.
void TransposeInBlocks(const float* x, int64_t x_stride, float* out, int64_t out_stride,
                       int64_t rows, int64_t columns) {
  constexpr int64_t kBand = 32;
  for (int64_t top = 0; top < rows; top += kBand) {
    const int64_t bottom = std::min(top + kBand, rows);
    for (int64_t j = 0; j < columns; j += kBlockColumns) {
      const int64_t column = std::min(j, columns - kBlockColumns);
      for (int64_t i = top; i < bottom; i += kBlockRows) {
        const int64_t row = std::min(i, rows - kBlockRows);
        TransposeBlock(x + row * x_stride + column, x_stride, out + column * out_stride + row,
                       out_stride);
      }
    }
  }
}

void TransposeMatrix(const float* x, int64_t x_stride, float* out, int64_t out_stride, int64_t rows,
                     int64_t columns) {
  if (rows >= kBlockRows && columns >= kBlockColumns) {
    TransposeInBlocks(x, x_stride, out, out_stride, rows, columns);
  } else if ((rows == 2 || rows == 3) && out_stride == rows && columns >= kLanes) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      const int64_t column = std::min(j, columns - kLanes);
      Interleave(x + column, x_stride, out + column * rows, rows);
    }
  } else if ((columns == 2 || columns == 3) && x_stride == columns && rows >= kLanes) {
    for (int64_t i = 0; i < rows; i += kLanes) {
      const int64_t row = std::min(i, rows - kLanes);
      Deinterleave(x + row * columns, out + row, out_stride, columns);
    }
  } else {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) out[j * out_stride + i] = x[i * x_stride + j];
    }
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void Transpose(const float* x, int64_t x_stride, float* out, int64_t out_stride, int64_t rows,
               int64_t columns) {
  OAR_DISPATCH(TransposeMatrix)(x, x_stride, out, out_stride, rows, columns);
}

}  // namespace oar::cpu
#endif
