// Maths on one vector of floats, for files of Highway kernels. Include it after <hwy/highway.h>;
// it is compiled once for each target.
#if defined(OAR_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_VECTOR_MATH_INL_H_
#undef OAR_VECTOR_MATH_INL_H_
#else
#define OAR_VECTOR_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "operators/kernels/cpu/activation.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define OAR_UNROLL _Pragma("GCC unroll 32")

// Follows the parameters of a lambda that works on vectors.
#define OAR_VECTOR_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;
using Vec = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vec Splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vec Load(const float* from) { return hn::LoadU(Floats(), from); }
HWY_INLINE void Store(Vec value, float* to) { hn::StoreU(value, Floats(), to); }
HWY_INLINE float SumOf(Vec value) { return hn::GetLane(hn::SumOfLanes(Floats(), value)); }

// Also takes the cache lines away from other cores, where the instruction set can.
HWY_INLINE void PrefetchToWrite(const float* floats, int64_t count) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; i += 16) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    asm volatile("prefetchw %0" : : "m"(floats[i]));
#else
    __builtin_prefetch(floats + i, 1);
#endif
  }
}

// Copies fewer than kLanes floats without a call.
HWY_INLINE void CopyFew(const float* from, float* to, int64_t count) {
  OAR_UNROLL
  for (int64_t piece = kLanes / 2; piece > 0; piece /= 2) {
    if ((count & piece) == 0) continue;
    std::memcpy(to, from, piece * sizeof(float));
    from += piece;
    to += piece;
  }
}

// These two touch only the first `count` floats, or a whole vector if there are that many. The
// other lanes load as 0.
HWY_INLINE Vec LoadUpTo(const float* from, int64_t count) {
  if (count >= kLanes) return Load(from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes] = {};
  CopyFew(from, lanes, count);
  return Load(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#endif
}

HWY_INLINE void StoreUpTo(Vec value, float* to, int64_t count) {
  if (count >= kLanes) return Store(value, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes];
  Store(value, lanes);
  CopyFew(lanes, to, count);
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

// Stores `compute(i, lanes)` at each vector's place `i` among `count` floats. `lanes` is for
// LoadUpTo. The last vector overlaps the one before it, and is computed first in case `out` is
// read.
template <class Compute>
HWY_INLINE void MapVectors(float* out, int64_t count, const Compute& compute) {
  if (HWY_UNLIKELY(count < kLanes)) return StoreUpTo(compute(0, count), out, count);
  const Vec last = compute(count - kLanes, kLanes);
  for (int64_t i = 0; i < count - kLanes; i += kLanes) Store(compute(i, kLanes), out + i);
  Store(last, out + count - kLanes);
}

// These keep a NaN in `x`. So do x86's own instructions, in this order of operands.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE Vec AtLeast(Vec x, Vec low) { return hn::Max(low, x); }
HWY_INLINE Vec AtMost(Vec x, Vec high) { return hn::Min(high, x); }
#else
HWY_INLINE Vec AtLeast(Vec x, Vec low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Vec AtMost(Vec x, Vec high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
#endif
HWY_INLINE Vec Clamp(Vec x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// `weight` of the way from `low` to `high`.
HWY_INLINE Vec Between(Vec low, Vec high, float weight) {
  return hn::MulAdd(high, Splat(weight), hn::Mul(low, Splat(1 - weight)));
}

// The coefficients run from the constant term up.
template <class... Rest>
HWY_INLINE Vec Polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

// e^x as 2^exponent * (1 + fraction), for |x| below a few hundred.
struct SplitExp {
  hn::Vec<Ints> exponent;
  Vec fraction;
};

HWY_INLINE SplitExp SplitExpOf(Vec x) {
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  const Vec rounder = Splat(0x1.8p23F);
  const Vec shifted = hn::MulAdd(x, Splat(1.44269504F), rounder);
  const Vec n = hn::Sub(shifted, rounder);
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Vec r = hn::NegMulAdd(n, Splat(1.42860677e-6F), hn::NegMulAdd(n, Splat(0x1.62e4p-1F), x));
  const Vec tail = Polynomial(r, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040);
  return {hn::Sub(hn::BitCast(Ints(), shifted), hn::BitCast(Ints(), rounder)),
          hn::MulAdd(tail, hn::Mul(r, r), r)};
}

HWY_INLINE Vec PowerOfTwo(hn::Vec<Ints> exponent) {
  return hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(Ints(), 127))));
}

HWY_INLINE Vec Exp(Vec x) {
  const SplitExp split = SplitExpOf(Clamp(x, -105, 89));
  // Two factors reach both infinity and the subnormal numbers.
  const auto half = hn::ShiftRight<1>(split.exponent);
  const Vec first = PowerOfTwo(half);
  return hn::Mul(hn::MulAdd(split.fraction, first, first),
                 PowerOfTwo(hn::Sub(split.exponent, half)));
}

// As much of Exp as a softmax needs, in half the time. It is 0 from about -88 down.
HWY_INLINE Vec ExpUpToZero(Vec x) {
  constexpr float kLog2E = 1.44269504F;
  // Adding this rounds to an integer, and leaves its power's exponent in the low bits.
  const Vec rounder = Splat(0x1.8p23F + 127);
  x = AtLeast(x, Splat(-127 / kLog2E));
  const Vec shifted = hn::MulAdd(x, Splat(kLog2E), rounder);
  const Vec fraction = hn::MulAdd(x, Splat(kLog2E), hn::Sub(rounder, shifted));
  const Vec power = hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::BitCast(Ints(), shifted)));
  return hn::Mul(power, Polynomial(fraction, 1.F, 0.693146978F, 0.24022242F, 0.0555073375F,
                                   0.00967151667F, 0.00132647387F));
}

