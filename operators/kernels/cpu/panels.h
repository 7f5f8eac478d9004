// The one inner loop behind matrix products and dense convolutions.
//
// A right-hand side is cut into panels of up to three vectors of columns, each stored row by row.
// Where the columns do not fill the last vector, it moves left and overlaps the one before it, so
// that loads and stores are whole vectors and still stay inside the matrix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>

#include "operators/kernels/cpu/arithmetic.h"
#include "operators/kernels/cpu/gemm.h"

namespace oar::cpu {

inline constexpr int64_t kMaxPanelWidth = 48;
// Every tile's height divides this.
inline constexpr int64_t kTileRowsMultiple = 24;
// The most rows that share one pass over a right-hand side.
inline constexpr int64_t kMostBlockRows = 9 * kTileRowsMultiple;

// The size of the fewest, nearly equal parts of `count` that have at most `most` each. Both it and
// `most` are multiples of `unit`.
constexpr int64_t EvenShare(int64_t count, int64_t most, int64_t unit) {
  return count <= most ? most : CeilDiv(count, CeilDiv(count, most) * unit) * unit;
}

// The floats in a vector of the active instruction set.
int64_t Lanes();
// The same, or 8 where `count` floats would leave half a vector of 16 empty and 8 are the faster.
int64_t LanesFor(int64_t count);

struct Panel {
  int64_t column;  // The first.
  int64_t width;
  int64_t packed_width;  // In whole vectors.
  int64_t lanes;
};

class Panels {
 public:
  explicit Panels(int64_t columns)
      : columns_(columns),
        lanes_(columns < 48 ? LanesFor(columns) : Lanes()),
        vectors_(CeilDiv(columns, lanes_)) {}

  int64_t size() const { return CeilDiv(vectors_, 3); }
  int64_t packed_columns() const { return vectors_ * lanes_; }
  Panel operator[](int64_t index) const {
    const int64_t first = Start(index);
    const int64_t end = std::min(Start(index + 1), packed_columns());
    return {first, std::min(end, columns_) - first, end - first, lanes_};
  }

 private:
  // A lone vector at the end would be slow, and have none to overlap: four split as two and two.
  int64_t Start(int64_t index) const {
    return (index > 0 && 3 * index == vectors_ - 1 ? 3 * index - 1 : 3 * index) * lanes_;
  }

  int64_t columns_;
  int64_t lanes_;
  int64_t vectors_;
};

// Writes `rows` rows of panel.packed_width floats. `b` is the whole matrix's first column.
void PackPanel(const float* b, int64_t row_stride, int64_t column_stride, int64_t rows,
               const Panel& panel, float* packed);

// Multiplies packed rows by `scales`, which has a factor for each column of the whole matrix or is
// null, and zeroes the subnormal numbers.
void ScalePanel(const float* scales, const Panel& panel, float* packed, int64_t rows);

// Some rows of some panels of a result.
struct Region {
  int64_t begin;
  int64_t end;
  int64_t first_panel;
  int64_t end_panel;
};

// Whether it will not stay in the second-level cache.
inline bool IsLarge(const PackedMatrix& b) { return b.rows() * b.columns() > 96 << 10; }

// A panel of `b`, from row `k` on.
inline const float* RowsOf(const PackedMatrix& b, const Panel& panel, int64_t k = 0) {
  return b.data() + panel.column * b.rows() + k * panel.packed_width;
}

// What a region reads after `depth` rows from row `k` of one panel: the same rows of the next
// panel, or else the next rows of its first one.
inline std::span<const float> RowsAfter(const PackedMatrix& b, const Region& region, int64_t index,
                                        int64_t k, int64_t depth) {
  const bool is_last = index + 1 == region.end_panel;
  const Panel next = Panels(b.columns())[is_last ? region.first_panel : index + 1];
  if (is_last) k = k + depth < b.rows() ? k + depth : 0;
  return {RowsOf(b, next, k),
          static_cast<size_t>(std::min(depth, b.rows() - k) * next.packed_width)};
}

// A left-hand side that is read in place. A row is a run of `depth` floats from each of `taps`.
// For a convolution, rows are pixels: after `image_width` of them the next row of the image
// starts.
struct Patches {
  static constexpr int64_t kOneTap[] = {0};

