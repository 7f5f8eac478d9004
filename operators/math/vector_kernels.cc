// Formulas and reductions on arrays of float32.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/math/vector_kernels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <cmath>
#include <limits>

#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/math/vector_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

using math::Function;
using math::Reducer;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// log(1 + u) as 2 atanh(s), where s = u / (2 + u), for |s| up to 1/3.
HWY_INLINE Vec SmallLog1p(Vec u) {
  const Vec s = hn::Div(u, hn::Add(u, Splat(2)));
  return hn::Mul(
      s, Polynomial(hn::Mul(s, s), 2.F, 2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9, 2.F / 11, 2.F / 13));
}

HWY_INLINE Vec Log(Vec x) {
  constexpr int32_t kRootOfHalf = 0x3F3504F3;  // The significand is taken from here to twice it.
  const auto subnormal = hn::Lt(x, Splat(0x1p-126F));
  const Vec normal = hn::IfThenElse(subnormal, hn::Mul(x, Splat(0x1p24F)), x);
  const auto bits = hn::BitCast(Ints(), hn::Abs(normal));
  const auto exponent = hn::ShiftRight<23>(hn::Sub(bits, hn::Set(Ints(), kRootOfHalf)));
  const Vec significand = hn::BitCast(Floats(), hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Vec power =
      hn::Sub(hn::ConvertTo(Floats(), exponent), hn::IfThenElseZero(subnormal, Splat(24)));
  const Vec log = hn::MulAdd(power, Splat(0.69314718F), SmallLog1p(hn::Sub(significand, Splat(1))));
  const Vec from_zero_down = hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), Splat(NAN));
  return hn::IfThenElse(hn::Gt(x, Splat(0)), hn::IfThenElse(hn::Lt(x, Splat(kInfinity)), log, x),
                        from_zero_down);
}

HWY_INLINE Vec Softplus(Vec x) {
  return hn::Add(AtLeast(x, Splat(0)), SmallLog1p(Exp(hn::Neg(hn::Abs(x)))));
}

HWY_INLINE Vec Expm1(Vec x) {
  const SplitExp split = SplitExpOf(Clamp(x, -80, 88));
  const Vec power = PowerOfTwo(split.exponent);
  return hn::MulAdd(split.fraction, power, hn::Sub(power, Splat(1)));
}

// Taylor's series near 0, and beyond that formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vec Erf(Vec x) {
  const Vec one = Splat(1);
  const Vec square = hn::Mul(x, x);
  const Vec near = hn::Mul(x, Polynomial(square, 1.12837917F, -0.37612639F, 0.11283792F,
                                         -0.02686617F, 0.00522398F, -0.00085483F, 0.00012055F));
  const Vec t = hn::Div(one, hn::MulAdd(hn::Abs(x), Splat(0.3275911F), one));
  const Vec fit =
      Polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const Vec far = hn::NegMulAdd(hn::Mul(t, fit), Exp(hn::Neg(AtMost(square, Splat(50)))), one);
  return hn::IfThenElse(hn::Lt(square, Splat(0.4F)), near, hn::CopySign(far, x));
}

template <Function kFunction>
HWY_INLINE Vec Evaluate(Vec x, Vec a, Vec b, Vec c) {
  using enum Function;
  if constexpr (kFunction == kAbs) return hn::Abs(x);
  if constexpr (kFunction == kCeil) return hn::Ceil(x);
  if constexpr (kFunction == kCube) return hn::Mul(hn::Mul(x, x), x);
  if constexpr (kFunction == kErf) return Erf(x);
  if constexpr (kFunction == kFloor) return hn::Floor(x);
  if constexpr (kFunction == kLog) return Log(x);
  if constexpr (kFunction == kLogSigmoid) return hn::Neg(Softplus(hn::Neg(x)));
  if constexpr (kFunction == kReciprocal) return hn::Div(Splat(1), x);
  if constexpr (kFunction == kRsqrt) return hn::Div(Splat(1), hn::Sqrt(x));
  if constexpr (kFunction == kShiftThenScale) return hn::Mul(a, hn::Add(x, b));
  if constexpr (kFunction == kSoftsign) return hn::Div(x, hn::Add(Splat(1), hn::Abs(x)));
  if constexpr (kFunction == kSqrt) return hn::Sqrt(x);
  if constexpr (kFunction == kThresholdedRelu) return hn::IfThenElse(hn::Le(x, a), b, x);
  if constexpr (kFunction == kTrunc) return hn::Trunc(x);
  if constexpr (kFunction == kRound) {
    const Vec scaled = hn::Mul(x, a);
    const Vec away = hn::Trunc(hn::Add(scaled, hn::CopySign(Splat(0x1.fffffep-2F), scaled)));
    return hn::Div(hn::IfThenElse(hn::Eq(b, Splat(0)), away, hn::Round(scaled)), a);
  }
  if constexpr (kFunction == kSign) {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(0)), hn::CopySign(Splat(1), x), hn::Abs(x));
  }
  if constexpr (kFunction == kElu) {
    return hn::IfThenElse(hn::Gt(x, Splat(0)), hn::Mul(a, x), hn::Mul(b, Expm1(hn::Mul(c, x))));
  }
  if constexpr (kFunction == kMish) {
    return hn::Mul(x, Tanh(hn::IfThenElse(hn::Gt(x, a), x, Softplus(x))));
  }
  if constexpr (kFunction == kSoftplus) {
    const Vec scaled = hn::Mul(a, x);
    return hn::IfThenElse(hn::Gt(scaled, b), x, hn::Div(Softplus(scaled), a));
  }
  return hn::Mul(x, x);
}

