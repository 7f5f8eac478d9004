// How the image kernels see their operands: float32, dense, with the channels last (NHWC).
#pragma once

#include <cstdint>

namespace oar::cpu {

template <class T>
struct ImagesOf {
  int64_t pixels() const { return height * width; }  // Of one image.
  int64_t row_size() const { return width * channels; }
  int64_t size() const { return batch * height * row_size(); }
  T* Row(int64_t image, int64_t y) const { return data + (image * height + y) * row_size(); }

  T* data = nullptr;
  int64_t batch = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

using Images = ImagesOf<float>;
using ConstImages = ImagesOf<const float>;

}  // namespace oar::cpu
