#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/float_kernel.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/narrow_tile-inl.h"
#include "operators/kernels/cpu/only_row.h"
#include "operators/kernels/cpu/tile-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// Asks for the weights that come next, a few bytes with each term of a sum. A tile that asked for
// its whole share at once would stall until most of it had come.
class Prefetcher {
 public:
  HWY_INLINE Prefetcher(std::span<const float> next, size_t terms)
      : at_(std::as_bytes(next).data()),
        step_(next.empty() ? 0 : std::min<size_t>(next.size_bytes() / (terms + 1), 64)) {}

  bool has_work() const { return step_ > 0; }
  HWY_INLINE void operator()() {
    __builtin_prefetch(at_, 0, 2);
    at_ += step_;
  }

 private:
  const std::byte* at_;
  size_t step_;
};

template <int kRows, int kVectors, class Meanwhile>
HWY_INLINE void Accumulate(Tile<kRows, kVectors>& tile, const Patches& a,
                           const float* const (&rows)[kRows], const float* b,
                           Meanwhile&& meanwhile) {
  for (int64_t k : a.taps) {
    for (const int64_t end = k + a.depth; k < end; ++k, b += kVectors * kLanes) {
      meanwhile();
      tile.Accumulate(rows, k, b);
    }
  }
}

// A product of one row does little else than read its weights, so it sums the quarters of the depth
// side by side. A core reads four places in memory faster than one, and four sums hide the latency
// of a multiply-add.
template <int kRows, int kVectors>
HWY_INLINE void AccumulateInQuarters(Tile<kRows, kVectors>& tile, const Patches& a,
                                     const float* const (&rows)[kRows], const float* b) {
  constexpr int64_t kStep = kVectors * kLanes;
  const int64_t quarter = a.depth / 4;
  Tile<kRows, kVectors> parts[4];
  parts[0] = tile;
  OAR_UNROLL
  for (int i = 1; i < 4; ++i) parts[i].Start(nullptr, 0);
  for (const int64_t tap : a.taps) {
    for (int64_t k = 0; k < quarter; ++k) {
      OAR_UNROLL
      for (int i = 0; i < 4; ++i) {
        parts[i].Accumulate(rows, tap + i * quarter + k, b + (i * quarter + k) * kStep);
      }
    }
    for (int64_t k = 4 * quarter; k < a.depth; ++k)
      parts[0].Accumulate(rows, tap + k, b + k * kStep);
    b += a.depth * kStep;
  }
  tile = parts[0];
  OAR_UNROLL
  for (int i = 1; i < 4; ++i) tile.Add(parts[i]);
}

// Takes tiles of kRows while they fit, and leaves the rest to lower ones. Every tile adds up its
// terms in the same order, so a row gets the same bits wherever it stands. Unless kNarrow is
// 0, it is the panel's packed width, and even and odd terms are summed apart.
template <int kVectors, int kNarrow = 0, int kRows = TileRows(kVectors, kVectors + 1)>
HWY_NOINLINE void MultiplyTiles(const Patches& a, const float* packed, int64_t row, int64_t end,
                                const Target& to, std::span<const float> next = {},
                                int64_t at = 0) {
  const float* upcoming = to.upcoming;
  Prefetcher prefetcher(next, (end - row) / kRows * a.depth * a.taps.size());
  // One row has too few sums to hide the latency of a multiply-add, so none is left on its own.
  const int64_t last = end - kRows - (kRows > 2 && (end - row) % kRows == 1 ? 2 : 0);
  for (RowCursor cursor(a, row); row <= last; row += kRows, at += kRows * to.ldc) {
    const float* rows[kRows];
    cursor.Take(rows);
    if (upcoming != nullptr) {
      PrefetchToWrite(upcoming, kRows * kVectors * kLanes);
      upcoming += kRows * to.width;
    }
    if (to.is_first) {
      for (const int64_t offset : a.upcoming) Prefetch<2>(rows[0] + offset, kRows * a.stride);
    }
    Tile<kRows, kVectors> tile;
    tile.PrefetchFinish(to, at);
    tile.Start(to.bias, to.width);
    if constexpr (kNarrow > 0) {
#if HWY_TARGET == HWY_AVX3
      EvenAndOddSums<kRows, kNarrow>(a, rows, packed).AddTo(tile);
#endif
    } else if (kRows > 2 && prefetcher.has_work()) {
      Accumulate(tile, a, rows, packed, prefetcher);
    } else if (kRows == 1 && a.stride == kOnlyRow) {
      if constexpr (kRows == 1) AccumulateInQuarters(tile, a, rows, packed);
    } else {
      Accumulate(tile, a, rows, packed, [] {});
    }
    tile.Finish(to, at);
  }
  if constexpr (kRows > 1) {
    constexpr int kLower = std::min(kRows - 1, 4);
    if (row < end) MultiplyTiles<kVectors, kNarrow, kLower>(a, packed, row, end, to, {}, at);
  }
}

