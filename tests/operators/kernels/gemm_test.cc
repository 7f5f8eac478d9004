#include "operators/kernels/cpu/gemm.h"

#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(GemmTest);

// A matrix whose stored rows have a gap between them, and none after the last.
struct Operand {
  Operand(int64_t rows, int64_t columns, bool transposed)
      : stride((transposed ? rows : columns) + 3),
        values(std::max<int64_t>((transposed ? columns : rows) * stride - 3, 0)),
        view{values.data(), stride, transposed} {}

  int64_t stride;
  Array values;
  MatrixView view;
};

double At(const MatrixView& view, int64_t row, int64_t column) {
  return view.data[view.transposed ? column * view.stride + row : row * view.stride + column];
}

std::vector<double> PlainProduct(const Product& p, std::vector<double> c) {
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) {
      double sum = 0;
      for (int64_t k = 0; k < p.k; ++k) sum += p.alpha * At(p.a, i, k) * At(p.b, k, j);
      if (p.epilogue.bias != nullptr) sum += p.epilogue.bias[j];
      if (p.epilogue.residual != nullptr) sum += p.epilogue.residual[i * p.ldc + j];
      c[i * p.ldc + j] = Reference(p.epilogue.activation, sum);
    }
  }
  return c;
}

// The bits of `variant` choose the options.
void Check(CpuDevice& device, int64_t m, int64_t n, int64_t k, unsigned variant, bool packed) {
  const Operand a(m, k, !packed && (variant & 1) != 0);
  const Operand b(k, n, (variant & 2) != 0);
  const Operand c(m, n, false);
  const Operand residual(m, n, false);
  const Array bias(n);
  const float* residuals[] = {nullptr, c.values.data(), residual.values.data()};
  const Product p{
      m,
      n,
      k,
      a.view,
      b.view,
      c.values.data(),
      c.stride,
      packed || variant % 5 == 0 ? 1 : 0.5F,
      {(variant & 4) != 0 ? bias.data() : nullptr, residuals[variant % 3], NextActivation()}};
  const std::vector<double> expected = PlainProduct(p, c.values.Doubles());
  const bool threaded = (variant & 8) == 0;
  if (packed) {
    const PackedMatrix matrix(b.view.data, k, n, b.view.transposed ? 1 : b.stride,
                              b.view.transposed ? b.stride : 1);
    threaded ? Gemm(device, m, a.view.data, a.stride, matrix, p.c, p.ldc, p.epilogue)
             : Gemm(m, a.view.data, a.stride, matrix, p.c, p.ldc, p.epilogue);
  } else {
    threaded ? Sgemm(device, p) : Sgemm(p);
  }
  EXPECT_TRUE(Near(c.values, expected, 1e-4))
      << m << "x" << n << "x" << k << ", variant " << variant << ", packed " << packed;
}

TEST_P(GemmTest, MatchesAPlainLoopOnAwkwardSizes) {
  unsigned variant = 0;
  for (const int m : {0, 1, 2, 3, 7, 15, 53}) {
    for (const int n : {0, 1, 3, 7, 8, 9, 17, 24, 25, 33, 50, 67}) {
      for (const int k : {0, 1, 6, 19}) {
        Check(device_, m, n, k, variant, true);
        Check(device_, m, n, k, variant, false);
        variant += 7;
      }
      ++variant;
    }
  }
}

TEST_P(GemmTest, MatchesAPlainLoopAcrossBlocksAndThreads) {
  for (unsigned variant = 0; variant < 4; ++variant) {
    for (const bool packed : {false, true}) {
      Check(device_, 301, 26, 21, variant, packed);
      Check(device_, 5, 203, 200, variant + 4, packed);
      Check(device_, variant == 0 ? 99 : 7, 9, 1100, variant + 4, packed);
    }
  }
}

TEST_P(GemmTest, PacksFromAnyStrides) {
  const float b[] = {1, 0, 2, 0, 0, 3, 0, 4};
  const float a[] = {10, 100};
  const Array c(2);
  Gemm(1, a, 2, PackedMatrix(b, 2, 2, 5, 2), c.data(), 2);
  EXPECT_TRUE(Near(c, {310, 420}));
}

TEST_P(GemmTest, GivesTheSameBitsOnAnyNumberOfThreads) {
  const Array a(203 * 70);
  const PackedMatrix b(Array(70 * 45).data(), 70, 45, 45);
  const Array alone(203 * 45);
  const Array shared(203 * 45);
  Gemm(203, a.data(), 70, b, alone.data(), 45);
  Gemm(device_, 203, a.data(), 70, b, shared.data(), 45);
  EXPECT_TRUE(Near(shared, alone.Doubles(), 0));
}

}  // namespace
}  // namespace oar::cpu
