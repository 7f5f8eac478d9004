// Products that copy the results of equal rows, against the same kernels computing every row.
#include "operators/kernels/cpu/repeated_rows.h"

#include <utility>

#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/gemm.h"
#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(RepeatedRowsTest);

constexpr int64_t kRepeatedRows = 150;
// Where rows are equal: at both ends, in neighbouring runs, and in one that is too short to copy.
constexpr std::pair<int64_t, int64_t> kEqualRuns[] = {
    {0, 30}, {37, 40}, {45, 70}, {70, 103}, {121, kRepeatedRows}};

void RepeatRows(const Array& matrix) {
  const int64_t stride = matrix.size() / kRepeatedRows;
  for (const auto& [begin, end] : kEqualRuns) {
    for (int64_t row = begin + 1; row < end; ++row)
      std::copy_n(&matrix[begin * stride], stride, &matrix[row * stride]);
  }
}

enum class Residual { kNone, kRepeated, kDistinct, kInPlace };

void ExpectBitsOfEveryRow(CpuDevice& device, KernelTable table, int64_t k, int64_t n,
                          Residual kind) {
  const Array a(kRepeatedRows * k);
  RepeatRows(a);
  a[60 * k - 1] += 0.5F;  // One element is enough to end a run.
  const Array weights(k * n);
  const PackedMatrix b(device, {weights.data(), k, n, n}, table);
  const Array bias(n);
  const Array residual(kRepeatedRows * n);
  if (kind != Residual::kDistinct) RepeatRows(residual);
  residual[90 * n - 1] += 0.5F;
  Epilogue epilogue{bias.data(), kind != Residual::kNone ? residual.data() : nullptr,
                    NextActivation()};

  const Array expected(residual.size());
  const Array memory(b.WorkingFloats(kRepeatedRows));
  b.Multiply({{a.data(), k, k}, expected.data(), n, epilogue, nullptr, memory.data()},
             kRepeatedRows);
  const Array separate(residual.size());
  const Array& actual = kind == Residual::kInPlace ? residual : separate;
  Gemm(device, kRepeatedRows, a.data(), k, b, actual.data(), n, epilogue);
  EXPECT_TRUE(Near(actual, expected.Doubles(), 0)) << k << "x" << n;
}

// The larger weights are cut by panels, so that threads share rows.
TEST_P(RepeatedRowsTest, CopiesHaveTheBitsThatEachRowWouldGet) {
  static constexpr KernelRow kPaired[] = {{DataType::kFloat32, nullptr, PairedKernel}};
  for (const KernelTable table :
       {KernelTable(kPlainKernel), KernelTable(kPaired), FilterKernelsFor(Precision::kFast)}) {
    for (const Residual kind :
         {Residual::kNone, Residual::kRepeated, Residual::kDistinct, Residual::kInPlace}) {
      ExpectBitsOfEveryRow(device_, table, 147, 101, kind);
    }
    ExpectBitsOfEveryRow(device_, table, 100, 1400, Residual::kInPlace);
  }
}

TEST_P(RepeatedRowsTest, MostOfALongRunIsNotMultiplied) {
  constexpr int64_t kSize = 64;
  static int64_t multiplied = 0;
  MatrixKernel counting = FloatKernel(kSize);
  counting.multiply = [](const PanelProduct&, const PackedMatrix&, const Region& region) {
    multiplied += region.end - region.begin;
  };
  const PackedMatrix b(counting, kSize, kSize, nullptr);
  const Array a(kRepeatedRows * kSize);
  const Array c(kRepeatedRows * kSize);
  const auto count = [&] {
    MultiplyDistinctRows({{a.data(), kSize, kSize}, c.data(), kSize}, b, b.Whole(kRepeatedRows));
    return std::exchange(multiplied, 0);
  };
  EXPECT_EQ(count(), kRepeatedRows);
  RepeatRows(a);
  // 33 rows lie outside the four long runs, and up to 8 of each of those are computed.
  EXPECT_LE(count(), 33 + 4 * 8);
}

}  // namespace
}  // namespace oar::cpu