// Leaves out an activation that does not fit in registers. Fetches `next` meanwhile.
void MultiplyRows(const PanelProduct& product, const Panel& panel, const float* packed,
                  int64_t begin, int64_t end, std::span<const float> next) {
  const Target to(product, panel, begin, end);
  if (panel.width > 2 * kLanes) {
    MultiplyTiles<3>(product.a, packed, begin, end, to, next);
  } else if (panel.width > kLanes) {
    MultiplyTiles<2>(product.a, packed, begin, end, to, next);
  } else {
    MultiplyTiles<1>(product.a, packed, begin, end, to, next);
  }
}

#if HWY_TARGET == HWY_AVX3
void MultiplyNarrowRows(const PanelProduct& product, const Panel& panel, const float* packed,
                        int64_t begin, int64_t end) {
  const auto multiply = panel.packed_width == 8 ? MultiplyTiles<1, 8> : MultiplyTiles<1, 16>;
  multiply(product.a, packed, begin, end, Target(product, panel, begin, end), {}, 0);
}
#endif

// Multiplies packed rows by one such row of factors. Subnormal weights become zero, since some
// processors take a hundred times as long over them.
void ScaleRows(float* packed, int64_t rows, int64_t width, const float* factors) {
  const Vec least = Splat(std::numeric_limits<float>::min());
  for (int64_t k = 0; k < rows; ++k, packed += width) {
    for (int64_t j = 0; j < width; j += kLanes) {
      const Vec weight = hn::Mul(Load(packed + j), Load(factors + j));
      Store(hn::IfThenZeroElse(hn::Lt(hn::Abs(weight), least), weight), packed + j);
    }
  }
}

// Packs up to one vector of columns.
void PackColumns(const float* b, int64_t row_stride, int64_t column_stride, int64_t rows,
                 int64_t columns, float* packed, int64_t packed_stride) {
  if (column_stride == 1) {
    for (int64_t k = 0; k < rows; ++k) {
      Store(LoadUpTo(b + k * row_stride, columns), packed + k * packed_stride);
    }
    return;
  }
  if (columns < kLanes) {
    for (int64_t k = 0; k < rows; ++k) Store(Splat(0), packed + k * packed_stride);
  }
  if (row_stride == 1) return Transpose(b, column_stride, packed, packed_stride, columns, rows);
  for (int64_t k = 0; k < rows; ++k) {
    for (int64_t j = 0; j < columns; ++j) {
      packed[k * packed_stride + j] = b[k * row_stride + j * column_stride];
    }
  }
}

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

