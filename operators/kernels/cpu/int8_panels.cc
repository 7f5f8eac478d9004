#include "operators/kernels/cpu/int8_panels.h"

#include <algorithm>

#include "operators/kernels/cpu/arithmetic.h"

namespace oar::cpu {
namespace {

void CopyBytes(const int8_t* from, int64_t from_stride, int8_t* to, int64_t to_stride,
               int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] = from[i * from_stride];
}

}  // namespace

Int8Panels::Int8Panels(int64_t outputs, int64_t inputs, int64_t taps)
    : kernel_(ActiveInt8Kernel()),
      outputs_(outputs),
      words_(CeilDiv(inputs, kernel_.word_channels)),
      widest_(kernel_.lanes * kernel_.panel_vectors),
      size_(CeilDiv(outputs, widest_)),
      // A scale, a shift, a start, and the weights.
      floats_per_lane_(3 + CeilDiv(taps * words_ * kernel_.word_channels, sizeof(float))) {}

int64_t Int8Panels::floats() const {
  return CeilDiv(outputs_, kernel_.lanes) * kernel_.lanes * floats_per_lane_;
}

Int8Panel Int8Panels::At(float* buffer, int64_t index) const {
  const int64_t width = std::min(widest_, outputs_ - FirstOutput(index));
  const int64_t vectors = CeilDiv(width, kernel_.lanes);
  const int64_t lanes = vectors * kernel_.lanes;
  buffer += FirstOutput(index) * floats_per_lane_;
  return {vectors,
          width,
          buffer,
          buffer + lanes,
          reinterpret_cast<int32_t*>(buffer + 2 * lanes),
          reinterpret_cast<int8_t*>(buffer + 3 * lanes)};
}

void Int8Panels::Clear(float* buffer, float scale) const {
  std::fill_n(buffer, floats(), 0.F);
  for (int64_t i = 0; i < size_; ++i) {
    const Int8Panel panel = At(buffer, i);
    std::fill_n(panel.scale, panel.width, scale);
  }
}

void Int8Panels::Pack(const Int8Weights& weights, float* buffer) const {
  const int64_t group = kernel_.word_channels;
  for (int64_t i = 0; i < size_; ++i) {
    const Int8Panel panel = At(buffer, i);
    const int8_t* first = weights.data + FirstOutput(i) * weights.output_stride;
    int8_t* word = panel.weights;
    for (int64_t tap = 0; tap < weights.taps; ++tap) {
      for (int64_t input = 0; input < weights.inputs; input += group) {
        for (int64_t j = 0; j < std::min(group, weights.inputs - input); ++j) {
          CopyBytes(first + (input + j) * weights.input_stride + tap, weights.output_stride,
                    word + j, group, panel.width);
        }
        word += panel.vectors * kernel_.lanes * group;
      }
    }
    kernel_.set_starts(panel, weights.taps * words_);
  }
}

}  // namespace oar::cpu
