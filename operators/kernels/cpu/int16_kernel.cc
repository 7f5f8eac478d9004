// The fast precision on x86: float32 operands are rounded to 16-bit integers, their levels, which
// are multiplied and summed exactly.
//
// Each row of the input and each column of the weights has a scale of its own in each slice, which
// gives its levels a fixed Euclidean length. A sum of products is at most the product of the two
// lengths, and so fits in 32 bits whatever the values are. No row affects another.
//
// A network may give one input large values and small weights, and its neighbour the reverse. So
// where an input's weights are far from the usual size, packing divides them by a factor, and a run
// multiplies the input by it. What is rounded is then that input's effect, whatever its unit.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/int16_kernel.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "operators/kernels/cpu/int16_weights-inl.h"
#include "operators/kernels/cpu/sliced_product.h"
#include "operators/kernels/cpu/tile-inl.h"

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// The assembly keeps the compiler from reordering these, which would spill the sums.
#if HWY_TARGET == HWY_AVX3
constexpr int kTileRows = 8;
constexpr int kPanelVectors = 2;

HWY_INLINE void AddPair(Words& sums, Words ax, Words ay, Words bx, Words by) {
  __m512i left;
  __m512i right;
  asm("vpaddw %6, %3, %1\n"
      "vpaddw %5, %4, %2\n"
      "vpdpwssd %1, %2, %0"
      : "+v"(sums.raw), "=&v"(left), "=&v"(right)
      : "v"(ax.raw), "v"(ay.raw), "v"(bx.raw), "v"(by.raw));
}
HWY_INLINE Words Narrowed(Words first, Words second) {
  return {_mm512_maskz_permutexvar_epi64(0xFF, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                         _mm512_packs_epi32(first.raw, second.raw))};
}
#else
constexpr int kTileRows = 4;
constexpr int kPanelVectors = 2;