namespace {

// MultiplyRows, or its faster form for a narrow panel. The shuffles of that form pay for 16 columns
// only where they leave the multipliers free.
void DispatchRows(const PanelProduct& product, const Panel& panel, const float* packed,
                  int64_t begin, int64_t end, std::span<const float> next) {
#if HWY_TARGETS & HWY_AVX3
  const CpuFeatures& cpu = Cpu();
  if (panel.packed_width <= (cpu.has_separate_adders ? 16 : 8) && cpu.avx512 &&
      !cpu.splits_wide_vectors && product.a.depth >= 8 && product.a.stride != kOnlyRow) {
    return N_AVX3::MultiplyNarrowRows(product, panel, packed, begin, end);
  }
#endif
  OAR_DISPATCH_LANES(panel.lanes, MultiplyRows)(product, panel, packed, begin, end, next);
}

// Calls `body(slice, first row of the right-hand side)`. A deep panel would be fetched from beyond
// the second-level cache by every tile, so it is cut into some taps, or parts of one.
template <class Body>
void ForEachSlice(const PanelProduct& product, const Body& body) {
  constexpr int64_t kSlice = 512;
  const Patches& a = product.a;
  const int64_t taps = std::ssize(a.taps);
  if (taps * a.depth <= 2 * kSlice || a.stride == kOnlyRow) return body(product, 0);
  const int64_t together = std::max<int64_t>(kSlice / a.depth, 1);
  const int64_t step = CeilDiv(a.depth, CeilDiv(a.depth, kSlice));
  PanelProduct slice = product;
  for (int64_t tap = 0; tap < taps; tap += together) {
    slice.a.taps = a.taps.subspan(tap, std::min(together, taps - tap));
    for (int64_t at = 0; at < a.depth; at += step) {
      slice.a.data = a.floats() + at;
      slice.a.depth = std::min(step, a.depth - at);
      slice.epilogue = SliceEpilogue(product.epilogue, product.c, tap == 0 && at == 0,
                                     tap + together >= taps && at + step >= a.depth);
      body(slice, tap * a.depth + at);
    }
  }
}

void ActivateColumns(const PanelProduct& product, int64_t begin, int64_t end, int64_t column,
                     int64_t width) {
  const Activation& activation = product.epilogue.activation;
  if (activation.fits_in_registers()) return;
  const int64_t together = width == product.ldc ? end - begin : 1;
  for (int64_t row = begin; row < end; row += together) {
    float* stored = product.c + row * product.ldc + column;
    Activate(activation, stored, stored, together * width);
  }
}

void MultiplyFloatBlock(const PanelProduct& product, const PackedMatrix& b, const Region& block) {
  const Panels& panels = b.panels();
  const bool fetches = IsLarge(b) && block.end - block.begin >= kFloatTileRows / 2;
  ForEachSlice(product, [&](const PanelProduct& slice, int64_t k) {
    const int64_t depth = slice.a.depth * std::ssize(slice.a.taps);
    for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
      const std::span<const float> next =
          fetches ? RowsAfter(b, block, i, k, depth) : std::span<const float>();
      DispatchRows(slice, panels[i], RowsOf(b, panels[i], k), block.begin, block.end, next);
    }
  });
}

void MultiplyFloats(const PanelProduct& product, const PackedMatrix& b, const Region& region) {
  const bool is_small = b.rows() * b.columns() <= 32768 && b.panels().size() > 1;
  ForEachBlock(product, b, region, is_small ? 2 : 4, [&](Region block) {
    // Every panel reads the block's inputs. If they would crowd the second-level cache, it is
    // cheaper to fetch the weights twice.
    const int64_t rows = block.end - block.begin;
    if (rows > 6 * kFloatTileRows && rows * b.rows() * sizeof(float) > Cpu().l2_bytes / 4 * 3) {
      const int64_t middle = block.begin + rows / kFloatTileRows / 2 * kFloatTileRows;
      MultiplyFloatBlock(product, b, {block.begin, middle, block.first_panel, block.end_panel});
      block.begin = middle;
    }
    MultiplyFloatBlock(product, b, block);
  });
}

}  // namespace

int64_t Lanes() { return *OAR_DISPATCH(kLanes); }

