#include "operators/kernels/cpu/gemm.h"

#include "operators/kernels/cpu/float_kernel.h"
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
      if (p.scales != nullptr) sum *= p.scales[j];
      if (p.epilogue.bias != nullptr) sum += p.epilogue.bias[j];
      if (p.epilogue.residual != nullptr) sum += p.epilogue.residual[i * p.ldc + j];
      c[i * p.ldc + j] = Reference(p.epilogue.activation, sum);
    }
  }
  return c;
}

// Pairs products on any CPU, whether or not that pays there.
constexpr KernelRow kPairing[] = {{DataType::kFloat32, nullptr, PairedKernel}, kPlainKernel[0]};

enum class Packing { kNone, kPlain, kPairedInThrees, kPairedInFours };
constexpr Packing kPackings[] = {Packing::kNone, Packing::kPlain, Packing::kPairedInThrees,
                                 Packing::kPairedInFours};

// The bits of `variant` choose the options.
void Check(CpuDevice& device, int64_t m, int64_t n, int64_t k, unsigned variant, Packing packing) {
  const bool packed = packing != Packing::kNone;
  const bool paired = packed && packing != Packing::kPlain;
  const CpuMask mask(
      WithSeparateAdders(paired ? packing == Packing::kPairedInFours : variant % 13 < 4));
  const Array scales(n);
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
      {(variant & 4) != 0 ? bias.data() : nullptr, residuals[variant % 3], NextActivation()},
      variant % 7 < 3 ? scales.data() : nullptr};
  const std::vector<double> expected = PlainProduct(p, c.values.Doubles());
  const bool threaded = (variant & 8) == 0 || paired;
  if (packed) {
    const StoredMatrix stored{
        b.view.data, k, n, b.view.transposed ? 1 : b.stride, b.view.transposed ? b.stride : 1,
        p.scales};
    const PackedMatrix matrix(device, stored, paired ? KernelTable(kPairing) : kPlainKernel);
    if (paired && n > 40 && k > 0) {
      EXPECT_FALSE(IsPlain(matrix));
    }
    threaded ? Gemm(device, m, a.view.data, a.stride, matrix, p.c, p.ldc, p.epilogue)
             : Gemm(m, a.view.data, a.stride, matrix, p.c, p.ldc, p.epilogue);
  } else {
    threaded ? Sgemm(device, p) : Sgemm(p);
  }
  EXPECT_TRUE(Near(c.values, expected, 1e-4))
      << m << "x" << n << "x" << k << ", variant " << variant << ", packing "
      << static_cast<int>(packing);
}

TEST_P(GemmTest, MatchesAPlainLoopOnAwkwardSizes) {
  unsigned variant = 0;
  for (const int m : {0, 1, 2, 3, 7, 15, 53}) {
    for (const int n : {0, 1, 3, 7, 8, 9, 17, 24, 25, 33, 50, 67}) {
      for (const int k : {0, 1, 6, 19, 20}) {
        for (const Packing packing : kPackings) Check(device_, m, n, k, variant, packing);
        variant += 11;
      }
      ++variant;
    }
  }
}

TEST_P(GemmTest, MatchesAPlainLoopAcrossBlocksAndThreads) {
  for (unsigned variant = 0; variant < 4; ++variant) {
    for (const Packing packing : kPackings) {
      Check(device_, 301, 26, 21, variant, packing);
      Check(device_, 5, 203, 200, variant + 4, packing);
      Check(device_, variant == 0 ? 99 : 7, 9, 1100, variant + 4, packing);
      Check(device_, 29, 170, 769 + variant, variant, packing);
    }
  }
}

// Narrow layers take their terms by twos, and the last of an odd number has no partner.
TEST_P(GemmTest, AnInfinityInTheLastTermStaysOneInItsRowAlone) {
  const CpuMask mask(WithSeparateAdders(false));
  for (const int64_t n : {5, 16}) {
    const Array a(3 * 9);
    const Array b(9 * n);
    std::fill_n(a.data(), a.size(), 1.F);
    std::fill_n(b.data(), b.size(), 2.F);
    a[2 * 9 - 1] = INFINITY;
    const Array c(3 * n);
    Gemm(3, a.data(), 9, PackedMatrix(device_, {b.data(), 9, n, n}, kPlainKernel), c.data(), n);
    for (int64_t i = 0; i < c.size(); ++i) EXPECT_EQ(c[i], i / n == 1 ? INFINITY : 18) << i;
  }
}

