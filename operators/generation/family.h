// What the generation family shares.
#pragma once

#include "oar/registry.h"

namespace oar::generation {

// An optional input, if it is there, must have the dtype of `x` and these dims.
inline void CheckShape(const In& input, const In& x, const Dims& dims) {
  OAR_ENFORCE(!input || (input.dtype() == x.dtype() && input.dims().Matches(dims)), "'",
              input.name(), "' must be ", x.dtype(), " ", dims, ", not ", input.dtype(), " ",
              input.dims());
}

// The same, for one that may have any shape with `count` elements.
inline void CheckCount(const In& input, const In& x, int64_t count) {
  OAR_ENFORCE(!input || (input.dtype() == x.dtype() && DimsMatch(input.numel(), count)), "'",
              input.name(), "' must have ", count, " elements of ", x.dtype(), ", but is ",
              input.dtype(), " ", input.dims());
}

// Paddle's fused ops can round their result to int8, if quant_scale is above 0.
struct QuantizedResult {
  float scale = -1;

  void Declare(OpProtoMaker& maker) {
    maker.AddAttr(scale, "quant_scale", "Must not be above 0, which asks for an int8 result.");
    maker.IgnoreAttrs({"quant_round_type", "quant_max_bound", "quant_min_bound"});
  }
  void Refuse() const {
    if (scale <= 0) return;
    Fail(ErrorCode::kUnsupported, "quant_scale is ", scale,
         ", but a quantised result is not implemented");
  }
};

}  // namespace oar::generation
