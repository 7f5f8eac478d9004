// Int8 weights in the order that the kernels of the active instruction set read: panel after panel.
#pragma once

#include <cstdint>

#include "operators/kernels/cpu/int8_tiles.h"

namespace oar::cpu {

// The most terms that a sum may have, so that it cannot overflow.
inline constexpr int64_t kMaxInt8Depth = 1 << 16;

// Weight (output, input, tap) is data[output * output_stride + input * input_stride + tap].
struct Int8Weights {
  const int8_t* data = nullptr;
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t output_stride = 0;
  int64_t input_stride = 0;
  int64_t taps = 1;
};

// Knows where the panels lie in a buffer, and holds none.
class Int8Panels {
 public:
  Int8Panels(int64_t outputs, int64_t inputs, int64_t taps = 1);

  int64_t size() const { return size_; }
  int64_t words() const { return words_; }  // At each tap.
  int64_t floats() const;                   // The size of the buffer.
  int64_t FirstOutput(int64_t index) const { return index * widest_; }
  Int8Panel At(float* buffer, int64_t index) const;

  // Zeroes the buffer, and gives each output the scale `scale`.
  void Clear(float* buffer, float scale) const;
  // Into a buffer that has been cleared. It may since have held other weights.
  void Pack(const Int8Weights& weights, float* buffer) const;

 private:
  const Int8Kernel& kernel_;
  int64_t outputs_;
  int64_t words_;
  int64_t widest_;
  int64_t size_;
  int64_t floats_per_lane_;
};

}  // namespace oar::cpu
