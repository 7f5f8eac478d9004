// Pools each region of a feature map to a fixed size.
#include <cmath>
#include <vector>

#include "oar/registry.h"
#include "operators/detection/family.h"

namespace oar {
namespace {

// Bounds the work that one wild box can cause.
constexpr int kMaxSamples = 1024;

struct RoiAlign {
  In x;
  In rois;
  In counts;
  In stated_offsets;
  Out out;
  int height = 1;
  int width = 1;
  float scale = 1;
  int samples = -1;
  bool aligned = false;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Averages bilinear samples over a grid of bins in each region.");
    maker.AddInput(x, "X", "An NCHW feature map.");
    maker.AddInput(rois, "ROIs", "[regions, 4], with a sequence for each image.");
    maker.AddInput(counts, "RoisNum", "The lengths of those sequences.").Optional().OnHost();
    maker.AddInput(stated_offsets, "RoisLod", "Or their offsets.").Optional().OnHost();
    maker.AddOutput(out, "Out", "[regions, C, pooled_height, pooled_width].");
    maker.AddAttr(height, "pooled_height", "The bins down a region.").InRange(1, INT32_MAX);
    maker.AddAttr(width, "pooled_width", "The bins across it.").InRange(1, INT32_MAX);
    maker.AddAttr(scale, "spatial_scale", "From the coordinates of ROIs to those of X.");
    maker.AddAttr(samples, "sampling_ratio", "Samples along a bin's side; below 1, one a pixel.")
        .InRange(INT32_MIN, kMaxSamples - 1);
    maker.AddAttr(aligned, "aligned", "Whether the centre of the first pixel is at 0.5.");
  }

  void InferShape() const {
    CheckInput(x, x.dtype(), Dims::Filled(4, kUnknown));
    CheckInput(rois, x.dtype(), {kUnknown, 4});
    OAR_ENFORCE(rois.dim(0) <= 0 || (x.dim(2) != 0 && x.dim(3) != 0),
                "X has no pixels: ", x.dims());
    out.Set(x.dtype(), {rois.dim(0), x.dim(1), height, width});
  }

  void FindOffsets(std::vector<int64_t>& offsets) const {
    if (stated_offsets) {
      offsets.resize(stated_offsets.numel());
      for (int64_t i = 0; i < std::ssize(offsets); ++i) {
        offsets[i] = stated_offsets.at(i).as<int64_t>();
      }
      OAR_ENFORCE(!offsets.empty() && offsets.front() == 0 && offsets.back() == rois.dim(0) &&
                      std::is_sorted(offsets.begin(), offsets.end()),
                  "RoisLod must rise from 0 to ", rois.dim(0), ", but is ",
                  ToString(std::span<const int64_t>(offsets)));
    } else {
      FindImageOffsets(rois, counts, offsets);
    }
    OAR_ENFORCE(std::ssize(offsets) - 1 == x.dim(0), "X has ", x.dim(0),
                " images, but the regions belong to ", offsets.size() - 1);
  }
};

// The two pixels that a sample lies between, along one axis.
template <class T>
struct Neighbours {
  int64_t low = 0;
  int64_t high = 0;
  T high_weight = 0;

  // False for a sample that is more than a pixel outside, and so counts as 0.
  OAR_HOST_DEVICE bool Find(T position, int64_t pixels) {
    if (!(position >= -1 && position <= static_cast<T>(pixels))) return false;
    position = Larger<T>(position, 0);
    low = Smaller(static_cast<int64_t>(position), pixels - 1);
    high = Smaller(low + 1, pixels - 1);
    high_weight = position - static_cast<T>(low);
    return true;
  }
  OAR_HOST_DEVICE T Blend(T at_low, T at_high) const {
    return at_low * (1 - high_weight) + at_high * high_weight;
  }
};

// Evenly spaced samples along one side of a bin.
template <class T>
struct Samples {
  T first;
  T spacing;
  int count;

