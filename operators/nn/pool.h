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

// Where the windows lie along one axis. As it stands, it is an axis that a tensor does not have.
struct PoolAxis {
  WindowAxis window;
  int64_t input = 1;
  int64_t output = 1;
  bool adaptive = false;  // Whether the input is shared out evenly, whatever `window` says.
  bool exclusive = true;
  // If so, windows start at multiples of `step`, offset by `phase`. A size of 0 ends at the next.
  bool fractional = false;
  float step = 0;
  float phase = 0;

  OAR_HOST_DEVICE PoolSpan Span(int64_t position) const {
    if (adaptive) {
      const int64_t begin = position * input / output;
      const int64_t end = ((position + 1) * input + output - 1) / output;
      return {begin, end, end - begin};
    }
    const int64_t first = Start(position);
    const int64_t stop = fractional && window.size == 0 ? Start(position + 1) : first + window.size;
    // Paddle counts as much padding after the image as there is before it.
    const int64_t last = std::min(stop, input + window.before);
    const int64_t begin = std::max<int64_t>(first, 0);
    const int64_t end = std::min(last, input);
    return {begin, end, exclusive ? end - begin : last - first};
  }

 private:
  OAR_HOST_DEVICE int64_t Start(int64_t position) const {
    if (!fractional) return window.Source(position, 0);
    return static_cast<int64_t>((static_cast<float>(position) + phase) * step) -
           static_cast<int64_t>(phase * step);
  }
};

// Global pooling is one window that covers the image.
struct PoolGeometry {
  ImageShape in;
  ImageShape out;
  Window window;  // Unused if adaptive.
  bool adaptive = false;
  bool exclusive = true;

  PoolAxis down() const { return {window.rows, in.height, out.height, adaptive, exclusive}; }
  PoolAxis across() const { return {window.columns, in.width, out.width, adaptive, exclusive}; }
  PoolSpan Rows(int64_t y) const { return down().Span(y); }
  PoolSpan Columns(int64_t x) const { return across().Span(x); }
};

// What the ops that pool images share.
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
