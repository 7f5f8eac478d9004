// A 1x1 layer and the depthwise or 1x1 one after it. The images between them are the widest of a
// mobile network, and both layers would mostly wait for that memory.
#include <algorithm>
#include <cstring>

#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/repeated_rows.h"

namespace oar::cpu {
namespace {

// The floats that may be left to the second-level cache, whole or as a band of rows.
constexpr int64_t kMostWhole = 256 << 10;
constexpr int64_t kBand = 64 << 10;

// Rows of the images between the layers, computed as they are asked for. Each is one product, so
// its sums do not depend on where a thread's share starts.
class Band {
 public:
  Band(const PackedMatrix& weights, const PanelProduct& product, const ConstImages& in,
       int64_t capacity)
      : weights_(weights), product_(product), in_(in), capacity_(capacity) {}

  // Rows `first` to `last` of an image. Neither may go back from one call to the next.
  ConstImages Rows(int64_t first, int64_t last) {
    const int64_t row_size = in_.width * weights_.columns();
    float* const data = product_.c;
    end_ = std::max(end_, first);
    if (last - begin_ > capacity_) {
      if (end_ > first)
        std::memmove(data, data + (first - begin_) * row_size,
                     (end_ - first) * row_size * sizeof(float));
      begin_ = first;
    }
    for (PanelProduct row = product_; end_ < last; ++end_) {
      row.a.data = in_.Row(0, end_);
      row.c = data + (end_ - begin_) * row_size;
      MultiplyDistinctRows(row, weights_, weights_.Whole(in_.width));
    }
    return {data + (first - begin_) * row_size, 1, last - first, in_.width, weights_.columns()};
  }

