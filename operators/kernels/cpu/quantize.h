// Vectorised quantisation of contiguous floats, on the calling thread. `out` may be `x`.
#pragma once

#include <cstdint>

#include "operators/kernels/common/quantizer.h"

namespace oar::cpu {

// Exactly the quantizer's LevelOf, and then its ValueOf if `dequantize`. Its levels must be
// integers.
void Quantize(const Quantizer& quantizer, bool dequantize, const float* x, float* out,
              int64_t count);

}  // namespace oar::cpu
