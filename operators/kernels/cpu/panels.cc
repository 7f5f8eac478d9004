#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/panels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/paired.h"
#include "operators/kernels/cpu/panels.h"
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

// A low tile has too few sums to hide the latency of a multiply-add, so it keeps several copies
// of each, which take turns.
template <int kRows, int kVectors, class Meanwhile>
HWY_INLINE void Accumulate(Tile<kRows, kVectors>& tile, const Patches& a,
                           const float* const (&rows)[kRows], const float* b,
                           Meanwhile&& meanwhile) {
  constexpr int kCopies = kRows <= 2 ? 4 / kRows : 1;
  constexpr int64_t kStep = kVectors * kLanes;
  Tile<kRows, kVectors> copies[kCopies];
  copies[0] = tile;
  OAR_UNROLL
  for (int i = 1; i < kCopies; ++i) copies[i].Start(nullptr, 0);
  for (int64_t k : a.taps) {
    const int64_t end = k + a.depth;
    for (; k + kCopies <= end; k += kCopies, b += kCopies * kStep) {
      meanwhile();
      OAR_UNROLL
      for (int i = 0; i < kCopies; ++i) copies[i].Accumulate(rows, k + i, b + i * kStep);
    }
    if constexpr (kCopies > 1) {
      for (; k < end; ++k, b += kStep) copies[0].Accumulate(rows, k, b);
    }
  }
  tile = copies[0];
  OAR_UNROLL
  for (int i = 1; i < kCopies; ++i) tile.Add(copies[i]);
}

// Takes tiles of kRows while they fit, and leaves the rest to lower ones.
template <int kVectors, int kRows = TileRows(kVectors, kVectors + 1)>
HWY_NOINLINE void MultiplyTiles(const Patches& a, const float* packed, int64_t row, int64_t end,
                                const Target& to, std::span<const float> next = {},
                                int64_t at = 0) {
  const float* upcoming = to.upcoming;
  Prefetcher prefetcher(next, (end - row) / kRows * a.depth * a.taps.size());
  for (RowCursor cursor(a, row); row + kRows <= end; row += kRows, at += kRows * to.ldc) {
    const float* rows[kRows];
    cursor.Take(rows);
    if (upcoming != nullptr) {
      PrefetchToWrite(upcoming, kRows * kVectors * kLanes);
      upcoming += kRows * to.width;
    }
    Tile<kRows, kVectors> tile;
    tile.PrefetchFinish(to, at);
    tile.Start(to.bias, to.width);
    if (kRows > 2 && prefetcher.has_work()) {
      Accumulate(tile, a, rows, packed, prefetcher);
    } else {
      Accumulate(tile, a, rows, packed, [] {});
    }
    tile.Finish(to, at);
  }
  if constexpr (kRows > 1) {
    if (row < end) MultiplyTiles<kVectors, LowerTile(kRows)>(a, packed, row, end, to, {}, at);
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

// Calls `body(slice, first row of the right-hand side)`. A deep panel would be fetched from beyond
// the second-level cache by every tile, so it is cut into some taps, or parts of one.
template <class Body>
void ForEachSlice(const PanelProduct& product, const Body& body) {
  constexpr int64_t kSlice = 512;
  const Patches& a = product.a;
  const int64_t taps = std::ssize(a.taps);
  if (taps * a.depth <= 2 * kSlice) return body(product, 0);
  const int64_t together = std::max<int64_t>(kSlice / a.depth, 1);
  const int64_t step = CeilDiv(a.depth, CeilDiv(a.depth, kSlice));
  PanelProduct slice = product;
  for (int64_t tap = 0; tap < taps; tap += together) {
    slice.a.taps = a.taps.subspan(tap, std::min(together, taps - tap));
    for (int64_t at = 0; at < a.depth; at += step) {
      slice.a.data = a.data + at;
      slice.a.depth = std::min(step, a.depth - at);
      slice.epilogue = SliceEpilogue(product.epilogue, product.c, tap == 0 && at == 0,
                                     tap + together >= taps && at + step >= a.depth);
      body(slice, tap * a.depth + at);
    }
  }
}

// Applies an activation that the tiles have left out.
void ActivateStored(const PanelProduct& product, int64_t begin, int64_t end, int64_t column,
                    int64_t width) {
  const Activation& activation = product.epilogue.activation;
  if (activation.fits_in_registers()) return;
  const int64_t together = width == product.ldc ? end - begin : 1;
  for (int64_t row = begin; row < end; row += together) {
    float* stored = product.c + row * product.ldc + column;
    Activate(activation, stored, stored, together * width);
  }
}

void MultiplyBlock(const PanelProduct& product, const PackedMatrix& b, const Region& block) {
  const Panels panels(b.columns());
  const bool fetches = IsLarge(b) && block.end - block.begin >= kTileRowsMultiple / 2;
  ForEachSlice(product, [&](const PanelProduct& slice, int64_t k) {
    const int64_t depth = slice.a.depth * std::ssize(slice.a.taps);
    for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
      const std::span<const float> next =
          fetches ? RowsAfter(b, block, i, k, depth) : std::span<const float>();
      OAR_DISPATCH_LANES(panels[i].lanes, MultiplyRows)
      (slice, panels[i], RowsOf(b, panels[i], k), block.begin, block.end, next);
    }
  });
}

// Small weights leave the first-level cache to a block of rows; large ones are fetched less often.
int64_t MostBlockRows(const PackedMatrix& b) {
  if (IsLarge(b)) return kMostBlockRows;
  const bool is_small = b.rows() * b.columns() <= 32768 && Panels(b.columns()).size() > 1;
  return (is_small || b.balance() != nullptr ? 2 : 4) * kTileRowsMultiple;
}

// The memory of some rows of a matrix. The patches of an image give none.
std::span<const float> MemoryOf(const Patches& a, int64_t begin, int64_t end) {
  if (a.image_row_stride != 0 || begin == end) return {};
  return {a.data + begin * a.stride, a.data + (end - 1) * a.stride + a.depth};
}

}  // namespace

