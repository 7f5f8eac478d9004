// Arithmetic on complex numbers, for functors on either place.
#pragma once

#include <cmath>

#include "oar/data_type.h"

namespace oar {

inline constexpr Types<Complex64, Complex128> kComplexTypes;

constexpr bool IsComplex(DataType dtype) {
  return dtype == DataType::kComplex64 || dtype == DataType::kComplex128;
}

// The type of a complex number's parts. Any other type stands for itself.
constexpr DataType PartType(DataType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DataType::kComplex64 ? DataType::kFloat32 : DataType::kFloat64;
}
template <class T>
using Part = std::conditional_t<std::is_same_v<T, Complex64>, float,
                                std::conditional_t<std::is_same_v<T, Complex128>, double, T>>;

template <class T>
OAR_HOST_DEVICE Complex<T> operator+(Complex<T> x, Complex<T> y) {
  return {x.real + y.real, x.imag + y.imag};
}

template <class T>
OAR_HOST_DEVICE Complex<T> operator-(Complex<T> x, Complex<T> y) {
  return {x.real - y.real, x.imag - y.imag};
}

template <class T>
OAR_HOST_DEVICE Complex<T> operator*(Complex<T> x, Complex<T> y) {
  return {x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
}

// The divisor is scaled first, lest its square overflow.
template <class T>
OAR_HOST_DEVICE Complex<T> operator/(Complex<T> x, Complex<T> y) {
  const T size = std::fmax(std::fabs(y.real), std::fabs(y.imag));
  if (size == 0) return {x.real / size, x.imag / size};
  const Complex<T> conjugate{y.real / size, -y.imag / size};
  const Complex<T> product = x * conjugate;
  const T norm = (y * conjugate).real;
  return {product.real / norm, product.imag / norm};
}

template <class T>
OAR_HOST_DEVICE T Modulus(Complex<T> x) {
  return std::hypot(x.real, x.imag);
}

template <class T>
OAR_HOST_DEVICE T Argument(Complex<T> x) {
  return std::atan2(x.imag, x.real);
}

}  // namespace oar
