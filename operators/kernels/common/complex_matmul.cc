#include "operators/kernels/common/complex_matmul.h"

namespace oar {
namespace {

template <class T>
struct ProductElement {
  MatrixProduct<T> product;

  OAR_HOST_DEVICE static T At(const Factor<T>& factor, int64_t matrix, int64_t row,
                              int64_t column) {
    const T* elements = factor.data + matrix * factor.batch_stride;
    return elements[factor.transposed ? column * factor.stride + row
                                      : row * factor.stride + column];
  }

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t column = i % product.n;
    const int64_t row = i / product.n % product.m;
    const int64_t matrix = i / product.n / product.m;
    T sum;
    for (int64_t j = 0; j < product.k; ++j) {
      sum = sum + At(product.a, matrix, row, j) * At(product.b, matrix, j, column);
    }
    T& c = product.c[matrix * product.c_batch_stride + row * product.c_stride + column];
    const bool adds = product.beta.real != 0 || product.beta.imag != 0;
    c = adds ? product.alpha * sum + product.beta * c : product.alpha * sum;
  }
};

}  // namespace

template <class T>
void MatMul(CpuDevice& device, const MatrixProduct<Complex<T>>& product) {
  device.ForEach(product.batch * product.m * product.n, ProductElement<Complex<T>>{product},
                 4 * product.k + 1);
}

template <class T>
void MatMul(CudaDevice& device, const MatrixProduct<Complex<T>>& product) {
  device.ForEach(product.batch * product.m * product.n, ProductElement<Complex<T>>{product});
}

template void MatMul<float>(CpuDevice&, const MatrixProduct<Complex64>&);
template void MatMul<double>(CpuDevice&, const MatrixProduct<Complex128>&);
template void MatMul<float>(CudaDevice&, const MatrixProduct<Complex64>&);
template void MatMul<double>(CudaDevice&, const MatrixProduct<Complex128>&);

}  // namespace oar
