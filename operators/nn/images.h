// A tensor seen as a batch of images, in either of Paddle's layouts.
#pragma once

#include <cstdint>
#include <string_view>

#include "oar/op_proto_maker.h"

namespace oar {

enum class Layout { kChannelsFirst, kChannelsLast };

inline void AddLayoutAttr(OpProtoMaker& maker, Layout& layout, std::string_view name) {
  maker.AddEnum(layout, name, "Whether channels are the second axis or the last.",
                {"NCHW|AnyLayout|ANYLAYOUT|NC|NCL|NCW|NCDHW", "NHWC|NLC|NWC|NDHWC"});
}

// One element: image, channel, row and column.
struct Pixel {
  int64_t n;
  int64_t c;
  int64_t y;
  int64_t x;
};

// Sizes may be kUnknown before a run.
struct ImageShape {
  int64_t batch = 0;
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;
  Layout layout = Layout::kChannelsFirst;

  // Throws unless the rank is 4.
  static ImageShape Of(const In& tensor, Layout layout) {
    const Dims& dims = tensor.dims();
    OAR_ENFORCE(dims.rank() == 4, "'", tensor.name(), "' must be images of rank 4, not ", dims);
    return layout == Layout::kChannelsFirst
               ? ImageShape{dims[0], dims[1], dims[2], dims[3], layout}
               : ImageShape{dims[0], dims[3], dims[1], dims[2], layout};
  }

  // Each image as one row, whatever its number of axes. Throws unless the rank is 2 or more.
  static ImageShape Flattened(const In& tensor, Layout layout) {
    const Dims& dims = tensor.dims();
    const int rank = dims.rank();
    OAR_ENFORCE(rank >= 2, "'", tensor.name(), "' needs a batch and channels, but is ", dims);
    return layout == Layout::kChannelsFirst && rank > 2
               ? ImageShape{dims[0], dims[1], 1, dims.Slice(2, rank).numel(), layout}
               : ImageShape{dims[0], dims[-1], 1, dims.Slice(1, rank - 1).numel(),
                            Layout::kChannelsLast};
  }

  // Rows, images or volumes, of rank 3 to 5. The slices of a volume lie one below the other.
  static ImageShape Stacked(const Dims& dims, Layout layout) {
    const int first = layout == Layout::kChannelsFirst ? 2 : 1;
    const int last = first + dims.rank() - 3;
    return {dims[0], dims[first == 2 ? 1 : -1], dims.Slice(first, last).numel(), dims[last],
            layout};
  }

  Dims dims() const {
    return channels_last() ? Dims{batch, height, width, channels}
                           : Dims{batch, channels, height, width};
  }
  OAR_HOST_DEVICE bool channels_last() const { return layout == Layout::kChannelsLast; }
  OAR_HOST_DEVICE int64_t pixels() const { return height * width; }
  OAR_HOST_DEVICE int64_t numel() const { return batch * channels * pixels(); }

  OAR_HOST_DEVICE int64_t channel_stride() const { return channels_last() ? 1 : pixels(); }
  OAR_HOST_DEVICE int64_t pixel_stride() const { return channels_last() ? channels : 1; }
  // Where one channel of one image starts, and where a pixel lies from there.
  OAR_HOST_DEVICE int64_t Plane(int64_t n, int64_t c) const {
    return n * channels * pixels() + c * channel_stride();
  }
  OAR_HOST_DEVICE int64_t Offset(int64_t y, int64_t x) const {
    return (y * width + x) * pixel_stride();
  }
  OAR_HOST_DEVICE bool Contains(int64_t y, int64_t x) const {
    return y >= 0 && y < height && x >= 0 && x < width;
  }

  OAR_HOST_DEVICE Pixel PixelAt(int64_t index) const {
    const int64_t position = index / pixel_stride() % pixels();
    return {index / (channels * pixels()), index / channel_stride() % channels, position / width,
            position % width};
  }
};

// Throws unless `values` is absent, or holds `count` elements of the dtype of `x`.
inline void CheckParameter(const In& values, int64_t count, const In& x) {
  if (!values) return;
  OAR_ENFORCE(values.dtype() == x.dtype() && DimsMatch(values.numel(), count), "'", values.name(),
              "' must hold ", count, " ", x.dtype(), " values to suit the input ", x.dims(),
              ", but is ", values.dtype(), " ", values.dims());
}

}  // namespace oar