HWY_INLINE void AddPair(Words& sums, Words ax, Words ay, Words bx, Words by) {
  __m256i left;
  __m256i right;
  asm("vpaddw %6, %3, %1\n"
      "vpaddw %5, %4, %2\n"
      "vpmaddwd %1, %2, %1\n"
      "vpaddd %1, %0, %0"
      : "+x"(sums.raw), "=&x"(left), "=&x"(right)
      : "x"(ax.raw), "x"(ay.raw), "x"(bx.raw), "x"(by.raw));
}
HWY_INLINE Words Narrowed(Words first, Words second) {
  return {_mm256_permute4x64_epi64(_mm256_packs_epi32(first.raw, second.raw), 0b11'01'10'00)};
}
#endif

// Converted inputs -------------------------------------------------------------------------------

// A thread's working memory: one slice of a block of rows. Its rows lie an odd number of cache
// lines apart, which spreads them over the cache's sets.
struct Converted {
  static constexpr int64_t kMostRows = kMostConvertedTiles * kFloatTileRows;
  static constexpr int64_t kTogether = 8;  // Rows whose scales are found together.
  static constexpr int64_t kStride = kMostSliceDepth / 2 + 16;

  float effects[kTogether][kMostSliceDepth + 48];  // Inputs times their factors.
  float scales[kMostRows + 16];
  float surpluses[kMostRows];

  // The rows of words follow it.
  float* words(int64_t row) { return reinterpret_cast<float*>(this + 1) + row * kStride; }
};

int64_t Int16WorkingBytes(const PackedMatrix& /*b*/, int64_t rows) {
  const int64_t floats = std::min(rows, Converted::kMostRows) * Converted::kStride;
  return static_cast<int64_t>(sizeof(Converted) + floats * sizeof(float));
}

// Writes a row's effects, with zeros after them, and returns the sum of their squares.
HWY_INLINE float FindEffects(const float* row, SliceRun run, int64_t depth, const float* factors,
                             float* effects) {
  Vec even = Splat(0);
  Vec odd = Splat(0);
  for (; !run.done(); run.Next()) {
    const int64_t at = run.at();
    const int64_t count = run.size();
    const auto take = [&](Vec inputs, int64_t i, Vec& squares) OAR_VECTOR_LAMBDA {
      const Vec effect = hn::Mul(inputs, Load(factors + at + i));
      Store(effect, effects + at + i);
      squares = hn::MulAdd(effect, effect, squares);
    };
    const float* const inputs = row + run.offset();
    int64_t i = 0;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      take(Load(inputs + i), i, even);
      take(Load(inputs + i + kLanes), i + kLanes, odd);
    }
    for (; i < count; i += kLanes) take(LoadUpTo(inputs + i, count - i), i, even);
  }
  Store(Splat(0), effects + depth);
  Store(Splat(0), effects + depth + kLanes);
  return SumOf(hn::Add(even, odd));
}

// For a row whose squares overflow or underflow. Scales it and `square` by a power of two, and
// returns what undoes that. An infinity or a NaN has no level, so it makes the whole row NaN.
HWY_NOINLINE float Rescale(float* effects, int64_t depth, float& square) {
  const float factor = square < 1 ? 0x1p80F : 0x1p-80F;
  Vec squares = Splat(0x1p-110F);
  for (int64_t i = 0; i < depth; i += kLanes) {
    const Vec effect = hn::Mul(Load(effects + i), Splat(factor));
    Store(effect, effects + i);
    squares = hn::MulAdd(effect, effect, squares);
  }
  square = SumOf(squares);
  return std::isfinite(square) ? 1 / factor : std::numeric_limits<float>::quiet_NaN();
}

// Writes a row's words, and returns its surplus.
template <Step kStep>
HWY_INLINE int32_t RoundEffects(const float* effects, float gain, const SliceLayout& layout,
                                float* words) {
  Words surplus = hn::Zero(Ints());
  for (int64_t i = 0; i < layout.words; i += kLanes, effects += 2 * kLanes) {
    const Words levels = Narrowed(LevelsOf(Load(effects), Splat(gain)),
                                  LevelsOf(Load(effects + kLanes), Splat(gain)));
    StoreWords(levels, words + i);
    if constexpr (kStep.pairs) {
      const auto steps = hn::BitCast(hn::Repartition<uint64_t, Ints>(), levels);
      Words y = hn::BitCast(Ints(), hn::ShiftRight<32>(steps));
      if (kStep.words == 3 && i >= 2 * layout.steps) continue;
      if (kStep.words == 3) y = hn::IfThenElseZero(hn::FirstN(Ints(), 2 * layout.steps - i), y);
      surplus = AddProducts(surplus, levels, y);
    }
  }
  return kStep.pairs ? hn::GetLane(hn::SumOfLanes(Ints(), surplus)) : 0;
}

template <Step kStep>
void ConvertToInt16(const PanelProduct& product, const PackedMatrix& b, const DepthSlice& slice,
                    const Region& block) {
  const float* const factors = b.data<float>() + SliceAt(kStep, b.rows(), b.panels(), slice);
  Converted& to = *static_cast<Converted*>(product.working_memory);
  const SliceLayout layout(kStep, slice.depth);
  const SliceRun first_run(product.a, slice);
  RowCursor cursor(product.a, block.begin);
  const int64_t rows = block.end - block.begin;
  for (int64_t first = 0; first < rows; first += Converted::kTogether) {
    const int64_t count = std::min(Converted::kTogether, rows - first);
    float squares[kLanes];
    float units[kLanes];
    Store(Splat(1), squares);
    Store(Splat(1), units);
    for (int64_t r = 0; r < count; ++r) {
      const float* row[1];
      cursor.Take(row);
      float* const effects = to.effects[r];
      squares[r] = FindEffects(row[0], first_run, slice.depth, factors, effects);
      if (HWY_LIKELY(squares[r] > 0x1p-60F && squares[r] < 0x1p100F)) continue;
      units[r] = Rescale(effects, slice.depth, squares[r]);
    }
    const Vec lengths = hn::Sqrt(Load(squares));
    float gains[kLanes];
    Store(hn::Div(Splat(kInputLength), lengths), gains);
    Store(hn::Mul(hn::Mul(lengths, Splat(1.F / kInputLength)), Load(units)), to.scales + first);
    for (int64_t r = 0; r < count; ++r) {
      const int32_t surplus =
          RoundEffects<kStep>(to.effects[r], gains[r], layout, to.words(first + r));
      std::memcpy(to.surpluses + first + r, &surplus, sizeof surplus);
    }
  }
}

// Products ---------------------------------------------------------------------------------------

// Takes tiles of kRows while they fit, and leaves the rest to lower ones. Each first asks for its
// share of `next`, the memory that is read after this panel.
template <Step kStep, int kVectors, int kRows = kTileRows>
HWY_NOINLINE void MultiplyInt16Tiles(Converted& a, const float* panel, int64_t steps, int64_t row,
                                     int64_t end, const Target& to,
                                     std::span<const float> next = {}) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t share =
      std::min<int64_t>(std::ssize(next) / std::max<int64_t>(end / kRows, 1), 256);
  for (; row + kRows <= end; row += kRows) {
    for (int64_t i = 0; i < share; i += 16)
      __builtin_prefetch(&next[row / kRows * share + i], 0, 2);
    Tile<kRows, kVectors>::PrefetchFinish(to, row * to.ldc);
    Words sums[kRows * kVectors];
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i] = kStep.pairs ? hn::Sub(LoadWords(panel + kWidth + i % kVectors * kLanes),
                                      SplatWord(a.surpluses + row + i / kVectors))
                            : hn::Zero(Ints());
    }
    const float* words = a.words(row);
    const float* third = words + 2 * steps;
    const float* weights = panel + 2 * kWidth;
    for (const float* const last = weights + kStep.words * steps * kWidth; weights != last;
         weights += kStep.words * kWidth, words += 2, ++third) {
      Words b[kStep.words * kVectors];
      OAR_UNROLL
      for (int v = 0; v < kStep.words * kVectors; ++v) b[v] = LoadWords(weights + v * kLanes);
      OAR_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Words x = SplatWord(words + r * Converted::kStride);
        const Words y = SplatWord(words + r * Converted::kStride + 1);
        OAR_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Words& sum = sums[r * kVectors + v];
          if constexpr (kStep.pairs) {
            AddPair(sum, x, y, b[v], b[kVectors + v]);
          } else {
            sum = AddProducts(AddProducts(sum, x, b[v]), y, b[kVectors + v]);
          }
          if constexpr (kStep.words == 3)
            sum = AddProducts(sum, SplatWord(third + r * Converted::kStride), b[2 * kVectors + v]);
        }
      }
    }
    Tile<kRows, kVectors> tile;
    tile.Start(to.bias, to.width);
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      const Vec sum =
          hn::Mul(hn::ConvertTo(Floats(), sums[i]), Load(panel + i % kVectors * kLanes));
      tile.sums[i] = hn::MulAdd(sum, Splat(a.scales[row + i / kVectors]), tile.sums[i]);
    }
    tile.Finish(to, row * to.ldc);
  }
  if constexpr (kRows > 1) {
    if (row < end)
      MultiplyInt16Tiles<kStep, kVectors, LowerTile(kRows)>(a, panel, steps, row, end, to);
  }
}

