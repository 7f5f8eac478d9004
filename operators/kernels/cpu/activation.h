// The pointwise functions that the vector kernels know, alone or as the last step of a store.
#pragma once

#include <limits>

namespace oar::cpu {

// `scale * f(x) + shift`. Every f passes a NaN on.
struct Activation {
  enum Kind {
    kIdentity,
    kClamp,        // min(max(x, alpha), beta)
    kLeakyRelu,    // x < 0 ? alpha * x : x
    kHardSwish,    // x * min(max(alpha * x + beta, 0), gamma)
    kHardSigmoid,  // min(max(alpha * x + beta, 0), 1)
    kSigmoid,
    kSwish,  // x * sigmoid(alpha * x)
    kTanh,
    kGelu,
    kGeluTanh,  // The approximation by tanh.
    kExp,
  };

  static constexpr Activation Clamp(float low, float high) { return {kClamp, low, high}; }
  static constexpr Activation Relu() { return Clamp(0, std::numeric_limits<float>::infinity()); }
  static constexpr Activation LeakyRelu(float slope) { return {kLeakyRelu, slope}; }
  // x * min(max(x + offset, 0), threshold) / divisor, for a divisor above 0.
  static constexpr Activation HardSwish(float threshold = 6, float divisor = 6, float offset = 3) {
    return {kHardSwish, 1 / divisor, offset / divisor, threshold / divisor};
  }
  static constexpr Activation HardSigmoid(float slope, float offset) {
    return {kHardSigmoid, slope, offset};
  }
  static constexpr Activation Swish(float beta = 1) { return {kSwish, beta}; }
  static constexpr Activation Affine(float scale, float shift) {
    return {.scale = scale, .shift = shift};
  }

  constexpr bool rescales() const { return scale != 1 || shift != 0; }
  // Whether f is short enough to run on a tile while it is still in registers. The others run on
  // the stored tile, from the first-level cache.
  constexpr bool fits_in_registers() const { return kind <= kHardSwish; }

  Kind kind = kIdentity;
  float alpha = 0;
  float beta = 0;
  float gamma = 0;
  float scale = 1;
  float shift = 0;
};

}  // namespace oar::cpu
