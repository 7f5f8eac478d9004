// Pooling.
#pragma once

#include <algorithm>

#include "operators/nn/window.h"

namespace oar {

// The inputs that one output pools, along one axis.
struct PoolSpan {
  int64_t begin;  // Inside the image. A window that lies in the padding has end <= begin.
  int64_t end;
  int64_t counted;  // An average divides by the product of this over both axes.
};

// Global pooling is one window that covers the image.
struct PoolGeometry {
  ImageShape in;
  ImageShape out;
  Window window;  // Unused if adaptive.
  bool adaptive = false;
  bool exclusive = true;

  OAR_HOST_DEVICE PoolSpan Rows(int64_t y) const {
    return Span(window.rows, y, in.height, out.height);
  }
  OAR_HOST_DEVICE PoolSpan Columns(int64_t x) const {
    return Span(window.columns, x, in.width, out.width);
  }

 private:
  OAR_HOST_DEVICE PoolSpan Span(const WindowAxis& axis, int64_t position, int64_t input,
                                int64_t output) const {
    if (adaptive) {
      const int64_t begin = position * input / output;
      const int64_t end = ((position + 1) * input + output - 1) / output;
      return {begin, end, end - begin};
    }
    const int64_t first = axis.Source(position, 0);
    // Paddle counts as much padding after the image as there is before it.
    const int64_t last = std::min(first + axis.size, input + axis.before);
    const int64_t begin = std::max<int64_t>(first, 0);
    const int64_t end = std::min(last, input);
    return {begin, end, exclusive ? end - begin : last - first};
  }
};

// What pool2d and max_pool2d_with_index share.
struct PoolBase {
  In x;
  Out out;
  IntList ksize;
  WindowAttrs window;
  bool global = false;
  bool adaptive = false;
  bool ceil_mode = false;
  bool exclusive = true;
  Layout layout = Layout::kChannelsFirst;
  PoolGeometry geometry;  // From InferShape.

  void Make(OpProtoMaker& maker);
  void InferShape();
};

struct Pool2D : PoolBase {
  enum class Kind { kMax, kAverage };

  Kind kind = Kind::kMax;

  void Make(OpProtoMaker& maker);
  void InferShape();
};

}  // namespace oar
