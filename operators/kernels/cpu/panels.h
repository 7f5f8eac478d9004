// The one inner loop behind matrix products and dense convolutions.
//
// A right-hand side is cut into panels of up to three vectors of columns, each stored row by row.
// Where the columns do not fill the last vector, it moves left and overlaps the one before it, so
// that loads and stores are whole vectors and still stay inside the matrix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

#include "operators/kernels/cpu/arithmetic.h"
#include "operators/kernels/cpu/gemm.h"

namespace oar::cpu {

inline constexpr int64_t kMaxPanelWidth = 48;
// Every tile's height divides this.
inline constexpr int64_t kTileRowsMultiple = 24;

// The floats in a vector of the active instruction set.
int64_t Lanes();

struct Panel {
  int64_t column;  // The first.
  int64_t width;
  int64_t packed_width;  // In whole vectors.
};

class Panels {
 public:
  explicit Panels(int64_t columns)
      : columns_(columns), lanes_(Lanes()), vectors_(CeilDiv(columns, lanes_)) {}

  int64_t size() const { return CeilDiv(vectors_, 3); }
  int64_t packed_columns() const { return vectors_ * lanes_; }
  Panel operator[](int64_t index) const {
    const int64_t first = Start(index);
    const int64_t end = std::min(Start(index + 1), packed_columns());
    return {first, std::min(end, columns_) - first, end - first};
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

}  // namespace oar::cpu
