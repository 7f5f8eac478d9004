// Products with up to a third fewer multiplications, by Winograd's identity of 1968:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row and once for each column. So a pair of terms
// costs one multiply-add and two additions, which a processor with separate adders does at the same
// time. Some terms stay plain, since the adders would otherwise hold the loop up.
//
// Adding an input to a weight rounds well only if they are of like size. So the rows and columns of
// the weights, and then each row of the inputs, are scaled by powers of two until they are.
//
// That leaves an error in proportion to the sizes of a row and a column as wholes, where a plain
// sum's is in proportion to its terms. The two differ if a row's large inputs all meet small
// weights, so a row is paired only where that cannot be. With both scaled to a mean square of 1:
//
//   a row's spread is (sum |a|)^2 / sum a^2, which is about the number of its large inputs;
//   a column's gaps are sum max(0, 1 - 16 |b|)^2, which is about the number of its small weights.
//
// By Cauchy's inequality, a spread of twice the gaps makes sum |a b| at least sum |a| / 55. A
// narrower row, or one with an input that is not finite, adds up its terms one by one.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/paired_kernel.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/paired_weights-inl.h"
#include "operators/kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// One slice of one row of the inputs, scaled. An odd number of cache lines spreads rows over the
// cache's sets.
struct alignas(64) Row {
  float terms[kMostDepth + 32];  // With room to store a whole vector past the last.
  float pairs;                   // The sum of a0 a1.
  float scale;                   // Undoes the scaling.
  float spread;                  // 0 for a row that must not be paired.
};

// Copies `count` inputs times their factors, and measures them.
HWY_INLINE void CopyRun(const float* x, const float* factors, int64_t count, float* to,
                        Norms (&norms)[2]) {
  const auto copy = [&](int64_t k, int64_t lanes, Norms& sums) OAR_VECTOR_LAMBDA {
    const Vec value = hn::Mul(LoadUpTo(x + k, lanes), Load(factors + k));
    sums.Add(value);
    Store(value, to + k);
  };
  int64_t k = 0;
  for (; k + 2 * kLanes <= count; k += 2 * kLanes) {
    copy(k, kLanes, norms[0]);
    copy(k + kLanes, kLanes, norms[1]);
  }
  for (; k < count; k += kLanes) copy(k, count - k, norms[0]);
}

// Divides the terms by `size`, and sums their pairs.
template <int kStepDepth>
HWY_INLINE void ScaleRow(float size, int64_t depth, Row& row) {
  static constexpr auto kFirstOfPair = [] {
    std::array<float, kStepDepth * kLanes> ones{};
    for (size_t k = 0; k < ones.size(); k += kStepDepth) ones[k] = 1;
    return ones;
  }();
  const Vec inverse = Splat(size != 0 ? 1 / size : 0);
  Vec sum = Splat(0);
  for (size_t k = 0, at = 0; std::cmp_less(k, depth); k += kLanes) {
    const Vec terms = hn::Mul(Load(row.terms + k), inverse);
    sum = hn::MulAdd(hn::Mul(terms, Load(&kFirstOfPair[at])), Load(row.terms + k + 1), sum);
    Store(terms, row.terms + k);
    at = at + kLanes < kFirstOfPair.size() ? at + kLanes : 0;
  }
  row.pairs = SumOf(hn::Mul(sum, inverse));
  row.scale = size;
}

