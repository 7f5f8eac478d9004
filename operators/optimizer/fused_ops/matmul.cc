// Matrix products with packed weights, and with the pointwise ops that follow them.
#include "operators/nn/matmul.h"

#include "operators/kernels/cpu/gemm.h"
#include "operators/optimizer/fused_ops/family.h"

namespace oar::fused {
namespace {

template <class T>
struct ProductKernel {
  cpu::PackedMatrix weights;

  template <class Op>
  void Pack(const Op& op, CpuDevice& /*device*/) {
    const ProductOp& product = op;
    const int64_t depth = product.y.numel() / product.n;
    const int64_t column_stride = product.transpose_y ? depth : 1;
    std::vector<T> room;
    weights = {op.affine.Scaled(product.y, column_stride, room), depth, product.n,
               product.transpose_y ? 1 : product.n, column_stride};
    product.y.Release();
  }

  template <class Op>
  void Compute(const Op& op, CpuDevice& device) const {
    const ProductOp& product = op;
    cpu::Gemm(device, product.out.numel() / product.n, product.x.data<T>(), product.k, weights,
              product.out.data<T>(), product.n,
              {op.affine.shift.template data<T>(), nullptr, op.epilogue.activation});
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Fused<Mul>>("oar.mul").Kernels<ProductKernel>(kCpu, kFloat32);
  registry.Op<Fused<MatMulV2>>("oar.matmul").Kernels<ProductKernel>(kCpu, kFloat32);
}

}  // namespace oar::fused
