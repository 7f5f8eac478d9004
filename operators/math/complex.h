// The forms of Combine, Evaluate and ReduceAxes for complex numbers.
#pragma once

#include "operators/kernels/common/complex.h"
#include "operators/math/arithmetic.h"
#include "operators/math/formula.h"
#include "operators/math/reduction.h"

namespace oar::math {

// Adds, subtracts, multiplies, divides, or raises to a power.
template <class T>
void Combine(Device& device, Operation operation, const Broadcast& broadcast, const Complex<T>* x,
             const Complex<T>* y, Complex<T>* out);

// Takes the scalings, the powers and roots, kExp, kLog, kSin, kCos and kTanh.
template <class T>
void Evaluate(Device& device, const Formula& formula, const Complex<T>* x, Complex<T>* out,
              int64_t count);

template <class T>
void EvaluateModulus(Device& device, const Complex<T>* x, T* out, int64_t count);

// A sum or a mean.
template <class T>
void ReduceAxes(Device& device, Reducer reducer, const Reduction& reduction, const Complex<T>* x,
                Complex<T>* out) {
  ReduceAxes(device, reducer, reduction.OfPairs(), reinterpret_cast<const T*>(x),
             reinterpret_cast<T*>(out));
}

}  // namespace oar::math