int64_t LanesFor(int64_t count) {
  const CpuFeatures& cpu = Cpu();
  const bool wastes_half = cpu.avx512 && CeilDiv(count, 8) % 2 == 1;
  return wastes_half && (count <= 8 || cpu.splits_wide_vectors) ? 8 : Lanes();
}

MatrixKernel FloatKernel(int64_t columns) {
  return {.element = DataType::kFloat32,
          .lanes = columns < kMaxFloatPanelWidth ? LanesFor(columns) : Lanes(),
          .panel_vectors = kFloatPanelVectors,
          .tile_rows = kFloatTileRows,
          .products_per_operation = 8,
          .packed_bytes =
              [](const StoredMatrix& stored, const Panels& panels) {
                return stored.rows * panels.packed_columns() * int64_t{sizeof(float)};
              },
          .pack =
              [](const StoredMatrix& stored, const Panels& panels, void* packed) {
                PackFloats(stored, panels, static_cast<float*>(packed));
                return true;
              },
          .multiply = MultiplyFloats};
}

bool IsPlain(const PackedMatrix& b) { return b.kernel().multiply == MultiplyFloats; }

void PackPanel(const float* b, int64_t row_stride, int64_t column_stride, int64_t rows,
               const Panel& panel, float* packed) {
  const int64_t lanes = panel.lanes;
  const int64_t columns = std::min(lanes, panel.width);
  for (int64_t at = 0; at < panel.packed_width && rows > 0; at += lanes) {
    const float* first = b + (panel.column + std::min(at, panel.width - columns)) * column_stride;
    OAR_DISPATCH_LANES(lanes, PackColumns)
    (first, row_stride, column_stride, rows, columns, packed + at, panel.packed_width);
  }
}

void ScalePanel(const float* scales, const Panel& panel, float* packed, int64_t rows) {
  float factors[kMaxFloatPanelWidth];
  if (scales != nullptr) {
    PackPanel(scales, 0, 1, 1, panel, factors);
  } else {
    std::fill_n(factors, panel.packed_width, 1.F);
  }
  OAR_DISPATCH_LANES(panel.lanes, ScaleRows)(packed, rows, panel.packed_width, factors);
}

// A few rows at a time pass through the first-level cache.
void PackFloats(const StoredMatrix& stored, const Panels& panels, float* packed) {
  constexpr int64_t kTogether = 96;
  alignas(64) float few[kTogether * kMaxFloatPanelWidth];
  const float* const data = std::get<const float*>(stored.data);
  const int64_t inputs = stored.rows / stored.taps;
  for (int64_t i = 0; i < panels.size(); ++i) {
    const Panel panel = panels[i];
    const int64_t width = panel.packed_width;
    float* const to = packed + panel.column * stored.rows;
    for (int64_t k = 0, input = 0, tap = 0; k < stored.rows; k += kTogether) {
      const int64_t count = std::min(kTogether, stored.rows - k);
      float* const rows = stored.taps == 1 ? to + k * width : few;
      PackPanel(data + k * stored.row_stride, stored.row_stride, stored.column_stride, count, panel,
                rows);
      ScalePanel(stored.scales, panel, rows, count);
      for (int64_t j = 0; j < count && stored.taps > 1; ++j) {
        std::copy_n(few + j * width, width, to + (tap * inputs + input) * width);
        if (++tap < stored.taps) continue;
        tap = 0;
        ++input;
      }
    }
  }
}

void MultiplyPanel(const PanelProduct& product, const Panel& panel, const float* packed,
                   int64_t begin, int64_t end) {
  DispatchRows(product, panel, packed, begin, end, {});
  ActivateColumns(product, begin, end, panel.column, panel.width);
}

void ActivateRegion(const PanelProduct& product, const Panels& panels, const Region& region) {
  const int64_t column = panels[region.first_panel].column;
  const Panel last = panels[region.end_panel - 1];
  ActivateColumns(product, region.begin, region.end, column, last.column + last.width - column);
}

}  // namespace oar::cpu
#endif