TEST_P(GemmTest, PacksFromAnyStrides) {
  const float b[] = {1, 0, 2, 0, 0, 3, 0, 4};
  const float a[] = {10, 100};
  const Array c(2);
  Gemm(1, a, 2, PackedMatrix(device_, {b, 2, 2, 5, 2}, kPlainKernel), c.data(), 2);
  EXPECT_TRUE(Near(c, {310, 420}));
}

TEST_P(GemmTest, ZeroesSubnormalWeights) {
  const float b[] = {1e-40F, 1e-30F, 2};
  const float scales[] = {1, 1e-10F, 1};
  const float a = 1e30F;
  const Array c(3);
  Gemm(1, &a, 1, PackedMatrix(device_, {b, 1, 3, 3, 1, scales}, kPlainKernel), c.data(), 3);
  EXPECT_TRUE(Near(c, {0, 0, 2 * a}, 0));
}

TEST_P(GemmTest, GivesTheSameBitsOnAnyNumberOfThreads) {
  CpuDevice one(1);
  CpuDevice many(64);
  for (const auto [m, n, k] : {std::array<int64_t, 3>{203, 45, 70}, {243, 200, 800}}) {
    const Array a(m * k);
    const Array weights(k * n);
    for (int64_t i = 0; i < m; i += 29) a[i * k + 3] = 1e6F;  // Such rows are not paired.
    const StoredMatrix stored{weights.data(), k, n, n};
    for (const PackedMatrix& b :
         {PackedMatrix(one, stored, kPlainKernel), PackedMatrix(device_, stored, kPairing)}) {
      const Array alone(m * n);
      Gemm(one, m, a.data(), k, b, alone.data(), n);
      for (CpuDevice* device : {&device_, &many}) {
        const Array shared(m * n);
        Gemm(*device, m, a.data(), k, b, shared.data(), n);
        EXPECT_TRUE(Near(shared, alone.Doubles(), 0));
      }
    }
  }
}

TEST_P(GemmTest, EqualRowsGetEqualBitsWhereverTheyStand) {
  constexpr int64_t kDepth = 70;
  constexpr int64_t kPeriod = 5;
  for (const int64_t n : {5, 16, 45}) {
    const Array weights(kDepth * n);
    const StoredMatrix stored{weights.data(), kDepth, n, n};
    const PackedMatrix plain(device_, stored, kPlainKernel);
    const PackedMatrix paired(device_, stored, kPairing);
    for (int64_t m = kPeriod + 1; m < 20; ++m) {
      const Array a(m * kDepth);
      a[3] = 1e6F;  // This row is not paired.
      for (int64_t i = kPeriod * kDepth; i < a.size(); ++i) a[i] = a[i - kPeriod * kDepth];
      const Array c(m * n);
      const auto repeats = [&] {
        return std::equal(&c[kPeriod * n], c.data() + c.size(), c.data());
      };
      for (const PackedMatrix* b : {&plain, &paired}) {
        Gemm(device_, m, a.data(), kDepth, *b, c.data(), n);
        EXPECT_TRUE(repeats()) << m << "x" << n << (b == &plain ? ", plain" : ", paired");
      }
      Sgemm({m, n, kDepth, {a.data(), kDepth}, {weights.data(), n}, c.data(), n});
      EXPECT_TRUE(repeats()) << m << "x" << n << ", unpacked";
    }
  }
}

// The usual bound on a sum's error is in proportion to the sizes of its terms. A sum that is not
// finite must be the same.
void ExpectLikeAPlainSum(CpuDevice& device, const Array& a, const Array& b, int64_t depth) {
  const int64_t rows = a.size() / depth;
  const int64_t columns = b.size() / depth;
  const Array c(rows * columns);
  Gemm(device, rows, a.data(), depth,
       PackedMatrix(device, {b.data(), depth, columns, columns}, kPairing), c.data(), columns);
  for (int64_t i = 0; i < c.size(); ++i) {
    double sum = 0;
    double size = 0;
    for (int64_t k = 0; k < depth; ++k) {
      const double term = double{a[i / columns * depth + k]} * b[k * columns + i % columns];
      sum += term;
      size += std::abs(term);
    }
    const bool is_right = std::isfinite(sum) ? std::abs(c[i] - sum) <= size * 3e-6
                                             : c[i] == sum || (std::isnan(c[i]) && std::isnan(sum));
    ASSERT_TRUE(is_right) << "row " << i / columns << ", column " << i % columns << " is " << c[i]
                          << ", not " << sum;
  }
}

void ExpectPairedLikeAPlainSum(CpuDevice& device, const Array& a, const Array& b, int64_t depth) {
  for (const bool splits_wide_vectors : {false, true}) {
    const CpuMask mask(WithSeparateAdders(splits_wide_vectors));
    ExpectLikeAPlainSum(device, a, b, depth);
  }
}

