// The geometry of a window that slides over images, as in convolution and pooling.
#pragma once

#include <cstdint>
#include <vector>

#include "operators/nn/images.h"

namespace oar {

struct WindowAxis {
  int64_t size = 1;  // Taps.
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding. The last window may also reach past `after`.
  int64_t after = 0;

  // The input that a tap of output `position` reads. It may lie outside the image.
  OAR_HOST_DEVICE int64_t Source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - before;
  }

  // These three are kUnknown if a size is, and throw on overflow.
  // From the first tap to the last, inclusive.
  int64_t extent() const;
  // The number of windows over `input` elements. Throws if they have room for none.
  int64_t OutputSize(int64_t input, bool round_up = false) const;
  // The smallest input that has `output` windows. Throws if the padding leaves none.
  int64_t InputSize(int64_t output) const;
};

struct Window {
  WindowAxis rows;
  WindowAxis columns;

  OAR_HOST_DEVICE int64_t taps() const { return rows.size * columns.size; }
};

// The attributes that place a window.
struct WindowAttrs {
  enum class Padding { kExplicit, kSame, kValid };

  std::vector<int64_t> strides{1, 1};
  std::vector<int64_t> paddings{0, 0};
  std::vector<int64_t> dilations{1, 1};
  Padding padding = Padding::kExplicit;

  // Declares all but `dilations`, which pooling lacks.
  void Make(OpProtoMaker& maker);
  // SAME padding depends on the size of `input`, and is 0 for as long as that is unknown.
  Window Resolve(const ImageShape& input, int64_t rows, int64_t columns) const;
  // One axis of it, once the lengths of the lists have been checked.
  WindowAxis ResolveAxis(size_t index, int64_t input, int64_t size) const;
};

// The attributes that settle the size of a transposed convolution's result, which a stride leaves
// open by less than one stride.
struct TransposedSize {
  std::vector<int64_t> output_padding;
  IntList output_size;

  void Make(OpProtoMaker& maker);
  // Along axis `index` of `axes`.
  int64_t Along(const WindowAxis& axis, int index, int axes, int64_t input) const;
};

}  // namespace oar