// Fills `rows` with terms `first` to `first + depth` of the block's rows. Each stage takes several
// rows, so that none waits for the one before it.
template <int kStepDepth>
void ScaleRows(const Patches& a, const Region& block, const float* factors, int64_t first,
               int64_t depth, Row* rows) {
  constexpr int64_t kTogether = 8;
  const int64_t first_tap = first / a.depth;
  const int64_t run = a.depth;
  RowCursor cursor(a, block.begin);
  for (int64_t done = block.begin; done < block.end; done += kTogether, rows += kTogether) {
    const std::span<Row> some(rows, std::min(kTogether, block.end - done));
    float squares[std::max(kTogether, kLanes)] = {};
    float totals[kTogether];  // Of the absolute values.
    for (size_t i = 0; i < some.size(); ++i) {
      const float* x[1];
      cursor.Take(x);
      Norms sums[] = {{Splat(0), Splat(0)}, {Splat(0), Splat(0)}};
      for (int64_t k = 0, tap = first_tap, at = first - tap * run; k < depth;
           k += run - at, ++tap, at = 0) {
        CopyRun(x[0] + a.taps[tap] + at, factors + first + k, std::min(run - at, depth - k),
                rows[i].terms + k, sums);
      }
      Store(Splat(0), rows[i].terms + depth);
      squares[i] = SumOf(hn::Add(sums[0].squares, sums[1].squares));
      totals[i] = SumOf(hn::Add(sums[0].sizes, sums[1].sizes));
    }
    float sizes[std::size(squares)];
    for (int64_t i = 0; i < kTogether; i += kLanes)
      Store(SizeOf(Load(squares + i), depth), sizes + i);
    for (size_t i = 0; i < some.size(); ++i) {
      if (squares[i] > kLeastSquares && squares[i] < kMostSquares) {
        ScaleRow<kStepDepth>(sizes[i], depth, rows[i]);
        rows[i].spread = totals[i] * totals[i] / squares[i];
      } else if (totals[i] == 0) {
        ScaleRow<kStepDepth>(0, depth, rows[i]);
        rows[i].spread = std::numeric_limits<float>::infinity();
      } else {
        // Huge inputs are scaled down only as far as keeps their sums from overflowing.
        ScaleRow<kStepDepth>(squares[i] < 1 ? 1 : 0x1p32F, depth, rows[i]);
        rows[i].spread = 0;
      }
    }
  }
}

// One slice of one panel.
struct Weights {
  Weights WithoutNext() const { return {packed, depth, pairs, scales, least_spread, {}}; }

  const float* packed;
  int64_t depth;
  const float* pairs;
  const float* scales;
  float least_spread;
  std::span<const float> next;  // To fetch meanwhile.
};

constexpr int64_t kRowFloats = sizeof(Row) / sizeof(float);

// sum += a * b. A compiler would give `a` a register, but where vectors are split, filling its
// lanes takes an arithmetic unit unless it is done as part of the multiply-add.
HWY_INLINE void AddProduct(const float& a, Vec b, Vec& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  asm("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "m"(a));
#else
  sum = hn::MulAdd(Splat(a), b, sum);
#endif
}

// Adds the term at `a` and `b`, and the next one.
template <int kRows, int kVectors>
HWY_INLINE void AddPair(Tile<kRows, kVectors>& tile, const float* a, const float* b) {
  Vec b0[kVectors];
  Vec b1[kVectors];
  OAR_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    b0[v] = Load(b + v * kLanes);
    b1[v] = Load(b + (kVectors + v) * kLanes);
  }
  OAR_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Vec a0 = Splat(a[r * kRowFloats]);
    const Vec a1 = Splat(a[r * kRowFloats + 1]);
    OAR_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Vec& sum = tile.sums[r * kVectors + v];
      sum = hn::MulAdd(hn::Add(a0, b1[v]), hn::Add(a1, b0[v]), sum);
    }
  }
}

template <int kRows, int kVectors>
HWY_INLINE void AddTerm(Tile<kRows, kVectors>& tile, const float* a, const float* b) {
  OAR_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    AddProduct(a[i / kVectors * kRowFloats], Load(b + i % kVectors * kLanes), tile.sums[i]);
  }
}

