#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/panels.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/panels.h"
#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// As many rows as leave registers for one row of the panel and one value of the left-hand side.
constexpr int TileRows(int vectors) { return kLanes == 16 || vectors == 1 ? 8 : 12 / vectors; }

// Walks the rows of a left-hand side.
class RowCursor {
 public:
  HWY_INLINE RowCursor(const Patches& a, int64_t row) : a_(a) {
    const int64_t y = row < a.image_width ? 0 : row / a.image_width;
    row -= y * a.image_width;
    at_ = y * a.image_row_stride + row * a.stride;
    left_in_image_row_ = a.image_width - row;
  }

  template <int kRows>
  HWY_INLINE void Take(const float* (&rows)[kRows]) {
    if (HWY_LIKELY(left_in_image_row_ > kRows)) {
      OAR_UNROLL
      for (const float*& row : rows) row = Step();
      left_in_image_row_ -= kRows;
      return;
    }
    OAR_UNROLL
    for (const float*& row : rows) {
      row = Step();
      if (--left_in_image_row_ > 0) continue;
      at_ += a_.image_row_stride - a_.image_width * a_.stride;
      left_in_image_row_ = a_.image_width;
    }
  }

 private:
  HWY_INLINE const float* Step() {
    at_ += a_.stride;
    return a_.data + (at_ - a_.stride);
  }

  const Patches& a_;
  int64_t at_;
  int64_t left_in_image_row_;
};

// kRows by kVectors of the result, in registers.
template <int kRows, int kVectors>
struct Tile {
  // Where vector `v` starts in a panel of `width` columns.
  static HWY_INLINE int64_t Column(int v, int64_t width) {
    return kVectors > 1 && v == kVectors - 1 ? width - kLanes : v * kLanes;
  }

  HWY_INLINE void Start(const float* bias, int64_t width) {
    OAR_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec first = bias ? Load(bias + Column(v, width)) : Splat(0);
      OAR_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r * kVectors + v] = first;
    }
  }

  HWY_INLINE void Accumulate(const float* const (&rows)[kRows], int64_t k, const float* b) {
    Vec weights[kVectors];
    OAR_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = Load(b + v * kLanes);
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec value = Splat(rows[r][k]);
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r * kVectors + v] = hn::MulAdd(value, weights[v], sums[r * kVectors + v]);
      }
    }
  }

  HWY_INLINE void Add(const Tile& other) {
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = hn::Add(sums[i], other.sums[i]);
  }

  HWY_INLINE void Add(const float* from, int64_t stride, int64_t width) {
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r, from += stride) {
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Vec& sum = sums[r * kVectors + v];
        sum = hn::Add(sum, Load(from + Column(v, width)));
      }
    }
  }

  HWY_INLINE void Write(float* to, int64_t stride, int64_t width) const {
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r, to += stride) {
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Store(sums[r * kVectors + v], to + Column(v, width));
      }
    }
  }

  Vec sums[kRows * kVectors];
};

