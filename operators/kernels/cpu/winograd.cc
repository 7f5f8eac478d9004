// Winograd's F(4x4, 3x3): a tile of 4 by 4 outputs takes 36 products for each pair of channels,
// not 144. The points are 0, +-sqrt(1/2), +-sqrt(2) and infinity, which round less than the usual
// 0, +-1 and +-2.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/winograd.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <cmath>
#include <numbers>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

constexpr float kFar = std::numbers::sqrt2_v<float>;
constexpr float kNear = kFar / 2;

// Six inputs in a row become their values at the six points.
HWY_INLINE void ToPoints(const Vec (&in)[6], float* to, int64_t stride) {
  const Vec near_even = hn::NegMulAdd(in[2], Splat(2), in[4]);
  const Vec near_odd = hn::NegMulAdd(in[1], Splat(2), in[3]);
  const Vec far_even = hn::NegMulAdd(in[2], Splat(0.5F), in[4]);
  const Vec far_odd = hn::NegMulAdd(in[1], Splat(0.5F), in[3]);
  Store(hn::NegMulAdd(in[2], Splat(2.5F), hn::Add(in[0], in[4])), to);
  Store(hn::MulAdd(near_odd, Splat(kNear), near_even), to + stride);
  Store(hn::NegMulAdd(near_odd, Splat(kNear), near_even), to + 2 * stride);
  Store(hn::MulAdd(far_odd, Splat(kFar), far_even), to + 3 * stride);
  Store(hn::NegMulAdd(far_odd, Splat(kFar), far_even), to + 4 * stride);
  Store(hn::NegMulAdd(in[3], Splat(2.5F), hn::Add(in[1], in[5])), to + 5 * stride);
}

// The products at the six points become four outputs in a row.
HWY_INLINE void FromPoints(const float* from, int64_t stride, Vec (&out)[4]) {
  Vec at[6];
  OAR_UNROLL
  for (int i = 0; i < 6; ++i) at[i] = Load(from + i * stride);
  const Vec near_even = hn::Add(at[1], at[2]);
  const Vec near_odd = hn::Sub(at[1], at[2]);
  const Vec far_even = hn::Add(at[3], at[4]);
  const Vec far_odd = hn::Sub(at[3], at[4]);
  out[0] = hn::Add(hn::Add(at[0], near_even), far_even);
  out[1] = hn::MulAdd(near_odd, Splat(kNear), hn::Mul(far_odd, Splat(kFar)));
  out[2] = hn::MulAdd(near_even, Splat(0.5F), hn::Add(far_even, far_even));
  out[3] = hn::MulAdd(near_odd, Splat(kNear / 2), hn::MulAdd(far_odd, Splat(2 * kFar), at[5]));
}

// Writes 36 rows of channels, `stride` apart.
void TransformInput(const ConvArgs& args, const Corner& tile, const float* zeros, float* to,
                    int64_t stride) {
  const auto [image, y, x] = tile;
  const ConstImages& in = args.in;
  const int64_t channels = in.channels;
  const float* pixels[6][6];
  for (int64_t i = 0, row = y - args.pad_top; i < 6; ++i, ++row) {
    const float* start = row >= 0 && row < in.height ? in.Row(image, row) : nullptr;
    OAR_UNROLL
    for (int64_t j = 0; j < 6; ++j) {
      const int64_t column = x - args.pad_left + j;
      pixels[i][j] = start && column >= 0 && column < in.width ? start + column * channels : zeros;
    }
  }
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    alignas(64) float half[6][6][kLanes];
    Vec row[6];
    for (int i = 0; i < 6; ++i) {
      OAR_UNROLL
      for (int j = 0; j < 6; ++j) row[j] = Load(pixels[i][j] + c);
      ToPoints(row, &half[0][0][0] + i * kLanes, 6 * kLanes);
    }
    for (int j = 0; j < 6; ++j) {
      OAR_UNROLL
      for (int i = 0; i < 6; ++i) row[i] = Load(half[j][i]);
      ToPoints(row, to + j * stride + c, 6 * stride);
    }
  }
}