// x / (1 + e^-t). Where 2^exponent would pass the range of floats it becomes infinity.
HWY_INLINE Vec TimesSigmoid(Vec x, Vec t) {
  const SplitExp split = SplitExpOf(Clamp(hn::Neg(t), -80, 89));
  const Vec one = Splat(1);
  return hn::Div(x, hn::MulAdd(hn::Add(split.fraction, one), PowerOfTwo(split.exponent), one));
}

HWY_INLINE Vec Sigmoid(Vec x) { return TimesSigmoid(Splat(1), x); }

// By way of e^2x - 1, which keeps its precision near 0.
HWY_INLINE Vec Tanh(Vec x) {
  const Vec size = AtMost(hn::Abs(x), Splat(10));
  const SplitExp split = SplitExpOf(hn::Add(size, size));
  const Vec power = PowerOfTwo(split.exponent);
  const Vec less_one = hn::MulAdd(split.fraction, power, hn::Sub(power, Splat(1)));
  return hn::CopySign(hn::Div(less_one, hn::Add(less_one, Splat(2))), x);
}

// max(x, 0) - |x| Q(|x|), where Q is the tail of the normal distribution. Up to 6, Q is the eighth
// power of a minimax polynomial, within 3e-7, and from there on it counts as 0. That is a long
// chain of dependent steps, so several vectors go side by side.
template <int kCount>
HWY_INLINE void Gelu(Vec (&x)[kCount]) {
  constexpr float kEnd = 6;
  Vec sizes[kCount];
  Vec tails[kCount];
  OAR_UNROLL
  for (int i = 0; i < kCount; ++i) {
    sizes[i] = hn::Abs(AtMost(x[i], Splat(kEnd)));
    tails[i] = Splat(-2.78074253e-7F);
  }
  constexpr float kCoefficients[] = {7.23913308e-6F, -5.8955171e-5F,  3.06380789e-5F,
                                     1.51010556e-3F, -6.77038217e-4F, -0.0319256559F,
                                     -0.091457963F,  0.917004049F};
  OAR_UNROLL
  for (const float coefficient : kCoefficients) {
    OAR_UNROLL
    for (int i = 0; i < kCount; ++i) tails[i] = hn::MulAdd(tails[i], sizes[i], Splat(coefficient));
  }
  OAR_UNROLL
  for (int squaring = 0; squaring < 3; ++squaring) {
    OAR_UNROLL
    for (Vec& tail : tails) tail = hn::Mul(tail, tail);
  }
  OAR_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Vec tail = hn::IfThenElseZero(hn::Lt(sizes[i], Splat(kEnd)), tails[i]);
    x[i] = hn::NegMulAdd(sizes[i], tail, AtLeast(x[i], Splat(-0.F)));
  }
}