template <Function kFunction>
void EvaluateAs(const math::Formula& formula, const float* x, float* out, int64_t count) {
  const Vec a = Splat(static_cast<float>(formula.a));
  const Vec b = Splat(static_cast<float>(formula.b));
  const Vec c = Splat(static_cast<float>(formula.c));
  for (int64_t i = 0; i < count; i += kLanes) {
    StoreUpTo(Evaluate<kFunction>(LoadUpTo(x + i, count - i), a, b, c), out + i, count - i);
  }
}

template <Function... kFunctions>
math::VectorLoop FindAmong(Function function) {
  math::VectorLoop loop = nullptr;
  ((loop = function == kFunctions ? EvaluateAs<kFunctions> : loop), ...);
  return loop;
}

math::VectorLoop FindLoop(Function function) {
  using enum Function;
  return FindAmong<kAbs, kCeil, kCube, kElu, kErf, kFloor, kLog, kLogSigmoid, kMish, kReciprocal,
                   kRound, kRsqrt, kShiftThenScale, kSign, kSoftplus, kSoftsign, kSqrt, kSquare,
                   kThresholdedRelu, kTrunc>(function);
}

// Totals are kept in floats for only this many steps, and then move to doubles.
constexpr int64_t kSteps = 32;

template <Reducer kReducer>
struct Fold {
  static constexpr float kIdentity = kReducer == Reducer::kMax       ? -kInfinity
                                     : kReducer == Reducer::kMin     ? kInfinity
                                     : kReducer == Reducer::kProduct ? 1
                                                                     : 0;

  static HWY_INLINE Vec Step(Vec total, Vec x) {
    if constexpr (kReducer == Reducer::kSum) return hn::Add(total, x);
    if constexpr (kReducer == Reducer::kSumOfSquares) return hn::MulAdd(x, x, total);
    if constexpr (kReducer == Reducer::kProduct) return hn::Mul(total, x);
    const Vec extreme = kReducer == Reducer::kMax ? AtLeast(total, x) : AtMost(total, x);
    return hn::IfThenElse(hn::Eq(x, x), extreme, x);
  }

  static HWY_INLINE Vec Merge(Vec a, Vec b) {
    return kReducer == Reducer::kSumOfSquares ? hn::Add(a, b) : Step(a, b);
  }

  template <class T>
  static HWY_INLINE T MergeScalars(T a, T b) {
    if constexpr (kReducer == Reducer::kProduct) return a * b;
    if constexpr (kReducer == Reducer::kMax) return std::isnan(b) ? b : std::max(a, b);
    if constexpr (kReducer == Reducer::kMin) return std::isnan(b) ? b : std::min(a, b);
    return a + b;
  }

