#include "operators/math/complex.h"

#include "oar/attribute.h"
#include "operators/kernels/common/map.h"

namespace oar::math {
namespace {

template <class T>
OAR_HOST_DEVICE Complex<T> Exp(Complex<T> x) {
  const T modulus = std::exp(x.real);
  if (x.imag == 0) return {modulus, x.imag};
  return {modulus * std::cos(x.imag), modulus * std::sin(x.imag)};
}

template <class T>
OAR_HOST_DEVICE Complex<T> Log(Complex<T> x) {
  return {std::log(Modulus(x)), Argument(x)};
}

template <class T>
OAR_HOST_DEVICE Complex<T> Power(Complex<T> x, Complex<T> y) {
  if (y.real == 0 && y.imag == 0) return {1, 0};
  if (y.real == 2 && y.imag == 0) return x * x;
  if (x.real == 0 && x.imag == 0 && y.real > 0) return {};
  return Exp(y * Log(x));
}

// The larger part comes first, since its formula has no cancellation.
template <class T>
OAR_HOST_DEVICE Complex<T> Sqrt(Complex<T> x) {
  const T larger = std::sqrt(Modulus(x) / 2 + std::fabs(x.real) / 2);
  const T smaller = larger == 0 ? 0 : std::fabs(x.imag) / (2 * larger);
  if (x.real >= 0) return {larger, std::copysign(smaller, x.imag)};
  return {smaller, std::copysign(larger, x.imag)};
}

template <class T>
struct ComplexArithmetic {
  Operation operation;

  OAR_HOST_DEVICE Complex<T> operator()(Complex<T> x, Complex<T> y) const {
    // clang-format off
    switch (operation) {
      case Operation::kAdd: return x + y;
      case Operation::kSubtract: return x - y;
      case Operation::kMultiply: return x * y;
      case Operation::kDivide: return x / y;
      default: return Power(x, y);
    }
    // clang-format on
  }
};

template <class T>
struct ComplexFormula {
  Function function;
  T a;
  T b;

  OAR_HOST_DEVICE Complex<T> operator()(Complex<T> x) const {
    const T re = x.real;
    const T im = x.imag;
    // clang-format off
    switch (function) {
      case Function::kScaleThenShift: return {a * re + b, a * im};
      case Function::kShiftThenScale: return {a * (re + b), a * im};
      case Function::kSquare: return x * x;
      case Function::kCube: return x * x * x;
      case Function::kPow: return Power(x, {a, 0});
      case Function::kReciprocal: return Complex<T>{1, 0} / x;
      case Function::kSqrt: return Sqrt(x);
      case Function::kExp: return Exp(x);
      case Function::kLog: return Log(x);
      case Function::kSin: return {std::sin(re) * std::cosh(im), std::cos(re) * std::sinh(im)};
      case Function::kCos: return {std::cos(re) * std::cosh(im), -std::sin(re) * std::sinh(im)};
      default: return Complex<T>{std::tanh(re), std::tan(im)} /
                      Complex<T>{1, std::tanh(re) * std::tan(im)};
    }
    // clang-format on
  }
};

struct ModulusOf {
  template <class T>
  OAR_HOST_DEVICE T operator()(Complex<T> x) const {
    return Modulus(x);
  }
};

}  // namespace

template <class T>
void Combine(Device& device, Operation operation, const Broadcast& broadcast, const Complex<T>* x,
             const Complex<T>* y, Complex<T>* out) {
  Map(device, broadcast, ComplexArithmetic<T>{operation}, out, x, y);
}

template <class T>
void Evaluate(Device& device, const Formula& formula, const Complex<T>* x, Complex<T>* out,
              int64_t count) {
  const ComplexFormula<T> function{formula.function, Number(formula.a).as<T>(),
                                   Number(formula.b).as<T>()};
  Map(device, count, function, out, x);
}

template <class T>
void EvaluateModulus(Device& device, const Complex<T>* x, T* out, int64_t count) {
  Map(device, count, ModulusOf(), out, x);
}

#define OAR_INSTANTIATE(T)                                                                     \
  template void Combine<T>(Device&, Operation, const Broadcast&, const Complex<T>*,            \
                           const Complex<T>*, Complex<T>*);                                    \
  template void Evaluate<T>(Device&, const Formula&, const Complex<T>*, Complex<T>*, int64_t); \
  template void EvaluateModulus(Device&, const Complex<T>*, std::add_pointer_t<T>, int64_t);
OAR_INSTANTIATE(float)
OAR_INSTANTIATE(double)
#undef OAR_INSTANTIATE

}  // namespace oar::math
