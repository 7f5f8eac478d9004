// Matrix products with packed weights, and with the pointwise ops that follow them.
#include "operators/nn/matmul.h"

#include <optional>

#include "operators/kernels/cpu/gemm.h"
#include "operators/optimizer/fused_ops/family.h"

namespace oar::fused {
namespace {

template <class T>
struct ProductKernel {
  std::optional<cpu::PackedMatrix> weights;

  // Weights that the memory limit has no room to copy are read where they lie, more slowly.
  template <class Op>
  void Pack(const Op& op, CpuDevice& /*device*/) {
    const ProductOp& product = op;
    const int64_t depth = product.y.numel() / product.n;
    if (!cpu::PackedMatrix::Fits(depth, product.n)) return;
    weights = cpu::PackedMatrix::Fastest(
        {product.y.data<T>(), depth, product.n, product.transpose_y ? 1 : product.n,
         product.transpose_y ? depth : 1, op.affine.scale.template data<T>()});
    product.y.Release();
  }

  template <class Op>
  void Compute(const Op& op, CpuDevice& device) const {
    const ProductOp& product = op;
    const int64_t m = product.out.numel() / product.n;
    const int64_t n = product.n;
    const int64_t k = product.k;
    const T* x = product.x.data<T>();
    T* out = product.out.data<T>();
    const cpu::Epilogue epilogue{op.affine.shift.template data<T>(), nullptr,
                                 op.epilogue.activation};
    if (weights) return cpu::Gemm(device, m, x, k, *weights, out, n, epilogue);
    const cpu::MatrixView y{product.y.data<T>(), product.transpose_y ? k : n, product.transpose_y};
    cpu::Sgemm(device,
               {m, n, k, {x, k}, y, out, n, 1, epilogue, op.affine.scale.template data<T>()});
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Fused<Mul>>("oar.mul").Kernels<ProductKernel>(kCpu, kFloat32);
  registry.Op<Fused<MatMulV2>>("oar.matmul").Kernels<ProductKernel>(kCpu, kFloat32);
}

}  // namespace oar::fused
