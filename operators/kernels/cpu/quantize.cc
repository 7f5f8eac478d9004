// Quantising arrays of floats.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/quantize.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/quantize-inl.h"
#include "operators/kernels/cpu/quantize.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

void QuantizeArray(Quantizer quantizer, bool dequantize, const float* x, float* out,
                   int64_t count) {
  const float gain = quantizer.gain();
  MapVectors(out, count, [&](int64_t i, int64_t lanes) OAR_VECTOR_LAMBDA {
    const Vec levels = LevelsOf(quantizer, gain, LoadUpTo(x + i, lanes));
    if (!dequantize) return levels;
    return hn::Div(hn::Mul(levels, Splat(quantizer.scale)), Splat(quantizer.qmax));
  });
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void Quantize(const Quantizer& quantizer, bool dequantize, const float* x, float* out,
              int64_t count) {
  OAR_DISPATCH(QuantizeArray)(quantizer, dequantize, x, out, count);
}

}  // namespace oar::cpu
#endif
