// The kernels with 16-bit operands, against sums in double.
#include <array>
#include <csignal>
#include <utility>

#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/float_kernel.h"
#include "platform/os.h"
#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {
namespace {

// Runs the instruction set's 16-bit kernel on layers of every size, whether or not it pays.
class FastPrecisionTest : public IsaTest {
 protected:
  void SetUp() override {
    IsaTest::SetUp();
    if (IsSkipped()) return;
    if (!Cpu().avx2 && !Cpu().arm_bf16) GTEST_SKIP() << GetParam() << " has no 16-bit kernel";
    if (Cpu().amx && !os::EnableAmx()) GTEST_SKIP() << "the system does not allow AMX";
  }

  static bool UsesBFloat16() { return Cpu().amx || Cpu().arm_bf16; }

  // That many times a sum's Euclidean length is several times the error to expect.
  static double Tolerance() { return UsesBFloat16() ? 1.5e-2 : 2e-3; }

  std::vector<float> Multiply(CpuDevice& device, const float* a, int64_t m, const Array& b,
                              int64_t n) const {
    const int64_t k = b.size() / n;
    const Array c(m * n);
    Gemm(device, m, a, k, PackedMatrix(device, {b.data(), k, n, n}, rows_), c.data(), n);
    return {c.data(), c.data() + c.size()};
  }

  // Whether each result of a row is near its sum, as measured by the usual length of that row's.
  static testing::AssertionResult RowIsNear(const float* a, const Array& b, const float* c,
                                            int64_t n, double tolerance = Tolerance()) {
    std::vector<double> sums(n);
    double squares = 0;
    for (int64_t i = 0; i < b.size(); ++i) {
      const double term = static_cast<double>(a[i / n]) * b[i];
      sums[i % n] += term;
      squares += term * term;
    }
    for (int64_t j = 0; j < n; ++j) {
      if (std::abs(c[j] - sums[j]) <= tolerance * std::sqrt(squares / static_cast<double>(n)))
        continue;
      return testing::AssertionFailure() << "[" << j << "] is " << c[j] << ", not " << sums[j];
    }
    return testing::AssertionSuccess();
  }

  template <int kParts>
  static std::array<KernelRow, 2> Rows() {
    const auto bfloat16 = Cpu().amx ? AmxKernel<kParts> : BFloat16Kernel<kParts>;
    return {KernelRow{DataType::kFloat32, nullptr, UsesBFloat16() ? bfloat16 : Int16Kernel},
            kPlainKernel[0]};
  }

