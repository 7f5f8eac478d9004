#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/pooling.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/common/workers.h"
#include "operators/kernels/cpu/arithmetic.h"
#include "operators/kernels/cpu/pooling.h"
#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

template <bool kMax>
HWY_INLINE Vec Fold(Vec so_far, Vec value) {
  if constexpr (!kMax) return hn::Add(so_far, value);
  // AtLeast keeps a NaN that is there so far, and a lane of all ones is one.
  return hn::Or(AtLeast(so_far, value), hn::VecFromMask(Floats(), hn::IsNaN(value)));
}

// out[i] = fold(in[i], in[i + stride], ...) * factor, over `count` inputs. Four vectors go together
// while they fit, so that their chains of additions overlap.
template <bool kMax>
HWY_INLINE void FoldArrays(const float* in, int64_t stride, int64_t count, float factor, float* out,
                           int64_t size) {
  const Vec start = Splat(kMax ? std::numeric_limits<float>::lowest() : 0);
  const int64_t end = count * stride;
  for (; size >= 5 * kLanes || size == 4 * kLanes; size -= 4 * kLanes) {
    Vec folded[4] = {start, start, start, start};
    for (int64_t at = 0; at < end; at += stride) {
      OAR_UNROLL
      for (int v = 0; v < 4; ++v) folded[v] = Fold<kMax>(folded[v], Load(in + at + v * kLanes));
    }
    OAR_UNROLL
    for (int v = 0; v < 4; ++v) Store(hn::Mul(folded[v], Splat(factor)), out + v * kLanes);
    if (count > 0) in += 4 * kLanes;  // With no inputs, it may be null.
    out += 4 * kLanes;
  }
  if (size == 0) return;
  MapVectors(out, size, [&](int64_t i, int64_t lanes) OAR_VECTOR_LAMBDA {
    Vec folded = start;
    for (int64_t at = i; at < i + end; at += stride) {
      folded = Fold<kMax>(folded, LoadUpTo(in + at, lanes));
    }
    return hn::Mul(folded, Splat(factor));
  });
}

// Folds the input rows into `row`, and then its columns into the output.
template <bool kMax>
void PoolRow(const ConstImages& in, int64_t image, const PoolRange& y, const PoolRange* columns,
             float* row, float* out, int64_t width) {
  const int64_t channels = in.channels;
  FoldArrays<kMax>(in.Row(image, y.begin), in.row_size(), y.end - y.begin, 1, row, in.row_size());
  for (int64_t i = 0, count = 1; i < width; i += count, count = 1) {
    // Windows that move by one pixel fold together, as one pixel of many channels.
    const PoolRange& x = columns[i];
    while (i + count < width &&
           columns[i + count] == PoolRange{x.begin + count, x.end + count, x.divisor}) {
      ++count;
    }
    const float factor = kMax ? 1 : 1 / static_cast<float>(y.divisor * x.divisor);
    FoldArrays<kMax>(row + x.begin * channels, channels, x.end - x.begin, factor,
                     out + i * channels, count * channels);
  }
}

constexpr auto& kMaxPoolRow = PoolRow<true>;
constexpr auto& kAveragePoolRow = PoolRow<false>;

// Several pixels of few channels are first summed as one of many.
void SumPixels(const float* in, int64_t pixels, int64_t channels, float factor, float* out) {
  constexpr int64_t kWidest = 1024;
  constexpr int64_t kTogether = 4;
  if (channels * kTogether > kWidest || pixels < 4 * kTogether) {
    return FoldArrays<false>(in, channels, pixels, factor, out, channels);
  }
  float sums[2 * kWidest];
  const int64_t wide = channels * kTogether;
  const int64_t rest = pixels % kTogether;
  FoldArrays<false>(in, wide, pixels / kTogether, 1, sums, wide);
  std::copy_n(in + (pixels - rest) * channels, rest * channels, sums + wide);
  FoldArrays<false>(sums, channels, kTogether + rest, factor, out, channels);
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {
namespace {

template <class PoolRow>
void Pool(CpuDevice& device, PoolRow pool_row, const ConstImages& in, const Images& out,
          const PoolRange* rows, const PoolRange* columns) {
  if (out.size() == 0) return;
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(in.row_size());
  auto* folded = scratch.Take<float>(share * WorkersFor(device, out.batch * out.height));
  const int64_t cost = (in.pixels() / out.height + 4 * out.width) * in.channels / 4;
  device.ParallelFor(out.batch * out.height, cost, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t i = begin; i < end; ++i) {
      pool_row(in, i / out.height, rows[i % out.height], columns, folded + thread * share,
               out.Row(0, i), out.width);
    }
  });
}

// Sums pieces that stay in the cache, and then the pieces' sums.
void AverageWholeImages(CpuDevice& device, const ConstImages& in, float factor, float* out) {
  const int64_t channels = in.channels;
  const int64_t piece = std::max<int64_t>(4096 / channels, 8) * 4;
  const int64_t pieces = CeilDiv(in.pixels(), piece);
  Scratch scratch(device);
  float* sums = pieces == 1 ? out : scratch.Take<float>(in.batch * pieces * channels);
  const int64_t cost = std::min(piece, in.pixels()) * channels / 4;
  device.ParallelFor(in.batch * pieces, cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % pieces * piece;
      OAR_DISPATCH(SumPixels)
      (in.Row(i / pieces, 0) + first * channels, std::min(piece, in.pixels() - first), channels,
       pieces == 1 ? factor : 1, sums + i * channels);
    }
  });
  for (int64_t image = 0; image < in.batch && pieces != 1; ++image) {
    OAR_DISPATCH(SumPixels)
    (sums + image * pieces * channels, pieces, channels, factor, out + image * channels);
  }
}

}  // namespace

void MaxPool(CpuDevice& device, const ConstImages& in, const Images& out, const PoolRange* rows,
             const PoolRange* columns) {
  Pool(device, OAR_DISPATCH(kMaxPoolRow), in, out, rows, columns);
}

void AveragePool(CpuDevice& device, const ConstImages& in, const Images& out, const PoolRange* rows,
                 const PoolRange* columns) {
  if (out.pixels() == 1 && in.size() > 0 && rows->end - rows->begin == in.height &&
      columns->end - columns->begin == in.width) {
    AverageWholeImages(device, in, 1 / static_cast<float>(rows->divisor * columns->divisor),
                       out.data);
  } else {
    Pool(device, OAR_DISPATCH(kAveragePoolRow), in, out, rows, columns);
  }
}

}  // namespace oar::cpu
#endif
