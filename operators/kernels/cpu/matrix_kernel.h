// What a kernel for matrix products offers, and what it is given. Every product and dense
// convolution with packed weights runs through this interface, whatever their element type.
// kernel_table.h lists the kernels, and docs/cpu-kernels.md says how to add one.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <variant>

#include "oar/data_type.h"
#include "operators/kernels/common/quantizer.h"
#include "operators/kernels/cpu/activation.h"
#include "operators/kernels/cpu/arithmetic.h"

namespace oar::cpu {

// A layer's weights as the model stores them: a row for each input, and a column for each output.
// Element (row, column) is data[row * row_stride + column * column_stride], times its column's
// scale.
struct StoredMatrix {
  DataType type() const { return data.index() == 0 ? DataType::kFloat32 : DataType::kInt8; }

  std::variant<const float*, const int8_t*> data;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  const float* scales = nullptr;  // One for each column, or null.
  // A filter's rows are stored as [inputs, taps], and multiplied as [taps, inputs].
  int64_t taps = 1;
};

// Some neighbouring columns, whose sums a kernel keeps in registers together.
struct Panel {
  int64_t column;  // The first.
  int64_t width;
  int64_t packed_width;  // In whole vectors.
  int64_t lanes;
};

// Cuts columns into panels of up to `most_vectors` vectors of `lanes` each.
class Panels {
 public:
  Panels() = default;
  Panels(int64_t columns, int64_t lanes, int64_t most_vectors)
      : columns_(columns),
        lanes_(lanes),
        most_vectors_(most_vectors),
        vectors_(CeilDiv(columns, lanes)),
        size_(CeilDiv(vectors_, most_vectors)) {}

  int64_t size() const { return size_; }
  int64_t packed_columns() const { return vectors_ * lanes_; }
  Panel operator[](int64_t index) const {
    const int64_t first = Start(index);
    const int64_t end = std::min(Start(index + 1), packed_columns());
    return {first, std::min(end, columns_) - first, end - first, lanes_};
  }

 private:
  // A lone vector at the end would be slow, so it takes one from the panel before it.
  int64_t Start(int64_t index) const {
    const int64_t vector = most_vectors_ * index;
    return (most_vectors_ > 1 && index > 0 && vector == vectors_ - 1 ? vector - 1 : vector) *
           lanes_;
  }

  int64_t columns_ = 0;
  int64_t lanes_ = 1;
  int64_t most_vectors_ = 1;
  int64_t vectors_ = 0;
  int64_t size_ = 0;
};

// Some rows of some panels of a result.
struct Region {
  int64_t begin;
  int64_t end;
  int64_t first_panel;
  int64_t end_panel;
};

// A left-hand side that is read in place. Its elements are floats, or levels where the weights are
// stored as levels, and every distance counts elements. A row is a run of `depth` elements at each
// of the offsets in `taps`. For a convolution, rows are pixels: after `image_width` of them the
// next row of the image starts.
struct Patches {
  static constexpr int64_t kOneTap[] = {0};

  const float* floats() const { return static_cast<const float*>(data); }
  // Where a row starts.
  int64_t OffsetOf(int64_t row) const {
    return row < image_width ? row * stride
                             : row / image_width * image_row_stride + row % image_width * stride;
  }

  const void* data = nullptr;
  int64_t stride = 0;
  int64_t depth = 0;
  std::span<const int64_t> taps = kOneTap;
  int64_t image_width = std::numeric_limits<int64_t>::max();
  int64_t image_row_stride = 0;
  // Offsets from each row at which `stride` floats are worth fetching, for later rows. They may lie
  // past the end of the data.
  std::span<const int64_t> upcoming;
};

// Turns each result into its level, or into the value of that level.
struct OutputRounding {
  Quantizer quantizer;
  bool dequantizes = true;
};

// What happens to a product on its way out: rounding(activation(product + bias + residual)).
// Products of floats take no rounding, and products of levels no residual.
struct Epilogue {
  const float* bias = nullptr;      // One for each column, or null.
  const float* residual = nullptr;  // Laid out like the result, which it may be; or null.
  Activation activation;
  const OutputRounding* rounding = nullptr;
};

// All of a product but its weights. Rows and columns count from the start of `a`, `c` and the
// epilogue's arrays alike.
struct PanelProduct {
  Patches a;
  float* c = nullptr;
  int64_t ldc = 0;
  Epilogue epilogue;
  // If set, later rows of `c` may be fetched ahead, up to here. The caller computes all panels.
  const float* streamed_end = nullptr;
  void* working_memory = nullptr;  // This thread's, as much as the kernel asks for.
};

class PackedMatrix;

// One way to multiply, with its sizes for the active instruction set. No function allocates.
struct MatrixKernel {
  Panels PanelsOf(int64_t columns) const { return {columns, lanes, panel_vectors}; }

  DataType element = DataType::kUndefined;  // Of the packed weights.
  int64_t lanes = 1;
  int64_t panel_vectors = 1;
  // A region starts at a multiple of this many rows. A row's result may depend on its place among
  // them, but on nothing else about the region.
  int64_t tile_rows = 1;
  // The multiply-adds that take as long as one of ParallelFor's operations.
  int64_t products_per_operation = 1;

  // The size of the packed weights.
  int64_t (*packed_bytes)(const StoredMatrix& stored, const Panels& panels) = nullptr;
  // Writes them to memory that starts on a cache line. Returns false if their values do not suit
  // this kernel, and the table's next row is then tried.
  bool (*pack)(const StoredMatrix& stored, const Panels& panels, void* packed) = nullptr;
  // What one thread needs for regions of up to `rows` rows, as to convert its inputs. May be null.
  int64_t (*working_bytes)(const PackedMatrix& b, int64_t rows) = nullptr;
  // Computes a region that is not empty, with the whole epilogue, on the calling thread.
  void (*multiply)(const PanelProduct& product, const PackedMatrix& b,
                   const Region& region) = nullptr;
};

}  // namespace oar::cpu