// The f of an Activation.
template <Activation::Kind kKind>
HWY_INLINE Vec Apply(const Activation& f, Vec x) {
  if constexpr (kKind == Activation::kClamp) {
    return Clamp(x, f.alpha, f.beta);
  } else if constexpr (kKind == Activation::kLeakyRelu) {
    return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Mul(x, Splat(f.alpha)), x);
  } else if constexpr (kKind == Activation::kHardSwish) {
    // Floats from 0 up are ordered like their bits, and integer units are idle in a convolution.
    const auto gate = hn::BitCast(Ints(), hn::MulAdd(x, Splat(f.alpha), Splat(f.beta)));
    const auto top = hn::BitCast(Ints(), Splat(f.gamma));
    return hn::Mul(x, hn::BitCast(Floats(), hn::Min(hn::Max(gate, hn::Zero(Ints())), top)));
  } else if constexpr (kKind == Activation::kHardSigmoid) {
    return Clamp(hn::MulAdd(x, Splat(f.alpha), Splat(f.beta)), 0, 1);
  } else if constexpr (kKind == Activation::kSigmoid) {
    return Sigmoid(x);
  } else if constexpr (kKind == Activation::kSwish) {
    return TimesSigmoid(x, hn::Mul(x, Splat(f.alpha)));
  } else if constexpr (kKind == Activation::kTanh) {
    return Tanh(x);
  } else if constexpr (kKind == Activation::kGelu) {
    Vec one[] = {x};
    Gelu(one);
    return one[0];
  } else if constexpr (kKind == Activation::kGeluTanh) {
    // (1 + tanh(u)) / 2 is sigmoid(2u).
    return TimesSigmoid(x, hn::Mul(x, Polynomial(hn::Mul(x, x), 1.59576912F, 0.07135482F)));
  } else if constexpr (kKind == Activation::kExp) {
    return Exp(x);
  } else {
    return x;
  }
}

template <Activation::Kind kKind, int kCount>
HWY_INLINE void ApplyToEach(const Activation& f, Vec (&tile)[kCount]) {
  OAR_UNROLL
  for (Vec& value : tile) value = Apply<kKind>(f, value);
}

// Applies `f` if it fits in registers. Otherwise it is left to the caller, after the store.
template <int kCount>
HWY_INLINE void ActivateTile(const Activation& f, Vec (&tile)[kCount]) {
  if (f.kind == Activation::kHardSwish) {
    ApplyToEach<Activation::kHardSwish>(f, tile);
  } else if (f.kind == Activation::kClamp) {
    OAR_UNROLL
    for (Vec& value : tile) value = AtLeast(value, Splat(f.alpha));
    if (f.beta < std::numeric_limits<float>::infinity()) {
      OAR_UNROLL
      for (Vec& value : tile) value = AtMost(value, Splat(f.beta));
    }
  } else if (f.kind == Activation::kLeakyRelu) {
    ApplyToEach<Activation::kLeakyRelu>(f, tile);
  } else if (f.kind != Activation::kIdentity) {
    return;
  }
  if (f.rescales()) {
    OAR_UNROLL
    for (Vec& value : tile) value = hn::MulAdd(value, Splat(f.scale), Splat(f.shift));
  }
}

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
