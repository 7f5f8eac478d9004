// Depthwise convolution: a few neighbouring outputs of one vector of channels stay in registers,
// and each input is loaded once for all of them.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/depthwise.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <cmath>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/tile-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// One row of the output. `in` and `weights` start at the first filter row inside the image.
struct Row {
  const FilterAxis& axis;
  const ConvArgs& args;
  const float* in;
  int64_t in_step;  // From one filter row to the next.
  const float* weights;
  int64_t filter_rows;
  int64_t new_rows;  // How many of the last ones must come from beyond the cache.
  float* out;
  int64_t first_channel;  // These are computed: whole vectors, or else all up to the last.
  int64_t end_channel;
  int64_t first_pixel;  // And these: whole tiles, or else all up to the last.
  int64_t end_pixel;
};

// The neighbouring outputs that stay in registers together.
constexpr int kTilePixels = 8;

// Every nth pixel of a row, where n is the dilation. Among themselves they have none.
struct Phase {
  int64_t step;  // From one pixel to the next.
  int64_t left;  // Where the first output's first input lies in its row; below 0 in the padding.
  float* out;
  int64_t width;
};

// Adds one filter row. Bit i of `inside` says that input column i is no padding.
template <int kSize, int kStride, bool kEdge, int kCount>
HWY_INLINE void AddFilterRow(const float* in, int64_t at, int64_t step, const float* weights,
                             int64_t channels, uint32_t inside, Vec (&sums)[kCount]) {
  Vec taps[kSize];
  OAR_UNROLL
  for (int tap = 0; tap < kSize; ++tap) taps[tap] = Load(weights + tap * channels);
  OAR_UNROLL
  for (int column = 0; column < (kCount - 1) * kStride + kSize; ++column, at += step) {
    if (kEdge && HWY_UNLIKELY((inside >> column & 1) == 0)) continue;
    const Vec value = Load(in + at);
    OAR_UNROLL
    for (int tap = 0; tap < kSize; ++tap) {
      const int offset = column - tap;
      if (offset < 0 || offset % kStride != 0 || offset / kStride >= kCount) continue;
      sums[offset / kStride] = hn::MulAdd(value, taps[tap], sums[offset / kStride]);
    }
  }
}

// A tile goes through memory in too odd an order for the hardware to fetch ahead of it. So with
// each vector of channels, from `channel` on, it fetches a like share of the next tile's memory.
// After the last tile of a strip, that is the strip's first in the row below.
template <int kSize, int kStride, int kCount>
HWY_INLINE void PrefetchNextTile(const Row& row, int64_t x, int64_t channel) {
  const int64_t channels = row.args.in.channels;
  const bool turns = x + kCount >= row.end_pixel;
  const int64_t at = (turns ? row.first_pixel : x + kCount) * channels + channel * kCount;
  PrefetchToWrite(row.out + at + (turns ? row.args.out.row_size() : 0), kCount * kLanes);
  const int64_t ahead = at * kStride + (kSize - kStride - row.args.pad_left) * channels +
                        (turns ? row.new_rows * row.in_step : 0);
  for (int64_t i = row.filter_rows - row.new_rows; i < row.filter_rows; ++i) {
    Prefetch(row.in + i * row.in_step + ahead, kCount * kStride * kLanes);
  }
}

// The kCount pixels from `x`. The last vector of channels overlaps the one before it.
template <int kSize, int kStride, bool kEdge, int kCount>
HWY_NOINLINE void RunTile(const Row& row, const Phase& phase, int64_t x, uint32_t inside) {
  const Epilogue& epilogue = row.args.epilogue;
  const int64_t channels = row.args.in.channels;
  const int64_t step = phase.step;
  const int64_t left = phase.left + x * kStride * step;
  const int64_t count = kEdge ? phase.width - x : kCount;
  for (int64_t next = row.first_channel, end = row.end_channel; next < end; next += kLanes) {
    const int64_t c = std::min(next, channels - kLanes);
    if (row.new_rows > 0) PrefetchNextTile<kSize, kStride, kCount>(row, x, next);
    Vec sums[kCount];
    const Vec bias = epilogue.bias != nullptr ? Load(epilogue.bias + c) : Splat(0);
    OAR_UNROLL
    for (Vec& sum : sums) sum = bias;
    for (int64_t i = 0; i < row.filter_rows; ++i) {
      AddFilterRow<kSize, kStride, kEdge>(row.in + i * row.in_step, left + c, step,
                                          row.weights + i * kSize * channels + c, channels, inside,
                                          sums);
    }
    ActivateTile(epilogue.activation, sums);
    float* out = phase.out + x * step + c;
    OAR_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (i < count) Store(sums[i], out + i * step);
    }
  }
}

