// The images are first put into the channels-last order, so that a point reads whole vectors.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/sample_points.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>

#include "operators/kernels/cpu/arithmetic.h"
#include "operators/kernels/cpu/channels.h"
#include "operators/kernels/cpu/sample_points.h"
#include "operators/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlockQueries = 32;

// The four pixels around each of a vector of points.
struct Corners {
  int32_t pixels[4][kLanes];  // -1 outside the image.
  float weights[4][kLanes];
};

HWY_INLINE Vec InPixels(Vec at, int64_t size, Coordinates coordinates) {
  if (coordinates == Coordinates::kPixels) return at;
  const float margin = coordinates == Coordinates::kToEdges ? 0.5F : 0;
  const float span = static_cast<float>(size - 1) + 2 * margin;
  return hn::MulSub(hn::Add(at, Splat(1)), Splat(span / 2), Splat(margin));
}

// `grid` holds `count` points, of which this takes up to a vector.
HWY_INLINE void FindCorners(const SampledImages& level, const float* grid, int64_t count,
                            Corners& corners) {
  float padded[2 * kLanes];
  if (count < kLanes) {
    std::fill(std::copy_n(grid, 2 * count, padded), std::end(padded), 0.F);
    grid = padded;
  }
  Vec x;
  Vec y;
  hn::LoadInterleaved2(Floats(), grid, x, y);
  x = InPixels(x, level.width, level.coordinates);
  y = InPixels(y, level.height, level.coordinates);
  const Vec left = hn::Floor(x);
  const Vec top = hn::Floor(y);
  const Vec across = hn::Sub(x, left);
  const Vec down = hn::Sub(y, top);
  OAR_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Vec column = i % 2 == 0 ? left : hn::Add(left, Splat(1));
    const Vec row = i < 2 ? top : hn::Add(top, Splat(1));
    const auto inside = hn::And(
        hn::And(hn::Ge(column, Splat(0)), hn::Lt(column, Splat(static_cast<float>(level.width)))),
        hn::And(hn::Ge(row, Splat(0)), hn::Lt(row, Splat(static_cast<float>(level.height)))));
    const auto pixel = hn::Add(hn::Mul(hn::ConvertTo(Ints(), hn::IfThenElseZero(inside, row)),
                                       hn::Set(Ints(), static_cast<int32_t>(level.width))),
                               hn::ConvertTo(Ints(), hn::IfThenElse(inside, column, Splat(-1))));
    hn::StoreU(pixel, Ints(), corners.pixels[i]);
    Store(hn::Mul(i % 2 == 0 ? hn::Sub(Splat(1), across) : across,
                  i < 2 ? hn::Sub(Splat(1), down) : down),
          corners.weights[i]);
  }
}

// Some queries of one image.
struct Block {
  int64_t first;  // Counted through the batch.
  int64_t queries;
  int64_t channels;
  const float* zeros;  // One pixel of them.
  float* sums;         // A row of whole vectors for each query.
  int64_t stride;
  int64_t all_points;  // Of one query.
};

// `weights` is at this level's first point of the block's first query.
void AddLevel(const SampledImages& level, const float* pixels, const float* weights, Block block) {
  const int64_t count = block.queries * level.points;
  const float* grid = level.grid + 2 * block.first * level.points;
  int64_t query = 0;
  int64_t point = 0;
  for (int64_t done = 0; done < count; done += kLanes) {
    Corners corners;
    FindCorners(level, grid + 2 * done, count - done, corners);
    for (int64_t lane = 0; lane < std::min(kLanes, count - done); ++lane) {
      const Vec weight = Splat(weights != nullptr ? weights[query * block.all_points + point] : 1);
      float* sum = block.sums + query * block.stride;
      const float* sources[4];
      OAR_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int64_t pixel = corners.pixels[i][lane];
        sources[i] = pixel < 0 ? block.zeros : pixels + pixel * block.channels;
      }
      for (int64_t c = 0; c < block.channels; c += kLanes) {
        Vec sample = Splat(0);
        OAR_UNROLL
        for (int i = 0; i < 4; ++i) {
          sample = hn::MulAdd(Load(sources[i] + c), Splat(corners.weights[i][lane]), sample);
        }
        Store(hn::MulAdd(sample, weight, Load(sum + c)), sum + c);
      }
      if (++point < level.points) continue;
      point = 0;
      ++query;
    }
  }
}

// One image at a time, which then stays in the cache.
void SumImage(CpuDevice& device, const SampleSums& task, int64_t image) {
  const int64_t channels = task.channels;
  int64_t all_pixels = 0;
  int64_t all_points = 0;
  for (const SampledImages& level : task.levels) {
    all_pixels += level.height * level.width;
    all_points += level.points;
  }
  const int64_t stride = WholeCacheLines(channels);
  Scratch scratch(device);
  auto* zeros = scratch.Take<float>(stride * (1 + kBlockQueries * device.threads()));
  // A pixel is read in whole vectors, whose spare lanes are dropped at the end.
  auto* pixels = scratch.Take<float>(all_pixels * channels + kLanes);
  std::fill_n(pixels + all_pixels * channels, kLanes, 0.F);
  std::fill_n(zeros, stride, 0.F);
  float* to = pixels;
  for (const SampledImages& level : task.levels) {
    const Images images{to, 1, level.height, level.width, channels};
    if (images.size() > 0) ToChannelsLast(device, level.planes + image * images.size(), images);
    to += images.size();
  }
  const auto sum_block = [&](int64_t query, float* sums) {
    const Block block{image * task.queries + query,
                      std::min(kBlockQueries, task.queries - query),
                      channels,
                      zeros,
                      sums,
                      stride,
                      all_points};
    std::fill_n(sums, block.queries * stride, 0.F);
    const float* from = pixels;
    const float* weights = Advance(task.weights, block.first * all_points);
    for (const SampledImages& level : task.levels) {
      AddLevel(level, from, weights, block);
      from += level.height * level.width * channels;
      weights = Advance(weights, level.points);
    }
    Transpose(sums, stride, task.out + image * channels * task.queries + query, task.queries,
              block.queries, channels);
  };
  device.ParallelFor(CeilDiv(task.queries, kBlockQueries), kBlockQueries * all_points * stride,
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t i = begin; i < end; ++i) {
                         sum_block(i * kBlockQueries,
                                   zeros + stride * (1 + thread * kBlockQueries));
                       }
                     });
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void SumSamples(CpuDevice& device, const SampleSums& task) {
  for (int64_t image = 0; image < task.batch; ++image) OAR_DISPATCH(SumImage)(device, task, image);
}

}  // namespace oar::cpu
#endif
