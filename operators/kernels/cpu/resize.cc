#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/resize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/arithmetic.h"
#include "operators/kernels/cpu/resize.h"
#include "operators/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

void RepeatColumns(const float* in, std::span<const Sample> columns, int64_t channels, Blend blend,
                   float* out) {
  for (const Sample& x : columns) {
    const float* pixel = in + x.low * channels;
    if (blend.base != nullptr) {
      MapVectors(out, channels, [&](int64_t c, int64_t lanes) OAR_VECTOR_LAMBDA {
        const Vec gate = blend.gate != nullptr ? LoadUpTo(blend.gate + c, lanes) : Splat(1);
        return hn::MulAdd(LoadUpTo(blend.base + c, lanes), gate, LoadUpTo(pixel + c, lanes));
      });
      blend.base += channels;
    } else if (channels < kLanes) {
      CopyFew(pixel, out, channels);
    } else {
      MapVectors(out, channels,
                 [&](int64_t c, int64_t /*lanes*/) OAR_VECTOR_LAMBDA { return Load(pixel + c); });
    }
    out += channels;
  }
}

HWY_INLINE void Mix(const float* low, const float* high, float weight, float* out, int64_t count) {
  MapVectors(out, count, [&](int64_t i, int64_t lanes) OAR_VECTOR_LAMBDA {
    return hn::MulAdd(LoadUpTo(high + i, lanes), Splat(weight),
                      hn::Mul(LoadUpTo(low + i, lanes), Splat(1 - weight)));
  });
}

void MixColumns(const float* in, std::span<const Sample> columns, int64_t channels, float* out) {
  for (const Sample& x : columns) {
    const float* low = in + x.low * channels;
    const float* high = in + x.high * channels;
    if (channels >= kLanes) {
      Mix(low, high, x.weight, out, channels);
    } else {
      for (int64_t c = 0; c < channels; ++c) out[c] = low[c] * (1 - x.weight) + high[c] * x.weight;
    }
    out += channels;
  }
}

// Output rows from `begin` to `end`, counted through the batch. `widened` keeps the last even and
// the last odd input row at the output's width, since neighbouring outputs share them.
void MixRows(const ConstImages& in, const Images& out, const Sample* rows, const Sample* columns,
             int64_t begin, int64_t end, float* widened) {
  const int64_t size = out.row_size();
  int64_t held[2] = {-1, -1};
  const auto widen = [&](int64_t row) HWY_ATTR {
    float* slot = widened + row % 2 * size;
    if (std::exchange(held[row % 2], row) != row) {
      MixColumns(in.Row(0, row), std::span(columns, out.width), in.channels, slot);
    }
    return slot;
  };
  for (int64_t i = begin; i < end; ++i) {
    const Sample& y = rows[i % out.height];
    const int64_t first = i / out.height * in.height;
    Mix(widen(first + y.low), widen(first + y.high), y.weight, out.Row(0, i), size);
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void ResizeNearest(CpuDevice& device, const ConstImages& in, const Images& out, const Sample* rows,
                   const Sample* columns, const Blend& blend) {
  const int64_t size = out.row_size();
  device.ParallelFor(out.batch * out.height, size / 2, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / out.height;
      OAR_DISPATCH(RepeatColumns)
      (in.Row(image, rows[i % out.height].low), std::span(columns, out.width), in.channels,
       {Advance(blend.base, i * size), Advance(blend.gate, image * in.channels)}, out.Row(0, i));
    }
  });
}

void ResizeBilinear(CpuDevice& device, const ConstImages& in, const Images& out, const Sample* rows,
                    const Sample* columns) {
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(2 * out.row_size());
  auto* widened = scratch.Take<float>(share * device.threads());
  device.ParallelFor(
      out.batch * out.height, out.row_size() / 2, [&](int64_t begin, int64_t end, int thread) {
        OAR_DISPATCH(MixRows)(in, out, rows, columns, begin, end, widened + thread * share);
      });
}

}  // namespace oar::cpu
#endif
