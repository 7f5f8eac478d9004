// Quantising one vector, for files of Highway kernels. Include it after <hwy/highway.h>; it is
// compiled once for each target.
#if defined(OAR_QUANTIZE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_QUANTIZE_INL_H_
#undef OAR_QUANTIZE_INL_H_
#else
#define OAR_QUANTIZE_INL_H_
#endif

#include "operators/kernels/common/quantizer.h"
#include "operators/kernels/cpu/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {

// What LevelsToEven rounds. Here and below, `gain` is the quantizer's.
HWY_INLINE Vec UnroundedLevels(const Quantizer& quantizer, float gain, Vec x) {
  return Clamp(hn::Mul(Splat(gain), x), -quantizer.qmax - 1, quantizer.qmax);
}

// These three are Quantizer::LevelOf, for integer levels.
HWY_INLINE Vec LevelsToEven(const Quantizer& quantizer, float gain, Vec x) {
  return hn::Round(UnroundedLevels(quantizer, gain, x));
}

HWY_INLINE Vec LevelsAwayFromZero(const Quantizer& quantizer, float gain, Vec x) {
  const Vec level = hn::Mul(Splat(gain), Clamp(x, -quantizer.scale, quantizer.scale));
  // Adding a half would be fused with the product above, and so miss its rounding.
  const Vec whole = hn::Trunc(level);
  const auto is_far = hn::Ge(hn::Abs(level), hn::Add(hn::Abs(whole), Splat(0.5F)));
  return hn::Add(whole, hn::IfThenElseZero(is_far, hn::CopySign(Splat(1), level)));
}

HWY_INLINE Vec LevelsOf(const Quantizer& quantizer, float gain, Vec x) {
  return quantizer.rounding == Quantizer::Rounding::kTiesToEven
             ? LevelsToEven(quantizer, gain, x)
             : LevelsAwayFromZero(quantizer, gain, x);
}

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