// There is a dilation only with a stride of 1.
template <int kSize, int kStride, int kCount = kTilePixels>
void RunRow(const Row& row) {
  constexpr int64_t kColumns = (kCount - 1) * kStride + kSize;
  const ConvArgs& args = row.args;
  const int64_t dilation = row.axis.dilation;
  const int64_t channels = args.in.channels;
  // How many of a phase's pixels lie within `pixels` of its first.
  const auto within = [dilation](int64_t pixels) {
    return dilation == 1 ? pixels : CeilDiv(pixels, dilation);
  };
  for (int64_t start = 0; start < std::min(dilation, args.out.width); ++start) {
    const int64_t pad = args.pad_left - start;
    const Phase phase{dilation * channels, -pad * channels, row.out + start * channels,
                      within(args.out.width - start)};
    const int64_t in_begin = within(pad);
    const int64_t in_end = within(pad + args.in.width);
    for (int64_t x = row.first_pixel; x < std::min(phase.width, row.end_pixel); x += kCount) {
      const int64_t first = std::clamp<int64_t>(in_begin - x * kStride, 0, kColumns);
      const int64_t end = std::clamp<int64_t>(in_end - x * kStride, first, kColumns);
      const uint32_t inside = (1U << end) - (1U << first);
      if (x + kCount <= phase.width && end - first == kColumns) {
        RunTile<kSize, kStride, false, kCount>(row, phase, x, inside);
      } else if (x + kCount / 2 < phase.width) {
        RunTile<kSize, kStride, true, kCount>(row, phase, x, inside);
      } else {
        RunTile<kSize, kStride, true, kCount / 2>(row, phase, x, inside);
      }
    }
  }
}

// From one tap's weights to the next.
HWY_INLINE int64_t TapStride(int64_t channels) { return std::max(channels, kLanes); }

// One pixel, for any filter and any number of channels.
void RunPixel(const Row& row, int64_t x) {
  const ConvArgs& args = row.args;
  const int64_t channels = args.in.channels;
  const float* bias = args.epilogue.bias;
  for (int64_t c = row.first_channel; c < row.end_channel; c += kLanes) {
    const int64_t lanes = channels - c;
    Vec sum[] = {bias != nullptr ? LoadUpTo(bias + c, lanes) : Splat(0)};
    for (int64_t tap = 0; tap < row.axis.size; ++tap) {
      const int64_t column = x * row.axis.stride + tap * row.axis.dilation - args.pad_left;
      if (column < 0 || column >= args.in.width) continue;
      Vec part = Splat(0);
      for (int64_t i = 0; i < row.filter_rows; ++i) {
        const float* weights = row.weights + (i * row.axis.size + tap) * TapStride(channels);
        part = hn::MulAdd(LoadUpTo(row.in + i * row.in_step + column * channels + c, lanes),
                          LoadUpTo(weights + c, lanes), part);
      }
      sum[0] = hn::Add(sum[0], part);
    }
    ActivateTile(args.epilogue.activation, sum);
    StoreUpTo(sum[0], row.out + x * channels + c, lanes);
  }
}

// kCount vectors, `pixels` apart from pixel `x` on, that touch no padding. Lanes beyond those
// pixels are stored too, and must be overwritten later.
template <int kCount>
HWY_INLINE void RunInside(const Row& row, int64_t x, int64_t pixels, int64_t c, Vec bias) {
  const int64_t channels = row.args.in.channels;
  const int64_t step = pixels * row.axis.stride * channels;
  Vec sums[kCount];
  OAR_UNROLL
  for (Vec& sum : sums) sum = bias;
  const float* weights = Advance(row.weights, c);
  for (int64_t i = 0; i < row.filter_rows; ++i) {
    const float* in =
        row.in + i * row.in_step + (x * row.axis.stride - row.args.pad_left) * channels + c;
    for (int64_t tap = 0; tap < row.axis.size; ++tap, weights += TapStride(channels)) {
      const Vec weight = Load(weights);
      const float* first = in + tap * row.axis.dilation * channels;
      OAR_UNROLL
      for (int j = 0; j < kCount; ++j)
        sums[j] = hn::MulAdd(Load(first + j * step), weight, sums[j]);
    }
  }
  ActivateTile(row.args.epilogue.activation, sums);
  OAR_UNROLL
  for (int j = 0; j < kCount; ++j) Store(sums[j], row.out + (x + j * pixels) * channels + c);
}