 private:
  const PackedMatrix& weights_;
  PanelProduct product_;
  ConstImages in_;
  int64_t capacity_;
  int64_t begin_ = 0;  // The rows that it holds.
  int64_t end_ = 0;
};

template <class T>
ImagesOf<T> Some(ImagesOf<T> images, int64_t first, int64_t count) {
  images.data = images.Row(first, 0);
  images.batch = count;
  return images;
}

// Takes a few pixels at a time through both layers.
void RunTwoProducts(CpuDevice& device, const PackedMatrix& first, const Epilogue& epilogue,
                    const PackedMatrix& second, const ConvArgs& args) {
  constexpr int64_t kTogether = 2 * kFloatTileRows;
  const int64_t pixels = args.in.batch * args.in.pixels();
  const int64_t inputs = first.rows();
  const int64_t width = first.columns();
  const int64_t outputs = second.columns();
  const int64_t threads = device.threads();
  const int64_t band_size = WholeCacheLines(kTogether * width);
  Scratch scratch(device);
  auto* const bands = scratch.Take<float>(band_size * threads);
  if (pixels < kTogether * threads) {  // The threads divide the panels instead.
    Gemm(device, pixels, args.in.data, inputs, first, bands, width, epilogue);
    return Gemm(device, pixels, bands, width, second, args.out.data, outputs, args.epilogue);
  }
  // As much as those two would take, so that a smaller image never needs more than a larger one.
  const int64_t share =
      std::max(first.WorkingFloats(kTogether * threads), second.WorkingFloats(kTogether * threads));
  float* const shares = share > 0 ? scratch.Take<float>(share * threads) : nullptr;
  const float* const end = args.out.data + (pixels - 1) * outputs;
  const float* const streamed_end = IsStreamed(args.out.size(), device.threads()) ? end : nullptr;
  Work work = ProductWork(first.kernel(), pixels, inputs + outputs, width);
  work.panels = 1;
  const int64_t ahead[] = {kTogether * inputs};
  ForEachRegion(device, work, [&](const Region& region, int thread) {
    float* const band = bands + thread * band_size;
    float* const memory = shares + thread * share;
    for (int64_t at = region.begin; at < region.end; at += kTogether) {
      const int64_t count = std::min(kTogether, region.end - at);
      Patches in{args.in.data + at * inputs, inputs, inputs};
      if (FetchesInputs(args.in.size(), inputs)) in.upcoming = ahead;
      MultiplyDistinctRows({in, band, width, epilogue, nullptr, memory}, first, first.Whole(count));
      Epilogue last = args.epilogue;
      last.residual = Advance(last.residual, at * outputs);
      MultiplyDistinctRows(
          {{band, width, width}, args.out.data + at * outputs, outputs, last, streamed_end, memory},
          second, second.Whole(count));
    }
  });
}

}  // namespace

void ConvFilter::RunAfter(CpuDevice& device, const ConvFilter& pointwise, const Epilogue& epilogue,
                          const ConvArgs& args) const {
  if (args.out.size() == 0) return;
  if (depthwise_) return RunDepthwiseAfter(device, pointwise, epilogue, args);
  RunTwoProducts(device, pointwise.groups_[0], epilogue, groups_[0], args);
}

void ConvFilter::RunDepthwiseAfter(CpuDevice& device, const ConvFilter& pointwise,
                                   const Epilogue& epilogue, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const int64_t row_size = in.width * out.channels;
  // Either way takes this much, so that a smaller image never needs more than a larger one did.
  const int64_t least = std::min(in.batch * in.height * row_size, kMostWhole);
  Scratch scratch(device);
  if (in.height * row_size <= kMostWhole) {
    const int64_t together =
        std::min(kMostWhole / std::max<int64_t>(in.height * row_size, 1), in.batch);
    auto* const between = scratch.Take<float>(least);
    for (int64_t first = 0; first < in.batch; first += together) {
      const int64_t count = std::min(together, in.batch - first);
      pointwise.Run(device, {Some(in, first, count),
                             {between, count, in.height, in.width, out.channels},
                             0,
                             0,
                             epilogue});
      Run(device, {{between, count, in.height, in.width, out.channels},
                   Some(out, first, count),
                   args.pad_top,
                   args.pad_left,
                   args.epilogue});
    }
    return;
  }

  const PackedMatrix& weights = pointwise.groups_[0];
  const FilterAxis& axis = shape_.y;
  const int64_t capacity = std::min(std::max(kBand / row_size, 2 * axis.extent()), in.height);
  const int64_t band_size = WholeCacheLines(capacity * row_size);
  const int64_t share = band_size + weights.WorkingFloats(in.width);
  auto* const shares = scratch.Take<float>(std::max(share * device.threads(), least));
  // Neighbouring parts compute a few rows twice, so there are as few as keep the threads busy, and
  // let a run be stopped soon.
  const int64_t threads = device.threads();
  const int64_t parts = std::min(threads * CeilDiv(out.height, 64 * threads), out.height);
  const int64_t cost = in.height * row_size / parts * (in.channels + shape_.depth()) / 8;
  const bool streams = IsStreamed(out.size(), device.threads());
  Patches pixels{nullptr, in.channels, in.channels};
  const int64_t next_row[] = {in.row_size()};
  if (FetchesInputs(in.size(), in.channels)) pixels.upcoming = next_row;
  device.ParallelFor(in.batch * parts, cost, [&](int64_t begin, int64_t end, int thread) {
    float* const own = shares + thread * share;
    const PanelProduct product{pixels, own, out.channels, epilogue, nullptr, own + band_size};
    for (int64_t i = begin; i < end; ++i) {
      Band band(weights, product, Some(in, i / parts, 1), capacity);
      for (int64_t y = i % parts * out.height / parts; y < (i % parts + 1) * out.height / parts;
           ++y) {
        const int64_t top = y * axis.stride - args.pad_top;
        const int64_t first = std::clamp<int64_t>(top, 0, in.height);
        const int64_t last = std::clamp<int64_t>(top + axis.extent(), 0, in.height);
        const Images row{out.Row(i / parts, y), 1, 1, out.width, out.channels};
        DepthwiseConv(shape_, depthwise_.get(),
                      {band.Rows(first, last), row, first - top, args.pad_left, args.epilogue},
                      streams);
      }
    }
  });
}

}  // namespace oar::cpu