int64_t Lanes() { return *OAR_DISPATCH(kLanes); }

int64_t LanesFor([[maybe_unused]] int64_t count) {
#if HWY_ARCH_X86_64 && !defined(HWY_COMPILE_ONLY_STATIC)
  // Zen 4 computes 16 lanes as two halves. Its successor, which does not, has VP2INTERSECT.
  static const bool kByHalves =
      __builtin_cpu_is("amd") && !__builtin_cpu_supports("avx512vp2intersect");
  if (ActiveIsa() == Isa::kAvx512 && CeilDiv(count, 8) % 2 == 1 && (count <= 8 || kByHalves))
    return 8;
#endif
  return Lanes();
}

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
  float factors[kMaxPanelWidth];
  if (scales != nullptr) {
    PackPanel(scales, 0, 1, 1, panel, factors);
  } else {
    std::fill_n(factors, panel.packed_width, 1.F);
  }
  OAR_DISPATCH_LANES(panel.lanes, ScaleRows)(packed, rows, panel.packed_width, factors);
}

void MultiplyPanel(const PanelProduct& product, const Panel& panel, const float* packed,
                   int64_t begin, int64_t end) {
  OAR_DISPATCH_LANES(panel.lanes, MultiplyRows)(product, panel, packed, begin, end, {});
  ActivateStored(product, begin, end, panel.column, panel.width);
}

void MultiplyPanels(const PanelProduct& product, const PackedMatrix& b, int64_t begin, int64_t end,
                    int64_t first_panel, int64_t end_panel) {
  const Panels panels(b.columns());
  end_panel = std::min(end_panel, panels.size());
  if (begin >= end || first_panel >= end_panel) return;
  const int64_t column = panels[first_panel].column;
  const Panel last = panels[end_panel - 1];
  const int64_t rows = EvenShare(end - begin, MostBlockRows(b), kTileRowsMultiple);
  for (int64_t row = begin; row < end; row += rows) {
    const Region block{row, std::min(row + rows, end), first_panel, end_panel};
    if (b.balance() != nullptr) {
      MultiplyPaired(product, b, block,
                     MemoryOf(product.a, block.end, std::min(block.end + rows, end)));
    } else {
      MultiplyBlock(product, b, block);
    }
    ActivateStored(product, block.begin, block.end, column, last.column + last.width - column);
  }
}

}  // namespace oar::cpu
#endif
