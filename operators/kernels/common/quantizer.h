// Paddle's symmetric quantisation. The order of the operations is Paddle's too, since a last digit
// can tip a rounding.
#pragma once

#include <cmath>

#include "oar/export.h"

namespace oar {

// Maps the values from -scale to scale onto the levels from -qmax to qmax.
struct Quantizer {
  enum class Rounding {
    kTiesToEven,    // Rounds and then clips, so it also reaches the level -qmax - 1.
    kAwayFromZero,  // Clips and then rounds.
    kFloat8E4M3,
    kFloat8E5M2,
  };

  float scale = 1;
  float qmax = 127;
  Rounding rounding = Rounding::kTiesToEven;

  OAR_HOST_DEVICE bool has_integer_levels() const { return rounding <= Rounding::kAwayFromZero; }
  // Levels for each unit of value.
  OAR_HOST_DEVICE float gain() const {
    return qmax * (1 / (scale <= 1e-30F ? scale + 1e-6F : scale));
  }

  OAR_HOST_DEVICE float LevelOf(float x) const {
    if (rounding == Rounding::kAwayFromZero) return std::round(gain() * Clip(x, -scale, scale));
    if (rounding == Rounding::kTiesToEven) return std::rint(Clip(gain() * x, -qmax - 1, qmax));
    const float level = Clip(gain() * x, -qmax, qmax);
    return rounding == Rounding::kFloat8E4M3 ? Shorten(level, 3, -6) : Shorten(level, 2, -14);
  }
  OAR_HOST_DEVICE float ValueOf(float level) const { return level * scale / qmax; }

 private:
  // Keeps a NaN.
  OAR_HOST_DEVICE static float Clip(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
  }
  // The nearest number of a floating-point format with so many bits of fraction.
  OAR_HOST_DEVICE static float Shorten(float x, int bits, float least_exponent) {
    const float exponent = std::fmax(std::logb(x), least_exponent);
    const float step = std::ldexp(1.F, static_cast<int>(exponent) - bits);
    return std::rint(x / step) * step;
  }
};

}  // namespace oar
