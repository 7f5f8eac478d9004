// Functions of one element. All the unary ops and activations share the few loops behind these.
#pragma once

#include <cstdint>
#include <optional>

#include "oar/device.h"
#include "operators/kernels/cpu/activation.h"

namespace oar::math {

// The comments say what a Formula's parameters are. Each function passes a NaN on.
enum class Function {
  // These take integers too, and then round their parameters toward zero.
  kAbs,
  kCeil,
  kClip,  // From a to b.
  kCube,
  kFloor,
  kPow,             // x^a
  kRound,           // To a multiple of 1 / a. Ties go away from zero, or to even if b is not 0.
  kScaleThenShift,  // a * x + b
  kShiftThenScale,  // a * (x + b)
  kSign,
  kSquare,
  kTrunc,
  // These are for floats alone.
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kBessel,  // Modified, of the first kind and order a, 0 or 1; times e^-|x| if b is not 0.
  kCos,
  kCosh,
  kDigamma,
  kElu,  // a * x above 0, else b * (e^(c * x) - 1)
  kErf,
  kErfInverse,
  kExp,
  kExpm1,
  kGelu,
  kGeluTanh,
  kHardShrink,   // 0 from -a to a; if b is not 0, only between them
  kHardSigmoid,  // a * x + b, clipped from 0 to 1
  kHardSwish,    // x * (x + c, clipped from 0 to a) / b
  kLeakyRelu,    // a * x below 0
  kLog,
  kLog10,
  kLog1p,
  kLog2,
  kLogGamma,
  kLogit,  // Of x clipped from a to 1 - a, unless a is 0.
  kLogSigmoid,
  kMish,  // x * tanh(softplus(x)), where softplus is x above a
  kReciprocal,
  kRsqrt,
  kScaledTanh,  // b * tanh(a * x)
  kSigmoid,
  kSin,
  kSinh,
  kSoftplus,    // log(1 + e^(a * x)) / a, but x where a * x is above b
  kSoftRelu,    // log(1 + e^x), of x clipped from -a to a
  kSoftShrink,  // Moves x by a toward 0.
  kSoftsign,
  kSqrt,
  kSwish,  // x * sigmoid(a * x)
  kTan,
  kTanh,
  kTanhShrink,
  kThresholdedRelu,  // x above a, else b
};

constexpr bool TakesIntegers(Function function) { return function <= Function::kTrunc; }

// A function with its parameters.
struct Formula {
  Formula() = default;
  explicit Formula(Function function, double a = 0, double b = 0, double c = 0);

  Function function = Function::kAbs;
  double a = 0;
  double b = 0;
  double c = 0;
  std::optional<cpu::Activation> activation;  // The same, if the vector kernels have it.
};

// out[i] = formula(x[i]), for any of kRealTypes. `out` may be `x`.
template <class T>
void Evaluate(Device& device, const Formula& formula, const T* x, T* out, int64_t count);

}  // namespace oar::math
