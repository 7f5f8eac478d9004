// Softmax and layer normalisation.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/normalize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec ZeroFrom(int64_t lane, Vec value) {
  return lane >= kLanes ? value : hn::IfThenElseZero(hn::FirstN(Floats(), lane), value);
}

// Each lane is a softmax of its own, over `length` values that lie `stride` apart.
HWY_INLINE void SoftmaxOfLanes(const float* x, float* out, int64_t length, int64_t stride,
                               int64_t lanes) {
  const int64_t end = length * stride;
  Vec top = LoadUpTo(x, lanes);
  for (int64_t i = stride; i < end; i += stride) top = AtLeast(top, LoadUpTo(x + i, lanes));
  Vec sum = Splat(0);
  for (int64_t i = 0; i < end; i += stride) {
    const Vec power = Exp(hn::Sub(LoadUpTo(x + i, lanes), top));
    sum = hn::Add(sum, power);
    StoreUpTo(power, out + i, lanes);
  }
  const Vec share = hn::Div(Splat(1), sum);
  for (int64_t i = 0; i < end; i += stride) {
    StoreUpTo(hn::Mul(LoadUpTo(out + i, lanes), share), out + i, lanes);
  }
}

void SoftmaxOfColumns(const float* x, float* out, int64_t length, int64_t columns) {
  int64_t i = 0;
  for (; i + kLanes <= columns; i += kLanes) {
    SoftmaxOfLanes(x + i, out + i, length, columns, kLanes);
  }
  if (i < columns) SoftmaxOfLanes(x + i, out + i, length, columns, columns - i);
}

// Rows shorter than a vector are turned into columns, a block at a time.
void SoftmaxOfShortRows(const float* x, float* out, int64_t rows, int64_t length) {
  constexpr int64_t kBlock = 128;
  float columns[kBlock * kLanes];
  for (int64_t row = 0; row < rows; row += kBlock) {
    const int64_t count = std::min(kBlock, rows - row);
    Transpose(x + row * length, length, columns, count, count, length);
    SoftmaxOfColumns(columns, columns, length, count);
    Transpose(columns, count, out + row * length, length, length, count);
  }
}

// The last vector overlaps the one before it, and is read first in case `out` is `x`.
void SoftmaxOfLongRow(const float* x, float* out, int64_t length) {
  const int64_t last = length - kLanes;
  Vec top = Load(x + last);
  for (int64_t i = 0; i < last; i += kLanes) top = AtLeast(top, Load(x + i));
  top = hn::MaxOfLanes(Floats(), top);
  const Vec last_power = Exp(hn::Sub(Load(x + last), top));
  Vec sum = last_power;
  for (int64_t i = 0; i < last; i += kLanes) {
    const Vec power = Exp(hn::Sub(Load(x + i), top));
    sum = hn::Add(sum, ZeroFrom(last - i, power));
    Store(power, out + i);
  }
  const Vec share = Splat(1 / SumOf(sum));
  for (int64_t i = 0; i < last; i += kLanes) Store(hn::Mul(Load(out + i), share), out + i);
  Store(hn::Mul(last_power, share), out + last);
}

void SoftmaxOfRows(const float* x, float* out, int64_t rows, int64_t length, int64_t inner) {
  const int64_t size = length * inner;
  if (size == 0) return;
  if (inner == 1 && length < kLanes) return SoftmaxOfShortRows(x, out, rows, length);
  for (int64_t row = 0; row < rows; ++row, x += size, out += size) {
    inner == 1 ? SoftmaxOfLongRow(x, out, length) : SoftmaxOfColumns(x, out, length, inner);
  }
}

void NormalizeRows(const float* x, float* out, int64_t rows, int64_t columns,
                   const LayerNormOptions& options) {
  const auto count = static_cast<float>(columns);
  for (int64_t row = 0; row < rows; ++row, x += columns, out += columns) {
    Vec sum = Splat(0);
    for (int64_t i = 0; i < columns; i += kLanes) sum = hn::Add(sum, LoadUpTo(x + i, columns - i));
    const float mean = SumOf(sum) / count;
    Vec squares = Splat(0);
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      const Vec centred = ZeroFrom(left, hn::Sub(LoadUpTo(x + i, left), Splat(mean)));
      squares = hn::MulAdd(centred, centred, squares);
    }
    const float variance = SumOf(squares) / count;
    if (options.mean != nullptr) options.mean[row] = mean;
    if (options.variance != nullptr) options.variance[row] = variance;
    const Vec factor = Splat(1 / std::sqrt(variance + options.epsilon));
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t left = columns - i;
      Vec value = hn::Mul(hn::Sub(LoadUpTo(x + i, left), Splat(mean)), factor);
      if (options.scale != nullptr) value = hn::Mul(value, LoadUpTo(options.scale + i, left));
      if (options.bias != nullptr) value = hn::Add(value, LoadUpTo(options.bias + i, left));
      StoreUpTo(value, out + i, left);
    }
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void Softmax(const float* x, float* out, int64_t rows, int64_t length, int64_t inner) {
  OAR_DISPATCH(SoftmaxOfRows)(x, out, rows, length, inner);
}

void LayerNorm(const float* x, float* out, int64_t rows, int64_t columns,
               const LayerNormOptions& options) {
  OAR_DISPATCH(NormalizeRows)(x, out, rows, columns, options);
}

}  // namespace oar::cpu
#endif