void TransformOutput(const ConvArgs& args, const Corner& tile, const float* from, int64_t stride) {
  const auto [image, y, x] = tile;
  const Images& out = args.out;
  const Epilogue& epilogue = args.epilogue;
  const int64_t channels = out.channels;
  const int64_t rows = std::min<int64_t>(4, out.height - y);
  const int64_t columns = std::min<int64_t>(4, out.width - x);
  float* const first = out.Row(image, y) + x * channels;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    alignas(64) float half[4][6 * kLanes];
    Vec row[4];
    for (int j = 0; j < 6; ++j) {
      FromPoints(from + j * stride + c, 6 * stride, row);
      OAR_UNROLL
      for (int i = 0; i < 4; ++i) Store(row[i], half[i] + j * kLanes);
    }
    const Vec bias = epilogue.bias != nullptr ? Load(epilogue.bias + c) : Splat(0);
    for (int64_t i = 0; i < rows; ++i) {
      FromPoints(half[i], kLanes, row);
      float* to = first + i * out.row_size() + c;
      const float* residual = Advance(epilogue.residual, to - out.data);
      OAR_UNROLL
      for (int j = 0; j < 4; ++j) {
        row[j] = hn::Add(row[j], bias);
        if (residual && j < columns) row[j] = hn::Add(row[j], Load(residual + j * channels));
      }
      ActivateTile(epilogue.activation, row);
      OAR_UNROLL
      for (int j = 0; j < 4; ++j) {
        if (j < columns) Store(row[j], to + j * channels);
      }
    }
  }
  for (int64_t i = 0; i < rows && !epilogue.activation.fits_in_registers(); ++i) {
    float* stored = first + i * out.row_size();
    Activate(epilogue.activation, stored, stored, columns * channels);
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {
namespace {

constexpr int64_t kPoints = 36;

// The tiles that share one pass over the filter. Few are cut finer, for the threads' sake.
int64_t BlockOf(int64_t tiles) { return tiles <= 8 ? 4 : tiles <= 96 ? 8 : 12; }

int64_t TilesOf(const Images& out) {
  return out.batch * CeilDiv(out.height, 4) * CeilDiv(out.width, 4);
}

// Fetches one of kPoints parts of what the block that starts at `tile` reads. Spread between the
// products, this hides the wait for an image that is larger than the second-level cache.
void PrefetchInput(const ConvArgs& args, const Corner& tile, int64_t block, int64_t part) {
  const ConstImages& in = args.in;
  const int64_t y = tile.y - args.pad_top + part / 6;
  if (in.size() < kStreamedFrom || y < 0 || y >= in.height) return;
  const int64_t size = WholeCacheLines((4 * block + 2) * in.channels / 6);
  const int64_t at = std::max<int64_t>(tile.x - args.pad_left, 0) * in.channels + part % 6 * size;
  // What lies past the end of this row is read from the start of the next row of tiles.
  const int64_t inside = std::clamp<int64_t>(in.row_size() - at, 0, size);
  if (inside > 0) Prefetch(in.Row(tile.image, y) + at, inside);
  if (y + 4 < in.height && inside < size && at + size <= 2 * in.row_size()) {
    Prefetch(in.Row(tile.image, y + 3) + at + inside, size - inside);
  }
}

// Three weights in a row become their values at the six points, over the interpolation's divisors.
void WeightsToPoints(const float* from, int64_t from_stride, float* to, int64_t to_stride) {
  constexpr double kFar = std::numbers::sqrt2;
  const double a = from[0];
  const double b = from[from_stride];
  const double c = from[2 * from_stride];
  const double values[] = {a,
                           (a + c / 2 + b * (kFar / 2)) * (-2. / 3),
                           (a + c / 2 - b * (kFar / 2)) * (-2. / 3),
                           (a + c * 2 + b * kFar) * (1. / 6),
                           (a + c * 2 - b * kFar) * (1. / 6),
                           c};
  for (int i = 0; i < 6; ++i) to[i * to_stride] = static_cast<float>(values[i]);
}

}  // namespace

std::vector<PackedMatrix> PackWinograd(const float* weights, const FilterShape& shape) {
  const auto suits = [](const FilterAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // The filter grows fourfold. The largest ones meet small images, and would wait for memory.
  const int64_t pairs = shape.inputs * shape.outputs;
  if (!suits(shape.y) || !suits(shape.x) || shape.groups > 1 || pairs > int64_t{256} * 256 ||
      std::min(shape.inputs, shape.outputs) < std::max<int64_t>(Lanes(), 8)) {
    return {};
  }
  const int64_t stride = pairs + 16;  // A power of two would crowd one set of the cache.
  std::vector<float> points(kPoints * stride);
  for (int64_t pair = 0; pair < pairs; ++pair, weights += 9) {
    float half[6 * 3];
    for (int64_t j = 0; j < 3; ++j) WeightsToPoints(weights + j, 3, half + j, 3);
    for (int64_t i = 0; i < 6; ++i) {
      WeightsToPoints(half + 3 * i, 1, &points[6 * i * stride + pair], stride);
    }
  }
  std::vector<PackedMatrix> filter;
  for (int64_t point = 0; point < kPoints; ++point) {
    filter.emplace_back(&points[point * stride], shape.inputs, shape.outputs, 1, shape.inputs);
  }
  return filter;
}

// Both costs count multiply-adds; a tile's transforms take as long as about 250 for each channel.
bool WinogradPays(const ConvArgs& args) {
  const int64_t tiles = TilesOf(args.out);
  const int64_t pairs = args.in.channels * args.out.channels;
  const int64_t tile_cost = kPoints * pairs + 250 * (args.in.channels + args.out.channels);
  const int64_t direct_cost = 9 * pairs * args.out.batch * args.out.pixels();
  return !args.planar_input && tiles >= 4 && (tiles + 1) * tile_cost < direct_cost;
}

void WinogradConv(CpuDevice& device, std::span<const PackedMatrix> filter, const ConvArgs& args) {
  const int64_t inputs = args.in.channels;
  const int64_t outputs = args.out.channels;
  const int64_t across = CeilDiv(args.out.width, 4);
  const int64_t down = CeilDiv(args.out.height, 4);
  const int64_t tiles = TilesOf(args.out);
  const int64_t block = BlockOf(tiles);
  // An odd number of cache lines spreads the points over the cache's sets.
  const int64_t in_stride = WholeCacheLines(block * inputs) | 16;
  const int64_t out_stride = WholeCacheLines(block * outputs) | 16;
  const int64_t share = kPoints * (in_stride + out_stride);
  Scratch scratch(device);
  auto* const shares = scratch.Take<float>(share * device.threads() + inputs);
  float* const zeros = shares + share * device.threads();
  std::fill_n(zeros, inputs, 0.F);

  const auto corner = [=](int64_t tile) {
    return Corner{tile / across / down, tile / across % down * 4, tile % across * 4};
  };
  const auto run_block = [&](int64_t first, int64_t count, float* points) {
    float* const products = points + kPoints * in_stride;
    for (int64_t i = 0; i < count; ++i) {
      OAR_DISPATCH(TransformInput)(args, corner(first + i), zeros, points + i * inputs, in_stride);
    }
    PanelProduct product{{points, inputs, inputs}, products, outputs};
    const Corner next = corner(std::min(first + count, tiles - 1));
    for (int64_t point = 0; point < kPoints; ++point) {
      PrefetchInput(args, next, block, point);
      MultiplyPanels(product, filter[point], 0, count);
      product.a.data += in_stride;
      product.c += out_stride;
    }
    for (int64_t i = 0; i < count; ++i) {
      OAR_DISPATCH(TransformOutput)(args, corner(first + i), products + i * outputs, out_stride);
    }
  };
  device.ParallelFor(CeilDiv(tiles, block), block * kPoints * inputs * outputs / 8,
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t first = begin * block; first < end * block; first += block) {
                         run_block(first, std::min(block, tiles - first), shares + thread * share);
                       }
                     });
}

}  // namespace oar::cpu
#endif
