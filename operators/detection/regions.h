// What the ops that pool regions of a feature map share.
#pragma once

#include <vector>

#include "operators/detection/family.h"

namespace oar {

struct RegionPooling {
  In x;
  In rois;
  In counts;
  In stated_offsets;
  Out out;
  int height = 1;
  int width = 1;
  float scale = 1;

  // The inputs X and ROIs, the ways to give each image's regions, and Out.
  void MakeSlots(OpProtoMaker& maker);
  void MakeBins(OpProtoMaker& maker);
  int64_t channels() const;  // Of `x`, whose rank it checks.
  // Checks the regions, and describes `out`.
  void InferOutput(int64_t out_channels, int64_t coordinates = 4) const;
  // The first region of each image, and the number of regions.
  void FindOffsets(std::vector<int64_t>& offsets) const;
};

// One element of the output.
struct Bin {
  int64_t roi;
  int64_t channel;
  int64_t row;
  int64_t column;
};

// The op as a functor sees it.
template <class T>
struct Regions {
  const T* x;
  const T* rois;
  T* out;
  ImageOffsets images;
  int64_t channels;
  int64_t rows;
  int64_t columns;
  int64_t out_channels;
  int64_t height;
  int64_t width;
  T scale;

  // `offsets` is the kernel's room for them.
  static Regions Of(const RegionPooling& op, std::vector<int64_t>& offsets, Scratch& scratch) {
    op.FindOffsets(offsets);
    return {op.x.data<T>(),   op.rois.data<T>(),
            op.out.data<T>(), {scratch.Mirror<int64_t>(offsets), op.x.dim(0)},
            op.x.dim(1),      op.x.dim(2),
            op.x.dim(3),      op.out.dim(1),
            op.height,        op.width,
            op.scale};
  }

  OAR_HOST_DEVICE Bin BinOf(int64_t i) const {
    const int64_t plane = i / (height * width);
    return {plane / out_channels, plane % out_channels, i / width % height, i % width};
  }
  // A channel of the image that a region is in.
  OAR_HOST_DEVICE const T* Plane(int64_t roi, int64_t channel) const {
    return x + (images.ImageOf(roi) * channels + channel) * rows * columns;
  }
};

// The two pixels that a sample lies between, along one axis.
template <class T>
struct Neighbours {
  int64_t low = 0;
  int64_t high = 0;
  T high_weight = 0;

  // False for a sample that is more than `reach` outside the centres of the pixels.
  OAR_HOST_DEVICE bool Find(T position, int64_t pixels, T reach) {
    if (!(position >= -reach && position <= static_cast<T>(pixels - 1) + reach)) return false;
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

template <class T>
OAR_HOST_DEVICE T Interpolate(const T* plane, int64_t columns, const Neighbours<T>& row,
                              const Neighbours<T>& column) {
  const T* upper = plane + row.low * columns;
  const T* lower = plane + row.high * columns;
  return row.Blend(column.Blend(upper[column.low], upper[column.high]),
                   column.Blend(lower[column.low], lower[column.high]));
}

// Bounds the samples along a bin, and so the work that one wild box can cause.
inline constexpr int kMaxSamples = 1024;

}  // namespace oar
