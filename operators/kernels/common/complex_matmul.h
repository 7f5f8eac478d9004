// Products of complex matrices, on either place. They are rare, so each element is a plain loop.
#pragma once

#include "operators/kernels/common/complex.h"
#include "operators/kernels/common/matmul.h"

namespace oar {

template <class T>
void MatMul(CpuDevice& device, const MatrixProduct<Complex<T>>& product);
template <class T>
void MatMul(CudaDevice& device, const MatrixProduct<Complex<T>>& product);

}  // namespace oar