  const float* data = nullptr;
  int64_t stride = 0;
  int64_t depth = 0;
  std::span<const int64_t> taps = kOneTap;
  int64_t image_width = std::numeric_limits<int64_t>::max();
  int64_t image_row_stride = 0;
};

// Rows and columns count from the start of `a`, `c` and the epilogue's arrays alike.
struct PanelProduct {
  Patches a;
  float* c = nullptr;
  int64_t ldc = 0;
  Epilogue epilogue;
  // If set, later rows of `c` are fetched ahead, up to here. The caller must compute all panels.
  const float* streamed_end = nullptr;
  float* room = nullptr;  // The working memory that the right-hand side asks for.
};

// The part of `whole` that falls to one slice of the depth. Later slices add to `c`.
inline Epilogue SliceEpilogue(const Epilogue& whole, const float* c, bool first, bool last) {
  return {first ? whole.bias : nullptr, first ? whole.residual : c,
          last ? whole.activation : Activation{}};
}

// Computes one panel's columns of the rows from `begin` to `end`.
void MultiplyPanel(const PanelProduct& product, const Panel& panel, const float* packed,
                   int64_t begin, int64_t end);

// The same for the panels of `b` from `first_panel` to `end_panel`, in blocks that suit the cache.
void MultiplyPanels(const PanelProduct& product, const PackedMatrix& b, int64_t begin, int64_t end,
                    int64_t first_panel = 0,
                    int64_t end_panel = std::numeric_limits<int64_t>::max());

// Calls `body(region, thread)` on regions that cover an m by n result whose sums have k terms.
// Rows are cut at whole tiles only, which makes the result the same for any number of threads.
template <class Body>
void ShareOut(CpuDevice& device, int64_t m, int64_t n, int64_t k, const Body& body) {
  const int64_t panels = Panels(n).size();
  const int64_t threads = device.threads();
  const int64_t tiles = CeilDiv(m, kTileRowsMultiple);
  const int64_t cost = m * n / 8 * (k + 4);
  // A cut into rows leaves each thread the pixels that it had in the layer before.
  if (k * n <= 128 << 10 && (tiles >= threads ? 2 * m * (k + n) >= k * n : tiles >= panels)) {
    device.ParallelFor(tiles, cost / tiles, [&](int64_t begin, int64_t end, int thread) {
      body(Region{begin * kTileRowsMultiple, std::min(end * kTileRowsMultiple, m), 0, panels},
           thread);
    });
    return;
  }
  // Large weights are read once for each block of rows, and each thread reads only its panels.
  // A region takes some milliseconds at most, since a run can be stopped only between two.
  const int64_t most_rows =
      std::min(kMostBlockRows, CeilDiv(tiles, CeilDiv(threads, panels)) * kTileRowsMultiple);
  const int64_t rows = EvenShare(m, most_rows, kTileRowsMultiple);
  const int64_t blocks = CeilDiv(m, rows);
  const int64_t to_share = blocks >= 8 * threads ? 1 : threads / std::gcd(blocks, threads);
  const int64_t to_stop = CeilDiv(cost / blocks + 1, Lanes() << 22);
  const int64_t groups = std::min(CeilDiv(to_stop, to_share) * to_share, panels);
  device.ParallelFor(blocks * groups, cost / blocks / groups,
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t i = begin; i < end; ++i) {
                         const int64_t row = i / groups * rows;
                         body(Region{row, std::min(row + rows, m), i % groups * panels / groups,
                                     (i % groups + 1) * panels / groups},
                              thread);
                       }
                     });
}

}  // namespace oar::cpu