// For any filter and any number of channels. With few channels and a stride of 1, a vector holds
// several pixels.
void RunAnyRow(const Row& row) {
  constexpr int kCount = 8;
  const ConvArgs& args = row.args;
  const FilterAxis& axis = row.axis;
  const int64_t channels = args.in.channels;
  const float* bias = args.epilogue.bias;
  float repeated[kLanes] = {};
  if (channels < kLanes && bias != nullptr) {
    for (int64_t i = 0; i < kLanes; ++i)
      repeated[i] = i < channels ? bias[i] : repeated[i - channels];
    bias = repeated;
  }
  const int64_t pixels = axis.stride == 1 ? std::max<int64_t>(kLanes / channels, 1) : 1;
  const int64_t touched = CeilDiv(kLanes, channels);
  // The pixels at which a vector may start.
  const int64_t begin = std::min(CeilDiv(args.pad_left, axis.stride), args.out.width);
  const int64_t end =
      std::min(args.out.width - touched + 1,
               CeilDiv(args.in.width + args.pad_left - axis.extent() - touched + 2, axis.stride));
  const int64_t last =
      end - 1 - (kCount - 1) * pixels;  // The last tile overlaps the one before it.
  int64_t x = 0;
  for (; x < begin; ++x) RunPixel(row, x);
  for (; last >= begin && x < end; x += kCount * pixels) {
    x = std::min(x, last);
    for (int64_t next = row.first_channel; next < row.end_channel; next += kLanes) {
      const int64_t c = std::min(next, TapStride(channels) - kLanes);
      RunInside<kCount>(row, x, pixels, c, bias != nullptr ? Load(bias + c) : Splat(0));
    }
  }
  for (; x < args.out.width; ++x) RunPixel(row, x);
}

auto RowFunction(const FilterAxis& axis, int64_t channels) {
  if (channels >= kLanes && axis.stride <= (axis.dilation == 1 ? 2 : 1)) {
    // Pixels that lie a multiple of 1 KiB apart compete for the same few sets of the cache.
    if (axis.size == 3 && axis.stride == 1 && channels % 256 == 0) return RunRow<3, 1, 4>;
    if (axis.size == 3) return axis.stride == 1 ? RunRow<3, 1> : RunRow<3, 2>;
    if (axis.size == 5) return axis.stride == 1 ? RunRow<5, 1> : RunRow<5, 2>;
    if (axis.size == 7 && axis.stride == 1) return RunRow<7, 1>;
  }
  return RunAnyRow;
}

// The width of the strips in which an image is computed. The rows that a filter covers should stay
// in the second-level cache until their last use, which the whole rows of a line of text do not.
int64_t StripWidth(const FilterShape& shape, const ConvArgs& args) {
  constexpr int64_t kMostWhole = 64 << 10;  // Floats under the filter.
  constexpr int64_t kMostInStrip = 48 << 10;
  const int64_t for_each_output = shape.y.size * shape.x.stride * shape.groups;
  if (args.out.width * for_each_output <= kMostWhole || shape.y.size <= shape.y.stride ||
      shape.x.dilation > 1) {
    return args.out.width;
  }
  return std::max<int64_t>(kMostInStrip / for_each_output / kTilePixels, 1) * kTilePixels;
}