// A step of three goes row by row, which mixes its additions evenly with its multiplications.
template <int kStepDepth, int kRows, int kVectors>
HWY_INLINE void AddStep(Tile<kRows, kVectors>& tile, const float* a, const float* b) {
  constexpr int64_t kWidth = kVectors * kLanes;
  if constexpr (kStepDepth == 4) {
    AddPair(tile, a, b);
    AddTerm(tile, a + 2, b + 2 * kWidth);
    AddTerm(tile, a + 3, b + 3 * kWidth);
  } else {
    Vec weights[3 * kVectors];
    OAR_UNROLL
    for (int v = 0; v < 3 * kVectors; ++v) weights[v] = Load(b + v * kLanes);
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r, a += kRowFloats) {
      Vec* const sums = tile.sums + r * kVectors;
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = hn::MulAdd(hn::Add(Splat(a[0]), weights[kVectors + v]),
                             hn::Add(Splat(a[1]), weights[v]), sums[v]);
      }
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v)
        sums[v] = hn::MulAdd(Splat(a[2]), weights[2 * kVectors + v], sums[v]);
    }
  }
}

// Undoes the scaling, and applies the epilogue.
template <int kRows, int kVectors>
HWY_INLINE void FinishTile(Tile<kRows, kVectors>& tile, const Row* rows, const Weights& b,
                           const Target& to, int64_t at) {
  OAR_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Vec bias = to.bias != nullptr ? tile.Read(to.bias, v, to.width) : Splat(0);
    const Vec scales = Load(b.scales + v * kLanes);
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) {
      Vec& sum = tile.sums[r * kVectors + v];
      sum = hn::MulAdd(hn::Mul(sum, scales), Splat(rows[r].scale), bias);
    }
  }
  tile.Finish(to, at);
}

// One tile as a plain sum, which scaling by powers of two leaves as it was.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyUnpaired(const Row* rows, const Weights& b, const Target& to,
                                   int64_t at) {
  const float* terms[kRows];
  OAR_UNROLL
  for (int r = 0; r < kRows; ++r) terms[r] = rows[r].terms;
  Tile<kRows, kVectors> tile;
  tile.Start(nullptr, 0);
  for (int64_t k = 0; k < b.depth; ++k) tile.Accumulate(terms, k, b.packed + k * kVectors * kLanes);
  FinishTile(tile, rows, b, to, at);
}

// Takes tiles of kRows while they fit, and leaves the rest to lower ones.
template <int kStepDepth, int kVectors, int kRows = TileRows(kVectors, 2 * kVectors + 4)>
HWY_NOINLINE void MultiplyTiles(const Row* rows, int64_t count, const Weights& b, const Target& to,
                                int64_t at = 0) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t steps = b.depth / kStepDepth;
  // Each step of each tile fetches a like share of the next weights.
  constexpr int64_t kFetches = 2;  // Cache lines, at most.
  const float* next = b.next.empty() ? b.packed : b.next.data();
  const int64_t share =
      std::min<int64_t>(std::ssize(b.next) / (steps * (count / kRows) + 1), 16 * kFetches);
  for (; count >= kRows; count -= kRows, rows += kRows, at += kRows * to.ldc) {
    int narrow = 0;
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) narrow += rows[r].spread < b.least_spread ? 1 : 0;
    if (HWY_UNLIKELY(narrow > 0)) {
      // A tile of both kinds is divided, so that no row's bits depend on its neighbours.
      if (narrow == kRows) {
        MultiplyUnpaired<kRows, kVectors>(rows, b, to, at);
      } else if constexpr (kRows > 1) {
        MultiplyTiles<kStepDepth, kVectors, LowerTile(kRows)>(rows, kRows, b.WithoutNext(), to, at);
      }
      continue;
    }
    Tile<kRows, kVectors> tile;
    tile.PrefetchFinish(to, at);
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) {
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        tile.sums[r * kVectors + v] = hn::Sub(Splat(-rows[r].pairs), Load(b.pairs + v * kLanes));
      }
    }
    const auto* a = reinterpret_cast<const float*>(rows);
    const float* weights = b.packed;
    for (int64_t i = steps; i > 0; --i, a += kStepDepth, weights += kStepDepth * kWidth) {
      OAR_UNROLL
      for (int64_t j = 0; j < kFetches; ++j) __builtin_prefetch(next + 16 * j, 0, 2);
      next += share;
      AddStep<kStepDepth>(tile, a, weights);
    }
    const int64_t left = b.depth % kStepDepth;
    if (left >= 2) AddPair(tile, a, weights);
    if (left % 2 == 1) AddTerm(tile, a + left - 1, weights + (left - 1) * kWidth);
    FinishTile(tile, rows, b, to, at);
  }
  if constexpr (kRows > 1) {
    if (count > 0)
      MultiplyTiles<kStepDepth, kVectors, LowerTile(kRows)>(rows, count, b.WithoutNext(), to, at);
  }
}