// A low tile has too few sums to hide the latency of a multiply-add, so it keeps several copies
// of each, which take turns.
template <int kRows, int kVectors>
HWY_INLINE void Accumulate(Tile<kRows, kVectors>& tile, const Patches& a,
                           const float* const (&rows)[kRows], const float* b) {
  constexpr int kCopies = kRows <= 2 ? 4 / kRows : 1;
  constexpr int64_t kStep = kVectors * kLanes;
  Tile<kRows, kVectors> copies[kCopies];
  copies[0] = tile;
  OAR_UNROLL
  for (int i = 1; i < kCopies; ++i) copies[i].Start(nullptr, 0);
  for (int64_t k : a.taps) {
    const int64_t end = k + a.depth;
    for (; k + kCopies <= end; k += kCopies, b += kCopies * kStep) {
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

// Where a panel's next rows go. The arrays start at its first column, and it is at least a vector
// wide.
struct Target {
  float* c;
  int64_t ldc;
  int64_t width;
  const float* bias;
  const float* residual;
  const Activation& activation;
  const float* upcoming = nullptr;  // Memory to fetch meanwhile, as much as is stored; or null.
};

// Takes tiles of kRows while they fit, and leaves the rest to lower ones.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyTiles(const Patches& a, const float* packed, int64_t row, int64_t end,
                                const Target& to, int64_t at = 0) {
  const float* upcoming = to.upcoming;
  for (RowCursor cursor(a, row); row + kRows <= end; row += kRows, at += kRows * to.ldc) {
    const float* rows[kRows];
    cursor.Take(rows);
    if (upcoming != nullptr) {
      PrefetchToWrite(upcoming, kRows * kVectors * kLanes);
      upcoming += kRows * to.width;
    }
    Tile<kRows, kVectors> tile;
    tile.Start(to.bias, to.width);
    Accumulate(tile, a, rows, packed);
    if (to.residual != nullptr) tile.Add(to.residual + at, to.ldc, to.width);
    ActivateTile(to.activation, tile.sums);
    tile.Write(to.c + at, to.ldc, to.width);
  }
  if constexpr (kRows > 1) {
    constexpr int kLower = kRows > 4 ? 4 : kRows / 2;
    if (row < end) MultiplyTiles<kLower, kVectors>(a, packed, row, end, to, at);
  }
}

// A panel narrower than a vector goes by way of a buffer that has whole ones.
void MultiplyNarrow(const Patches& a, const float* packed, int64_t begin, int64_t end,
                    const Target& to) {
  constexpr int64_t kBlock = 4 * kTileRowsMultiple;
  float wide[kBlock * kLanes];
  float bias[kLanes] = {};
  if (to.bias != nullptr) CopyFew(to.bias, bias, to.width);
  const Target buffer{wide, kLanes, kLanes, bias, to.residual ? wide : nullptr, to.activation};
  for (int64_t row = begin; row < end; row += kBlock) {
    const int64_t rows = std::min(kBlock, end - row);
    const int64_t at = (row - begin) * to.ldc;
    for (int64_t i = 0; i < rows && to.residual != nullptr; ++i) {
      Store(Splat(0), wide + i * kLanes);
      CopyFew(to.residual + at + i * to.ldc, wide + i * kLanes, to.width);
    }
    MultiplyTiles<TileRows(1), 1>(a, packed, row, row + rows, buffer);
    float* c = to.c + at;
    for (int64_t i = 0; i < rows; ++i) CopyFew(wide + i * kLanes, c + i * to.ldc, to.width);
  }
}

void MultiplyRows(const PanelProduct& product, const Panel& panel, const float* packed,
                  int64_t begin, int64_t end) {
  const Epilogue& epilogue = product.epilogue;
  const int64_t first = begin * product.ldc + panel.column;
  Target to{product.c + first,
            product.ldc,
            panel.width,
            Advance(epilogue.bias, panel.column),
            Advance(epilogue.residual, first),
            epilogue.activation};
  // Between them, the panels fetch the rows that come next.
  if (product.streamed_end != nullptr &&
      (2 * end - begin) * product.ldc <= product.streamed_end - product.c) {
    to.upcoming = product.c + end * product.ldc + (end - begin) * panel.column;
  }
  if (panel.width > 2 * kLanes) {
    MultiplyTiles<TileRows(3), 3>(product.a, packed, begin, end, to);
  } else if (panel.width > kLanes) {
    MultiplyTiles<TileRows(2), 2>(product.a, packed, begin, end, to);
  } else if (panel.width == kLanes) {
    MultiplyTiles<TileRows(1), 1>(product.a, packed, begin, end, to);
  } else {
    MultiplyNarrow(product.a, packed, begin, end, to);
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

}  // namespace

int64_t Lanes() { return *OAR_DISPATCH(kLanes); }

void PackPanel(const float* b, int64_t row_stride, int64_t column_stride, int64_t rows,
               const Panel& panel, float* packed) {
  const int64_t lanes = Lanes();
  const int64_t columns = std::min(lanes, panel.width);
  for (int64_t at = 0; at < panel.packed_width && rows > 0; at += lanes) {
    const float* first = b + (panel.column + std::min(at, panel.width - columns)) * column_stride;
    OAR_DISPATCH(PackColumns)
    (first, row_stride, column_stride, rows, columns, packed + at, panel.packed_width);
  }
}

void MultiplyPanel(const PanelProduct& product, const Panel& panel, const float* packed,
                   int64_t begin, int64_t end) {
  OAR_DISPATCH(MultiplyRows)(product, panel, packed, begin, end);
  const Activation& activation = product.epilogue.activation;
  if (activation.fits_in_registers()) return;
  const int64_t together = panel.width == product.ldc ? end - begin : 1;
  for (int64_t row = begin; row < end; row += together) {
    float* stored = product.c + row * product.ldc + panel.column;
    Activate(activation, stored, stored, together * panel.width);
  }
}

void MultiplyPanels(const PanelProduct& product, const PackedMatrix& b, int64_t begin, int64_t end,
                    int64_t first_panel, int64_t end_panel) {
  const Panels panels(b.columns());
  end_panel = std::min(end_panel, panels.size());
  // Small weights leave the first-level cache to a block of rows; large ones are fetched less
  // often.
  const bool large = b.rows() * b.columns() > 32768;
  const int64_t block = (large || panels.size() == 1 ? 4 : 2) * kTileRowsMultiple;
  for (int64_t row = begin; row < end; row += block) {
    ForEachSlice(product, [&](const PanelProduct& slice, int64_t k) {
      for (int64_t i = first_panel; i < end_panel; ++i) {
        const Panel panel = panels[i];
        MultiplyPanel(slice, panel, b.data() + panel.column * b.rows() + k * panel.packed_width,
                      row, std::min(row + block, end));
      }
    });
  }
}

}  // namespace oar::cpu
#endif