// Rows count through the whole batch.
void RunRows(const FilterShape& shape, const float* weights, const ConvArgs& whole, bool streams,
             int64_t begin, int64_t end, int64_t first_channel, int64_t end_channel) {
  const auto run_row = RowFunction(shape.x, shape.groups);
  // A residual is rare here, so it is added to the stored row.
  const Epilogue& epilogue = whole.epilogue;
  const bool afterwards = epilogue.residual != nullptr || !epilogue.activation.fits_in_registers();
  ConvArgs args = whole;
  if (afterwards) args.epilogue.activation = {};
  const int64_t step = shape.y.dilation;
  const int64_t size = args.out.row_size();
  // What is computed of a row lies in one run, or else in one for each pixel.
  const bool has_all = end_channel - first_channel == shape.groups;
  const int64_t run = has_all ? size : end_channel - first_channel;
  const int64_t run_step = has_all ? size : shape.groups;
  const int64_t new_rows = streams ? shape.y.stride : 0;
  const int64_t width = args.out.width;
  const bool has_strips = run_row != RunAnyRow && !afterwards && end - begin > 1;
  const int64_t strip = has_strips ? StripWidth(shape, args) : width;
  for (int64_t x = 0; x < width; x += strip) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t top = i % args.out.height * shape.y.stride - args.pad_top;
      const int64_t first = top < 0 ? CeilDiv(-top, step) : 0;
      const int64_t rows = std::min(shape.y.size, CeilDiv(args.in.height - top, step)) - first;
      float* out = args.out.Row(0, i);
      run_row({shape.x, args,
               rows > 0 ? args.in.Row(i / args.out.height, top + first * step) : nullptr,
               step * args.in.row_size(),
               rows > 0 ? weights + first * shape.x.size * TapStride(shape.groups) : nullptr, rows,
               std::min(rows, new_rows), out, first_channel, end_channel, x,
               std::min(x + strip, width)});
      for (int64_t at = first_channel; afterwards && at < size; at += run_step) {
        if (epilogue.residual != nullptr)
          Binary(BinaryOp::kAdd, out + at, epilogue.residual + i * size + at, out + at, run);
        Activate(epilogue.activation, out + at, out + at, run);
      }
    }
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

namespace {

// Fewer channels than any vector has do best with the widest, which holds more pixels.
int64_t LanesOf(const FilterShape& shape) {
  return shape.groups < 8 ? Lanes() : LanesFor(shape.groups);
}

// Threads divide the channels at these.
Panels ChannelPanels(const FilterShape& shape) { return {shape.groups, LanesOf(shape), 4}; }

}  // namespace

PackedFloats PackDepthwise(const Device& device, const float* weights, const FilterShape& shape,
                           const float* scales) {
  const int64_t taps = shape.y.size * shape.x.size;
  const int64_t stride = std::max(shape.groups, LanesOf(shape));
  PackedFloats packed = NewPackedFloats(device, taps * stride);
  for (int64_t i = 0; i < stride; ++i) {
    const int64_t channel = i % shape.groups;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float weight =
          weights[channel * taps + tap] * (scales != nullptr ? scales[channel] : 1);
      packed.get()[tap * stride + i] = std::fpclassify(weight) == FP_SUBNORMAL ? 0 : weight;
    }
  }
  return packed;
}

void DepthwiseConv(const FilterShape& shape, const float* weights, const ConvArgs& args,
                   bool streams) {
  OAR_DISPATCH_LANES(LanesOf(shape), RunRows)
  (shape, weights, args, streams, 0, args.out.batch * args.out.height, 0, shape.groups);
}

Work DepthwiseWork(const FilterShape& shape, const ConvArgs& args) {
  constexpr int64_t kBytes = sizeof(float);
  return {.rows = args.out.batch * args.out.height,
          .panels = ChannelPanels(shape).size(),
          .operations = args.out.size() * shape.depth() / 8,
          .weight_bytes = shape.depth() * shape.groups * kBytes,
          .other_bytes = (args.in.size() + args.out.size()) * kBytes};
}

void DepthwiseConv(CpuDevice& device, const FilterShape& shape, const float* weights,
                   const ConvArgs& args) {
  const bool streams = shape.x.dilation == 1 && IsStreamed(args.in.size(), device.threads());
  const Panels panels = ChannelPanels(shape);
  ForEachRegion(device, DepthwiseWork(shape, args), [&](const Region& region, int /*thread*/) {
    const Panel last = panels[region.end_panel - 1];
    OAR_DISPATCH_LANES(last.lanes, RunRows)
    (shape, weights, args, streams, region.begin, region.end, panels[region.first_panel].column,
     last.column + last.width);
  });
}

}  // namespace oar::cpu
#endif