  OAR_HOST_DEVICE T operator[](int i) const { return first + static_cast<T>(i) * spacing; }
};

// One bin, for a few channels that share the work of placing its samples.
template <class T>
struct PoolBin {
  static constexpr int64_t kChannels = 16;

  const T* x;
  const T* rois;
  T* out;
  ImageOffsets images;
  IndexCheck check;
  int64_t channels;
  int64_t rows;
  int64_t columns;
  int64_t height;
  int64_t width;
  T scale;
  int samples;
  bool aligned;

  OAR_HOST_DEVICE int64_t groups() const { return (channels + kChannels - 1) / kChannels; }

  OAR_HOST_DEVICE Samples<T> Place(T low, T high, int64_t bin, int64_t bins) const {
    const T shift = aligned ? T{0.5} : T{0};
    const T start = low * scale - shift;
    const T length = high * scale - shift - start;
    const T side = (aligned ? length : Larger<T>(length, 1)) / static_cast<T>(bins);
    int count = samples;
    if (samples <= 0) count = side > 0 ? static_cast<int>(Smaller<T>(std::ceil(side), 1e9)) : 0;
    if (!check(count, kMaxSamples) || count == 0) return {0, 0, 0};
    const T spacing = side / static_cast<T>(count);
    return {start + static_cast<T>(bin) * side + spacing / 2, spacing, count};
  }

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t bins = height * width;
    const int64_t bin = i % bins;
    const int64_t roi = i / bins / groups();
    const int64_t channel = i / bins % groups() * kChannels;
    const int64_t count = Smaller(int64_t{kChannels}, channels - channel);
    const auto box = Rect<T>::Load(rois + 4 * roi);
    const Samples<T> down = Place(box.top, box.bottom, bin / width, height);
    const Samples<T> across = Place(box.left, box.right, bin % width, width);
    const T* planes = x + (images.ImageOf(roi) * channels + channel) * rows * columns;

    T sums[kChannels] = {};
    Neighbours<T> row;
    Neighbours<T> column;
    for (int j = 0; j < down.count; ++j) {
      if (!row.Find(down[j], rows)) continue;
      for (int k = 0; k < across.count; ++k) {
        if (!column.Find(across[k], columns)) continue;
        for (int64_t c = 0; c < count; ++c) {
          const T* upper = planes + (c * rows + row.low) * columns;
          const T* lower = planes + (c * rows + row.high) * columns;
          sums[c] += row.Blend(column.Blend(upper[column.low], upper[column.high]),
                               column.Blend(lower[column.low], lower[column.high]));
        }
      }
    }
    const T share = 1 / static_cast<T>(Larger(down.count * across.count, 1));
    for (int64_t c = 0; c < count; ++c) {
      out[(roi * channels + channel + c) * bins + bin] = sums[c] * share;
    }
  }
};

template <class T>
struct RoiAlignKernel {
  std::vector<int64_t> offsets;

  template <class Device>
  void Compute(const RoiAlign& op, Device& device) {
    Scratch scratch(device);
    op.FindOffsets(offsets);
    const PoolBin<T> pool{op.x.data<T>(),
                          op.rois.data<T>(),
                          op.out.data<T>(),
                          {scratch.Mirror<int64_t>(offsets), op.x.dim(0)},
                          device.CheckIndex("the number of samples along a bin"),
                          op.x.dim(1),
                          op.x.dim(2),
                          op.x.dim(3),
                          op.height,
                          op.width,
                          op.scale,
                          op.samples,
                          op.aligned};
    device.ForEach(op.rois.dim(0) * pool.groups() * op.height * op.width, pool, 500);
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<RoiAlign>("roi_align").Kernels<RoiAlignKernel>(kAllPlaces, kFloatTypes);

  registry.AddPaddle3Rows({{"roi_align", "*", "X ROIs RoisNum"}});
}

}  // namespace oar
