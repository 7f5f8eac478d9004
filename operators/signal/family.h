// What the signal family shares.
#pragma once

#include "oar/registry.h"
#include "operators/kernels/common/complex.h"

namespace oar::signal {

// The dtype of complex numbers whose parts are those of `x`.
inline DataType ComplexTypeOf(const In& x) {
  OAR_ENFORCE(x.dtype() == DataType::kFloat32 || x.dtype() == DataType::kFloat64, "'", x.name(),
              "' must be float32 or float64, not ", x.dtype());
  return x.dtype() == DataType::kFloat32 ? DataType::kComplex64 : DataType::kComplex128;
}

// How many whole frames fit in a signal. The sizes are above 0, and `samples` may be unknown.
inline int64_t CountFrames(int64_t samples, int64_t frame_length, int64_t hop_length) {
  if (samples == kUnknown) return kUnknown;
  OAR_ENFORCE(frame_length <= samples, "a frame of ", frame_length,
              " samples is longer than the signal, which has ", samples);
  return 1 + (samples - frame_length) / hop_length;
}

}  // namespace oar::signal