  // Four totals hide the latency of each step.
  static HWY_INLINE float Vectors(const float* x, int64_t count) {
    Vec totals[4] = {Splat(kIdentity), Splat(kIdentity), Splat(kIdentity), Splat(kIdentity)};
    int64_t i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      OAR_UNROLL
      for (int k = 0; k < 4; ++k) totals[k] = Step(totals[k], Load(x + i + k * kLanes));
    }
    for (; i < count; i += kLanes) totals[0] = Step(totals[0], Load(x + i));
    float lanes[kLanes];
    Store(Merge(Merge(totals[0], totals[1]), Merge(totals[2], totals[3])), lanes);
    OAR_UNROLL
    for (int64_t half = kLanes / 2; half > 0; half /= 2) {
      OAR_UNROLL
      for (int64_t k = 0; k < half; ++k) lanes[k] = MergeScalars(lanes[k], lanes[k + half]);
    }
    return lanes[0];
  }

  static void Rows(const float* x, int64_t rows, int64_t columns, double* totals) {
    constexpr int64_t kBlock = 4 * kLanes * kSteps;
    const int64_t whole = columns / kLanes * kLanes;
    for (int64_t row = 0; row < rows; ++row, x += columns) {
      double total = kIdentity;
      for (int64_t i = 0; i < whole; i += kBlock) {
        total = MergeScalars<double>(total, Vectors(x + i, std::min(kBlock, whole - i)));
      }
      for (int64_t i = whole; i < columns; ++i) {
        total =
            MergeScalars<double>(total, kReducer == Reducer::kSumOfSquares ? x[i] * x[i] : x[i]);
      }
      totals[row] = total;
    }
  }

  static void WideColumns(const float* x, int64_t rows, int64_t columns, int64_t stride,
                          double* totals) {
    HWY_ALIGN float partial[math::kTile];
    std::fill_n(totals, columns, kIdentity);
    for (int64_t first = 0; first < rows; first += kSteps) {
      for (int64_t i = 0; i < columns; i += kLanes) Store(Splat(kIdentity), partial + i);
      for (int64_t row = first; row < std::min(first + kSteps, rows); ++row, x += stride) {
        for (int64_t i = 0; i < columns; i += kLanes) {
          Store(Step(Load(partial + i), LoadUpTo(x + i, columns - i)), partial + i);
        }
      }
      for (int64_t i = 0; i < columns; ++i) {
        // The first block needs no merging, and is often the only one.
        totals[i] = first == 0 ? partial[i] : MergeScalars<double>(totals[i], partial[i]);
      }
    }
  }

  // Short rows that follow one another are read kJoined at a time, as one long row.
  static void Columns(const float* x, int64_t rows, int64_t columns, int64_t stride,
                      double* totals) {
    constexpr int64_t kJoined = 16;
    const int64_t width = columns * kJoined;
    const int64_t long_rows = stride == columns && width <= math::kTile ? rows / kJoined : 0;
    WideColumns(x + long_rows * width, rows - long_rows * kJoined, columns, stride, totals);
    if (long_rows == 0) return;
    double joined[math::kTile];
    WideColumns(x, long_rows, width, width, joined);
    for (int64_t first = 0; first < width; first += columns) {
      for (int64_t i = 0; i < columns; ++i) totals[i] = MergeScalars(totals[i], joined[first + i]);
    }
  }
};

// Columns, or with a stride of 0, rows.
template <Reducer kReducer>
void FoldAs(const float* x, int64_t rows, int64_t columns, int64_t stride, double* totals) {
  if (stride == 0) return Fold<kReducer>::Rows(x, rows, columns, totals);
  Fold<kReducer>::Columns(x, rows, columns, stride, totals);
}

void FoldMatrix(Reducer reducer, const float* x, int64_t rows, int64_t columns, int64_t stride,
                double* totals) {
  using enum Reducer;
  static constexpr decltype(&FoldAs<kSum>) kByReducer[] = {FoldAs<kSum>,          FoldAs<kSum>,
                                                           FoldAs<kSumOfSquares>, FoldAs<kProduct>,
                                                           FoldAs<kMax>,          FoldAs<kMin>};
  kByReducer[static_cast<int>(reducer)](x, rows, columns, stride, totals);
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::math {

using namespace cpu;  // NOLINT(google-build-using-namespace): where the targets' namespaces are

VectorLoop FindVectorLoop(Function function) { return OAR_DISPATCH(FindLoop)(function); }

void FoldRows(Reducer reducer, const float* x, int64_t rows, int64_t columns, double* totals) {
  OAR_DISPATCH(FoldMatrix)(reducer, x, rows, columns, 0, totals);
}

void FoldColumns(Reducer reducer, const float* x, int64_t rows, int64_t columns, int64_t stride,
                 double* totals) {
  OAR_DISPATCH(FoldMatrix)(reducer, x, rows, columns, stride, totals);
}

}  // namespace oar::math
#endif
