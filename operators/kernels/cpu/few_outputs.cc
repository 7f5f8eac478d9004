// Layers of up to four outputs, which would leave most lanes of a panel empty. Here the lanes run
// along the terms of each sum instead.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/few_outputs.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/tile-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// Adds one vector of terms, from `k` on, of which `read` gives the lanes that count.
template <int kRows, int kOutputs, class Read>
HWY_INLINE void AddTerms(const float* const (&rows)[kRows], int64_t k, const float* weights,
                         int64_t depth, const Read& read, Vec (&sums)[kRows][kOutputs]) {
  Vec factors[kOutputs];
  OAR_UNROLL
  for (int j = 0; j < kOutputs; ++j) factors[j] = read(weights + j * depth);
  OAR_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Vec inputs = read(rows[r] + k);
    OAR_UNROLL
    for (int j = 0; j < kOutputs; ++j) sums[r][j] = hn::MulAdd(inputs, factors[j], sums[r][j]);
  }
}

// Takes tiles of kRows while they fit, and then single rows.
template <int kOutputs, int kRows = std::min(TileRows(kOutputs, kOutputs + 1), 4)>
void SumRows(const PanelProduct& product, const float* weights, int64_t row, int64_t end) {
  const Patches& a = product.a;
  const int64_t depth = a.depth * std::ssize(a.taps);
  const int64_t whole = a.depth / kLanes * kLanes;
  // The last vector of a run moves left, and drops the lanes that the one before it has had.
  const auto repeated = hn::FirstN(Floats(), whole + kLanes - a.depth);
  const auto read_all = [](const float* from) OAR_VECTOR_LAMBDA { return Load(from); };
  const auto read_rest = [&](const float* from)
                             OAR_VECTOR_LAMBDA { return hn::IfThenZeroElse(repeated, Load(from)); };
  for (RowCursor cursor(a, row); row + kRows <= end; row += kRows) {
    const float* rows[kRows];
    cursor.Take(rows);
    Vec sums[kRows][kOutputs];
    OAR_UNROLL
    for (int i = 0; i < kRows * kOutputs; ++i) sums[i / kOutputs][i % kOutputs] = Splat(0);
    const float* run = weights;
    for (const int64_t tap : a.taps) {
      for (int64_t k = 0; k < whole; k += kLanes)
        AddTerms(rows, tap + k, run + k, depth, read_all, sums);
      run += a.depth;
      if (whole < a.depth)
        AddTerms(rows, tap + a.depth - kLanes, run - kLanes, depth, read_rest, sums);
    }
    const float* const bias = product.epilogue.bias;
    OAR_UNROLL
    for (int i = 0; i < kRows * kOutputs; ++i) {
      product.c[row * kOutputs + i] =
          SumOf(sums[i / kOutputs][i % kOutputs]) + (bias != nullptr ? bias[i % kOutputs] : 0);
    }
  }
  if constexpr (kRows > 1) {
    if (row < end) SumRows<kOutputs, 1>(product, weights, row, end);
  }
}

void SumEachRow(const PanelProduct& product, const float* weights, int64_t begin, int64_t end) {
  static constexpr decltype(&SumRows<1>) kByOutputs[] = {SumRows<1>, SumRows<2>, SumRows<3>,
                                                         SumRows<4>};
  kByOutputs[product.ldc - 1](product, weights, begin, end);
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

// A sum must be long enough to repay adding up its lanes.
bool HasFewOutputs(const FilterShape& shape) {
  const int64_t run = shape.inputs * (shape.x.dilation == 1 ? shape.x.size : 1);
  return shape.groups == 1 && 2 * shape.outputs <= LanesFor(1) && run >= Lanes() &&
         shape.depth() >= 32 * shape.outputs;
}

void MultiplyFewOutputs(const PanelProduct& product, const float* weights, int64_t begin,
                        int64_t end) {
  OAR_DISPATCH(SumEachRow)(product, weights, begin, end);
  const Epilogue& epilogue = product.epilogue;
  float* const sums = product.c + begin * product.ldc;
  const int64_t count = (end - begin) * product.ldc;
  if (epilogue.residual != nullptr) {
    Binary(BinaryOp::kAdd, sums, epilogue.residual + begin * product.ldc, sums, count);
  }
  Activate(epilogue.activation, sums, sums, count);
}

}  // namespace oar::cpu
#endif