  std::array<KernelRow, 2> rows_ = Rows<1>();
};
INSTANTIATE_TEST_SUITE_P(, FastPrecisionTest, testing::ValuesIn(kInstructionSets),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(FastPrecisionTest, ProductsOfAwkwardSizesAreNear) {
  for (const auto& [m, k, n] : {std::array<int64_t, 3>{1, 1, 1},
                                {15, 3, 5},
                                {2, 33, 8},
                                {7, 16, 17},
                                {55, 70, 41},
                                {9, 513, 24},
                                {3, 1100, 67}}) {
    const Array a(m * k);
    const Array b(k * n);
    const std::vector<float> c = Multiply(device_, a.data(), m, b, n);
    for (int64_t i = 0; i < m; ++i)
      ASSERT_TRUE(RowIsNear(&a[i * k], b, &c[i * n], n)) << m << "x" << k << "x" << n << ": " << i;
  }
}

// Pairing integers is exact, so each kind of step must give the same bits.
TEST_P(FastPrecisionTest, PairedStepsOfVnniSumAsPlainOnesDo) {
  if (!Cpu().avx512_vnni || Cpu().amx) GTEST_SKIP() << GetParam() << " has one kind of step";
  for (const int64_t k : {1, 5, 6, 7, 31, 48, 49, 97, 511, 512, 1100}) {
    const Array a(15 * k);
    const Array b(k * 41);
    std::fill_n(a.data(), k, 3.F);
    for (int64_t i = 0; i < k; ++i) b[i * 41] = 1;  // The largest sum.
    const auto multiply = [&](bool splits_wide_vectors) {
      const CpuMask mask(WithSeparateAdders(splits_wide_vectors));
      return Multiply(device_, a.data(), 15, b, 41);
    };
    EXPECT_EQ(multiply(false), multiply(true)) << k;
  }
}

// Each operand is an integer, moved by less than half of what its bits can tell. So rounding to
// nearest gives that integer, and every sum is exact. Weights of 10 bits need both of their parts.
TEST_P(FastPrecisionTest, BFloat16RoundsToNearestAndSumsEachTermOnce) {
  if (!UsesBFloat16()) GTEST_SKIP() << GetParam() << " multiplies integers";
  const auto near_integers = [](const Array& values, float most, float error) {
    for (int64_t i = 0; i < values.size(); ++i)
      values[i] = std::round(most * values[i]) * (i % 3 == 0 ? 1 + error : 1 - error);
  };
  CpuDevice one(1);
  for (const bool has_two_parts : {false, true}) {
    if (has_two_parts) rows_ = Rows<2>();
    for (const auto& [m, k, n] : {std::array<int64_t, 3>{16, 32, 16},
                                  {17, 31, 15},
                                  {32, 33, 32},
                                  {33, 48, 33},
                                  {49, 49, 48},
                                  {131, 64, 65},
                                  {5, 1041, 20},
                                  {330, 200, 500}}) {
      const Array a(m * k);
      const Array b(k * n);
      near_integers(a, 8, 0.0015F);
      near_integers(b, has_two_parts ? 1000 : 8, has_two_parts ? 0 : 0.0015F);
      const std::vector<float> c = Multiply(one, a.data(), m, b, n);
      for (int64_t at = 0; at<m * n; at += m> 200 ? 37 : 1) {
        float sum = 0;
        for (int64_t i = 0; i < k; ++i)
          sum += std::round(a[at / n * k + i]) * std::round(b[i * n + at % n]);
        ASSERT_EQ(c[at], sum) << m << "x" << k << "x" << n << ": " << at;
      }
    }
  }
}

// The oracle is the float kernel. The last two filters have slices that end inside a tap.
TEST_P(FastPrecisionTest, ServesConvolutionsAndTheirEpilogues) {
  for (const FilterShape& f : {FilterShape{70, 49},
                               {20, 7},
                               {3, 20, {7, 2}, {7, 2}},
                               {5, 33, {2}, {3, 2, 2}},
                               {8, 16, {1, 2}, {1, 2}},
                               {67, 18, {3, 2}, {3, 2}},
                               {131, 9, {2}, {3, 2, 2}}}) {
    const Array weights(f.depth() * f.outputs);
    const Array scales(f.outputs);
    for (int64_t i = 0; i < f.outputs; ++i) scales[i] /= std::sqrt(static_cast<float>(f.depth()));
    const Array in(2 * 5 * 7 * f.inputs);
    const Array bias(f.outputs);
    ConvArgs args{{in.data(), 2, 5, 7, f.inputs},
                  {nullptr, 2, CeilDiv(5, f.y.stride), CeilDiv(7, f.x.stride), f.outputs},
                  f.y.extent() / 2,
                  f.x.extent() / 2};
    const Array residual(args.out.size());
    args.epilogue = {bias.data(), residual.data(), NextActivation()};
    const Array expected(args.out.size());
    args.out.data = expected.data();
    ConvFilter(device_, weights.data(), f, scales.data(), kPlainKernel).Run(device_, args);
    const Array actual(args.out.size());
    args.out.data = actual.data();
    ConvFilter(device_, weights.data(), f, scales.data(), Rows<2>()).Run(device_, args);
    EXPECT_TRUE(Near(actual, expected.Doubles(), Tolerance())) << f.inputs << " to " << f.outputs;
    EXPECT_NE(actual.Doubles(), expected.Doubles()) << f.inputs << " to " << f.outputs;
  }
}

// A row that is parallel to a column gives the largest sum, and a lone value the largest level.
TEST_P(FastPrecisionTest, TheLargestSumsAndLevelsDoNotOverflow) {
  for (const int64_t k : {4, 128, 512, 2000}) {
    const Array b(k * 2);
    for (int64_t i = 0; i < b.size(); ++i) b[i] = i % 2 == 0 ? 1 : -1;
    const Array a(4 * k);
    for (int64_t i = 0; i < k; ++i) {
      a[i] = 3;
      a[k + i] = -3;
      a[2 * k + i] = i == 1 ? 3 : 0;
      a[3 * k + i] = i == 2 ? -3 : 0;
    }
    const std::vector<float> c = Multiply(device_, a.data(), 4, b, 2);
    const auto all = static_cast<double>(3 * k);
    const double sums[] = {all, -all, -all, all, 3, -3, -3, 3};
    for (int i = 0; i < 8; ++i) EXPECT_NEAR(c[i] / sums[i], 1, 1e-3) << k << " terms, sum " << i;
  }
}

TEST_P(FastPrecisionTest, RowsOfAnyMagnitudeKeepTheirDigits) {
  constexpr float kSizes[] = {1, 1e-28F, 1e-12F, 0, 1e9F, 1e17F, 1e36F, 1, 1e-20F};
  constexpr int64_t kDepth = 40;
  const Array a(std::ssize(kSizes) * kDepth);
  for (int64_t i = 0; i < a.size(); ++i) a[i] *= kSizes[i / kDepth];
  const Array b(kDepth * 20);
  const std::vector<float> c = Multiply(device_, a.data(), std::ssize(kSizes), b, 20);
  for (int64_t i = 0; i < std::ssize(kSizes); ++i)
    EXPECT_TRUE(RowIsNear(&a[i * kDepth], b, &c[i * 20], 20)) << kSizes[i];
}

// One scale for all of a row or a column would leave the other terms no digits at all.
TEST_P(FastPrecisionTest, AnInputOfAnotherUnitHidesNoOther) {
  constexpr int64_t kDepth = 48;
  constexpr int64_t kColumns = 24;
  for (const auto& [size, weight] : {std::pair(1e6F, 1e-6F), {1e30F, 0}, {1e-5F, 1e5F}}) {
    const Array a(kDepth);
    const Array b(kDepth * kColumns);
    a[17] *= size;
    for (int64_t j = 0; j < kColumns; ++j) b[17 * kColumns + j] *= weight;
    const std::vector<float> c = Multiply(device_, a.data(), 1, b, kColumns);
    EXPECT_TRUE(RowIsNear(a.data(), b, c.data(), kColumns, weight > 1 ? 0.1 : Tolerance())) << size;
  }
}

// As training with weight decay leaves them: columns and rows that are dead, or nearly so.
TEST_P(FastPrecisionTest, TinyWeightsCostTheOthersNoDigits) {
  constexpr int64_t kDepth = 64;
  constexpr int64_t kColumns = 40;
  for (const float tiny : {1e-5F, 1e-12F, 1e-30F, 1e-40F}) {
    for (const int64_t dead_rows : {0, 5, 50}) {
      const Array a(kDepth);
      const Array b(kDepth * kColumns);
      for (int64_t i = 0; i < b.size(); ++i) {
        const int64_t k = i / kColumns;
        const int64_t j = i % kColumns;
        if (k < dead_rows || j == 0 || (j < 4 && k != 55 + j)) b[i] *= tiny;
      }
      const std::vector<float> c = Multiply(device_, a.data(), 1, b, kColumns);
      EXPECT_TRUE(RowIsNear(a.data(), b, c.data(), kColumns)) << tiny << ", " << dead_rows;
    }
  }
}

TEST_P(FastPrecisionTest, ALargeColumnHidesNoOther) {
  constexpr int64_t kDepth = 48;
  constexpr int64_t kColumns = 24;
  const Array a(kDepth);
  const Array b(kDepth * kColumns);
  const Array scaled(b.size());
  const auto size_of = [](int64_t j) { return j == 2 ? 0x1p20F : j == 7 ? 0x1p-15F : 1; };
  for (int64_t i = 0; i < b.size(); ++i) scaled[i] = b[i] * size_of(i % kColumns);
  std::vector<float> c = Multiply(device_, a.data(), 1, scaled, kColumns);
  for (int64_t j = 0; j < kColumns; ++j) c[j] /= size_of(j);
  EXPECT_TRUE(RowIsNear(a.data(), b, c.data(), kColumns));
}

TEST_P(FastPrecisionTest, WhatIsNotFiniteStaysSoInItsRowAlone) {
  constexpr int64_t kDepth = 530;
  constexpr int64_t kColumns = 19;
  const Array a(7 * kDepth);
  const Array b(kDepth * kColumns);
  const std::vector<float> clean = Multiply(device_, a.data(), 7, b, kColumns);
  a[kDepth + 5] = NAN;
  a[4 * kDepth - 1] = INFINITY;
  a[5 * kDepth] = -INFINITY;
  const std::vector<float> c = Multiply(device_, a.data(), 7, b, kColumns);
  for (int64_t i = 0; i < std::ssize(c); ++i)
    ASSERT_TRUE(i / kColumns % 2 == 1 ? !std::isfinite(c[i]) : c[i] == clean[i]) << i;
}

TEST_P(FastPrecisionTest, AWeightThatIsNotFiniteSpoilsItsColumnAlone) {
  for (const float weight : {NAN, INFINITY}) {
    const Array a(8);
    std::fill_n(a.data(), 8, 1.F);
    const Array b(8 * 12);
    b[3 * 12 + 5] = weight;
    const std::vector<float> c = Multiply(device_, a.data(), 1, b, 12);
    for (int j = 0; j < 12; ++j) EXPECT_EQ(std::isfinite(c[j]), j != 5) << j;
  }
}

// The weights are large enough to be cut by panels, and there are rows for several blocks.
TEST_P(FastPrecisionTest, ARowHasTheSameBitsAnywhereAndOnAnyThreads) {
  for (const auto& [m, k, n] : {std::array<int64_t, 3>{111, 50, 70}, {11, 520, 260}}) {
    const Array row(k);
    const Array b(k * n);
    CpuDevice one(1);
    const std::vector<float> alone = Multiply(one, row.data(), 1, b, n);
    const Array a(m * k);
    for (int64_t i = 0; i < m; i += 5) std::copy_n(row.data(), k, &a[i * k]);
    const std::vector<float> c = Multiply(one, a.data(), m, b, n);
    for (int64_t i = 0; i < m; i += 5)
      ASSERT_TRUE(std::equal(alone.begin(), alone.end(), &c[i * n])) << i;
    EXPECT_EQ(Multiply(device_, a.data(), m, b, n), c);
  }
}

OAR_TEST_EACH_ISA(FastTableTest);

TEST_P(FastTableTest, OnlyLayersAndCpusThatGainLeaveFloat32) {
  const Array weights(144 * 144);
  const auto element = [&](Precision precision, int64_t rows, int64_t columns) {
    const StoredMatrix stored{weights.data(), rows, columns, columns};
    return PackedMatrix(device_, stored, KernelsFor(precision)).kernel().element;
  };
  for (const bool gains : {false, true}) {
    CpuFeatures features = Cpu();
    features.has_fast_16_bit_products = gains;
    const CpuMask mask(features);
    const DataType fast = GetParam() == "avx2" || Cpu().avx512_vnni ? DataType::kInt16
                          : GetParam() == "bf16"                    ? DataType::kBFloat16
                                                                    : DataType::kFloat32;
    const DataType without_amx = gains ? fast : DataType::kFloat32;
    EXPECT_EQ(element(Precision::kFast, 144, 144),
              Cpu().amx && os::EnableAmx() ? DataType::kBFloat16 : without_amx);
    EXPECT_EQ(element(Precision::kFast, 16, 144), DataType::kFloat32);
    EXPECT_EQ(element(Precision::kFast, 144, 16), DataType::kFloat32);
    EXPECT_EQ(element(Precision::kFloat32, 144, 144), DataType::kFloat32);
  }
}

#ifdef __linux__
// Linux allows either AMX or so small a stack for signals, whichever is asked for first.
bool TakeASmallSignalStack() {
  static char memory[8 << 10];
  const stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = sizeof memory};
  return sigaltstack(&stack, nullptr) == 0;
}

DataType ElementOfALayer(Precision precision) {
  const Array weights(144 * 144);
  return PackedMatrix(CpuDevice(1), {weights.data(), 144, 144, 144}, KernelsFor(precision))
      .kernel()
      .element;
}

// A permission cannot be given back, so this needs a new process.
TEST(AmxDeathTest, Float32AsksForNoPermissionAndARefusalLeavesIntegers) {
  if (!Cpu().amx) GTEST_SKIP() << "this CPU has no amx";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto check = [] {
    if (ElementOfALayer(Precision::kFloat32) != DataType::kFloat32) return 1;
    if (!TakeASmallSignalStack()) return 2;
    return ElementOfALayer(Precision::kFast) == DataType::kInt16 ? 0 : 3;
  };
  EXPECT_EXIT(std::_Exit(check()), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace oar::cpu