template <Step kStep>
void MultiplyInt16Slice(const PanelProduct& product, const PackedMatrix& b, const DepthSlice& slice,
                        const Region& block, std::span<const float> upcoming) {
  const int64_t share = std::ssize(upcoming) / (block.end_panel - block.first_panel);
  const Panels& panels = b.panels();
  const float* const packed = b.data<float>() + SliceAt(kStep, b.rows(), panels, slice);
  const SliceLayout layout(kStep, slice.depth);
  Converted& a = *static_cast<Converted*>(product.working_memory);
  const int64_t rows = block.end - block.begin;
  for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
    const Panel panel = panels[i];
    const Target to(product, panel, block.begin, block.end);
    const float* const weights = packed + layout.PanelAt(panel.column);
    std::span<const float> next = upcoming.subspan((i - block.first_panel) * share, share);
    if (IsLarge(b) && i + 1 < block.end_panel) {
      const Panel after = panels[i + 1];
      next = {packed + layout.PanelAt(after.column),
              packed + layout.PanelAt(after.column + after.packed_width)};
    }
    if (panel.width > kLanes) {
      MultiplyInt16Tiles<kStep, 2>(a, weights, layout.steps, 0, rows, to, next);
    } else {
      MultiplyInt16Tiles<kStep, 1>(a, weights, layout.steps, 0, rows, to, next);
    }
  }
}

template <Step kStep>
void MultiplyInt16(const PanelProduct& product, const PackedMatrix& b, const Region& region) {
  MultiplyInSlices(product, b, region, ConvertToInt16<kStep>, MultiplyInt16Slice<kStep>);
}

template <Step kStep>
constexpr MatrixKernel kInt16{.element = DataType::kInt16,
                              .lanes = kLanes,
                              .panel_vectors = kPanelVectors,
                              .tile_rows = kFloatTileRows,
                              .products_per_operation = 14,
                              .packed_bytes = Int16Bytes<kStep>,
                              .pack = PackInt16<kStep>,
                              .working_bytes = Int16WorkingBytes,
                              .multiply = MultiplyInt16<kStep>};

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace oar::cpu {

// Rounding a row costs about as much as multiplying it by twenty columns, and scaling a sum as much
// as twenty of its terms. A core with separate adders gains the most, and so from smaller layers.
// AVX-512 without VNNI multiplies floats as fast as integers.
bool Int16Pays(int64_t rows, int64_t columns) {
  const CpuFeatures& cpu = Cpu();
  if (!cpu.has_fast_16_bit_products || !(cpu.avx512 ? cpu.avx512_vnni : cpu.avx2)) return false;
  const int64_t least = cpu.has_separate_adders && !cpu.splits_wide_vectors ? 48
                        : cpu.avx512                                        ? 96
                                                                            : 64;
  return std::min(rows, columns) >= least && 2 * rows * columns >= 3 * least * least;
}

// Without VNNI a product needs an addition after it, and additions get in the way of the few units
// that multiply, so all words are paired. With it, pairing pays only where adders are to spare.
MatrixKernel Int16Kernel(int64_t /*columns*/) {
#if HWY_TARGETS & HWY_AVX3
  const CpuFeatures& cpu = Cpu();
  if (!cpu.avx512_vnni) return N_AVX2::kInt16<N_AVX2::Step{2, true}>;
  if (cpu.has_separate_adders && !cpu.splits_wide_vectors)
    return N_AVX3::kInt16<N_AVX3::Step{3, true}>;
  return N_AVX3::kInt16<N_AVX3::Step{2, false}>;
#else
  return {};
#endif
}

}  // namespace oar::cpu
#endif