TEST_P(GemmTest, PairingRoundsAsWellForOperandsOfAnyScale) {
  constexpr int64_t kRows = 8;
  constexpr int64_t kColumns = 50;
  constexpr int64_t kDepth = 700;
  const float row_scales[kRows] = {1, 1e-22F, 1e22F, 0, 1e-3F, 1e4F, 1, 1};
  const Array a(kRows * kDepth);
  const Array b(kDepth * kColumns);
  for (int64_t k = 0; k < kDepth; ++k) {
    const float unit = std::pow(10.F, static_cast<float>(k % 9 - 4));
    for (int64_t i = 0; i < kRows; ++i) a[i * kDepth + k] *= row_scales[i] * unit;
    for (int64_t j = 0; j < kColumns; ++j)
      b[k * kColumns + j] *= (j % 5 == 0 ? 1e-6F : j == 7 ? 0.F : 1.F) / unit;
    a[6 * kDepth + k] = std::abs(a[6 * kDepth + k]);
  }
  a[7 * kDepth + 4] = 1e4;
  ASSERT_FALSE(IsPlain(PackedMatrix(device_, {b.data(), kDepth, kColumns, kColumns}, kPairing)));
  ExpectPairedLikeAPlainSum(device_, a, b, kDepth);
}

TEST_P(GemmTest, PairingKeepsInfinitiesNaNsAndHugeInputs) {
  for (const int64_t depth : {50, 900}) {
    const Array a(53 * depth);
    const Array b(depth * 50);
    for (int64_t i = 0; i < b.size(); ++i) b[i] *= i / 50 == 9 ? (i % 50 == 0 ? 0 : 1) : 8;
    a[8] = INFINITY;
    a[9 * depth + 9] = -INFINITY;  // It meets a weight of 0.
    a[18 * depth - 1] = NAN;
    a[26 * depth] = INFINITY;
    a[27 * depth - 1] = -INFINITY;
    a[35 * depth + 9] = -3e38F;
    a[52 * depth + 2] = 1e30F;
    ExpectPairedLikeAPlainSum(device_, a, b, depth);
  }
}

TEST_P(GemmTest, PairingLosesNoDigitsToLargeInputsThatHaveSmallWeights) {
  constexpr int64_t kDepth = 400;
  for (const int64_t large : {1, 5, 30, 200}) {
    for (const float small : {0.F, 1e-4F}) {
      const Array a(9 * kDepth);
      const Array b(kDepth * 70);
      for (int64_t k = 0; k < large; ++k) {
        for (int64_t i = 0; i < 9; ++i) a[i * kDepth + k] *= 1e4F;
        b[k * 70 + 60] *= small;
      }
      ASSERT_FALSE(IsPlain(PackedMatrix(device_, {b.data(), kDepth, 70, 70}, kPairing)));
      ExpectPairedLikeAPlainSum(device_, a, b, kDepth);
    }
  }
}

TEST_P(GemmTest, PairingLosesNoDigitsToOutlyingWeights) {
  constexpr int64_t kDepth = 200;
  for (int outlier = 0; outlier < 4; ++outlier) {
    const Array a(9 * kDepth);
    const Array b(kDepth * 70);
    if (outlier == 0) b[4 * 70 + 3] = 1e7F;
    for (int64_t k = 0; k < kDepth; ++k) {
      if (outlier == 1) b[k * 70 + 3] *= 1e-25F;
      if (outlier == 2) b[k * 70 + 3] *= 1e6F;
      // The column's only weights of any size meet inputs of 0.
      if (outlier == 3 && k >= 2) b[k * 70 + 3] *= 1e-6F;
    }
    for (int64_t i = 0; i < 9; ++i) a[i * kDepth] = a[i * kDepth + 1] = 0;
    ExpectPairedLikeAPlainSum(device_, a, b, kDepth);
  }
}

TEST_P(GemmTest, PairingDeclinesWeightsThatAreSparseOrNotFinite) {
  const Array b(64 * 64);
  const StoredMatrix stored{b.data(), 64, 64, 64};
  for (const float odd : {INFINITY, NAN}) {
    b[100] = odd;
    EXPECT_TRUE(IsPlain(PackedMatrix(device_, stored, kPairing)));
  }
  for (int i = 0; i < b.size(); ++i) b[i] = i % 65 == 0 ? 1 : 0;
  const Array a(64);
  const Array c(64);
  a[0] = 1e20F;
  Gemm(device_, 1, a.data(), 64, PackedMatrix(device_, stored, kPairing), c.data(), 64);
  EXPECT_TRUE(Near(c, a.Doubles(), 0));
}

}  // namespace
}  // namespace oar::cpu