// Unless the weights are large, and must be fetched ahead themselves, `upcoming` is.
template <int kStepDepth>
void MultiplyPairedBlock(const PanelProduct& product, const PackedMatrix& b, const Region& block,
                         std::span<const float> upcoming) {
  const Panels& panels = b.panels();
  const float* const balance = b.data<float>() + BalanceStart(b.rows(), panels);
  Row* const rows = static_cast<Row*>(product.working_memory);
  const int64_t step = SliceDepth(b.rows());
  PanelProduct slice = product;
  const size_t share = upcoming.size() / (block.end_panel - block.first_panel);
  for (int64_t k = 0; k < b.rows(); k += step) {
    const int64_t depth = std::min(step, b.rows() - k);
    ScaleRows<kStepDepth>(product.a, block, balance, k, depth, rows);
    slice.epilogue = SliceEpilogue(product.epilogue, product.c, k == 0, k + depth == b.rows());
    for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
      const Panel panel = panels[i];
      const float* pairs = balance + BalanceOfSlice(b.rows(), panels, k / step) + panel.column;
      const Weights weights{RowsOf(b, panel, k),
                            depth,
                            pairs,
                            pairs + panels.packed_columns(),
                            pairs[2 * panels.packed_columns()],
                            IsLarge(b) ? RowsAfter(b, block, i, k, depth)
                                       : upcoming.subspan((i - block.first_panel) * share, share)};
      const auto multiply =
          panel.width > 2 * kLanes ? MultiplyTiles<kStepDepth, 3> : MultiplyTiles<kStepDepth, 2>;
      multiply(rows, block.end - block.begin, weights, Target(slice, panel, block.begin, block.end),
               0);
    }
  }
}

// The memory of some rows of a matrix. The patches of an image give none.
std::span<const float> MemoryOf(const Patches& a, int64_t begin, int64_t end) {
  if (a.image_row_stride != 0 || begin == end) return {};
  return {a.floats() + begin * a.stride, a.floats() + (end - 1) * a.stride + a.depth};
}

void MultiplyPaired(const PanelProduct& product, const PackedMatrix& b, const Region& region) {
  const auto multiply = StepDepth() == 3 ? MultiplyPairedBlock<3> : MultiplyPairedBlock<4>;
  ForEachBlock(product, b, region, 2, [&](const Region& block) {
    const int64_t next_end = std::min(2 * block.end - block.begin, region.end);
    multiply(product, b, block, MemoryOf(product.a, block.end, next_end));
  });
}

int64_t PairedWorkingBytes(const PackedMatrix& /*b*/, int64_t rows) {
  return std::min(rows, kMostBlockTiles * kFloatTileRows) * int64_t{sizeof(Row)};
}

constexpr MatrixKernel kPaired{.element = DataType::kFloat32,
                               .lanes = kLanes,
                               .panel_vectors = kFloatPanelVectors,
                               .tile_rows = kFloatTileRows,
                               .products_per_operation = 8,
                               .packed_bytes = PairedBytes,
                               .pack = PackPaired,
                               .working_bytes = PairedWorkingBytes,
                               .multiply = MultiplyPaired};

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

// Sixteen registers leave too small a tile, and small weights do not repay the scaling of the
// inputs.
bool PairingPays(int64_t rows, int64_t columns) {
  return Cpu().avx512 && Cpu().has_separate_adders && rows >= 64 &&
         columns >= (Cpu().splits_wide_vectors ? 48 : 64) && rows * columns >= 8192;
}

MatrixKernel PairedKernel(int64_t /*columns*/) { return *OAR_DISPATCH(kPaired); }

}  // namespace oar::cpu
#endif
