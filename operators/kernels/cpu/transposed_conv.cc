// Transposed convolution, an output row at a time: an input row times a row of the filter gives
// all that it adds to that output row.
#include <algorithm>
#include <cstring>

#include "operators/kernels/common/workers.h"
#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

// Whether each output comes from exactly one input.
bool Tiles(const FilterAxis& axis, int64_t pad, int64_t in, int64_t out) {
  return axis.size == axis.stride && axis.dilation == 1 && pad == 0 && out == in * axis.size;
}

// Null stands for zeros.
void RepeatPixel(const float* pixel, int64_t channels, int64_t pixels, float* to) {
  if (pixel == nullptr) return void(std::fill_n(to, pixels * channels, 0.F));
  std::copy_n(pixel, channels, to);
  for (int64_t done = 1; done < pixels; done *= 2) {
    std::copy_n(to, std::min(done, pixels - done) * channels, to + done * channels);
  }
}

// The first of `size` inputs whose first tap falls at or after `at`; or `size`.
int64_t FirstInput(const FilterAxis& axis, int64_t at, int64_t size) {
  return std::clamp<int64_t>(CeilDiv(at, axis.stride), 0, size);
}

// Joins the first `columns` floats of `count` rows, which lie `stride` apart, kStep at a time.
template <int kStep>
void DealOut(const float* from, int64_t stride, int64_t columns, int64_t count, float* to) {
  for (int64_t j = 0; j < columns; j += kStep) {
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * columns + j, from + i * stride + j, kStep * sizeof(float));
  }
}

constexpr int64_t kPieceInputs = 4 * kFloatTileRows;

// Calls `body(line, begin, end, thread)` on pieces of lines of outputs, which stay in the cache.
// `cost` is the multiply-adds of one tap of one input.
template <class Body>
void ForEachPiece(CpuDevice& device, int64_t lines, int64_t length, const FilterAxis& axis,
                  int64_t cost, const Body& body) {
  const int64_t step = kPieceInputs * axis.stride;
  const int64_t pieces = CeilDiv(length, step);
  const int64_t inputs = CeilDiv(length, pieces * axis.stride);
  device.ParallelFor(lines * pieces, inputs * axis.size * (cost / 8 + 4),
                     [&](int64_t begin, int64_t end, int thread) {
                       for (int64_t i = begin; i < end; ++i) {
                         const int64_t first = i % pieces * step;
                         body(i / pieces, first, std::min(first + step, length), thread);
                       }
                     });
}

// Packs weights that no strides describe. `read_row(k, to)` writes the columns of row k.
template <class ReadRow>
PackedMatrix PackRowByRow(const Device& device, int64_t rows, int64_t columns,
                          const ReadRow& read_row) {
  const Panels panels = FloatPanels(columns);
  const PackedFloats packed = NewPackedFloats(device, rows * panels.packed_columns());
  const PackedFloats row = NewPackedFloats(device, columns);
  for (int64_t k = 0; k < rows; ++k) {
    read_row(k, row.get());
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      float* const to = packed.get() + panel.column * rows + k * panel.packed_width;
      PackPanel(row.get(), 0, 1, 1, panel, to);
      ScalePanel(nullptr, panel, to, 1);
    }
  }
  return {FloatKernel(columns), rows, columns, packed};
}

}  // namespace

TransposedConvFilter::TransposedConvFilter(const Device& device, const float* weights,
                                           const FilterShape& shape, const float* scales)
    : shape_(shape) {
  const int64_t taps = shape.y.size * shape.x.size;
  const int64_t depth = taps * shape.outputs;
  const auto pack = [&](int64_t first_tap, int64_t count) {
    return PackRowByRow(
        device, shape.inputs, count * shape.outputs, [&](int64_t input, float* row) {
          Transpose(weights + input * depth + first_tap, taps, row, shape.outputs, shape.outputs,
                    count);
          for (int64_t tap = 0; tap < count && scales != nullptr; ++tap, row += shape.outputs) {
            Binary(BinaryOp::kMul, row, scales, row, shape.outputs);
          }
        });
  };
  for (int64_t y = 0; y < shape.y.size; ++y) rows_.push_back(pack(y * shape.x.size, shape.x.size));
  if (depth <= Lanes()) whole_ = pack(0, taps);
}

void TransposedConvFilter::Run(CpuDevice& device, const ConvArgs& args) const {
  if (args.out.size() == 0) return;
  if (Tiles(shape_.y, args.pad_top, args.in.height, args.out.height) &&
      Tiles(shape_.x, args.pad_left, args.in.width, args.out.width)) {
    whole_.columns() > 0 ? RunNarrowTiles(device, args) : RunTiled(device, args);
  } else if (shape_.x.size == 1 && args.in.width == 1 && args.out.width == 1 &&
             args.pad_left == 0) {
    RunColumn(device, args);
  } else {
    RunOverlapping(device, args);
  }
}

void TransposedConvFilter::RunTiled(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const int64_t columns = rows_[0].columns();
  Scratch scratch(device);
  auto* bias = scratch.Take<float>(columns);
  RepeatPixel(args.epilogue.bias, out.channels, shape_.x.size, bias);
  const Epilogue epilogue{bias, nullptr, args.epilogue.activation};
  const float* streamed_end =
      IsStreamed(out.size(), device.threads()) ? out.data + out.size() : nullptr;
  const int64_t cost = in.row_size() * CeilDiv(columns, 8);
  device.ParallelFor(out.batch * out.height, cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t y = begin; y < end; ++y) {
      const Patches pixels{in.Row(0, y / shape_.y.size), in.channels, in.channels};
      rows_[y % shape_.y.size].Multiply({pixels, out.Row(0, y), columns, epilogue, streamed_end},
                                        in.width);
    }
  });
}

// One product gives a whole tile for each input pixel, and its rows are then dealt out.
void TransposedConvFilter::RunNarrowTiles(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const int64_t columns = rows_[0].columns();
  // The packed matrix has zeros up to a whole vector.
  Panel padded = whole_.panels()[0];
  padded.width = padded.packed_width;
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(in.width * padded.width);
  const int64_t workers = WorkersFor(device, in.batch * in.height);
  auto* const tiles = scratch.Take<float>(share * workers + padded.width);
  float* const bias = tiles + share * workers;
  std::fill_n(bias, padded.width, 0.F);
  RepeatPixel(args.epilogue.bias, out.channels, shape_.y.size * shape_.x.size, bias);
  device.ParallelFor(
      in.batch * in.height, in.row_size(), [&](int64_t begin, int64_t end, int thread) {
        float* const own = tiles + thread * share;
        for (int64_t y = begin; y < end; ++y) {
          MultiplyPanel({{in.Row(0, y), in.channels, in.channels}, own, padded.width, {bias}},
                        padded, whole_.data<float>(), 0, in.width);
          float* const first = out.Row(0, y * shape_.y.size);
          for (int64_t i = 0; i < shape_.y.size; ++i) {
            (columns % 2 == 0 ? DealOut<2> : DealOut<1>)(own + i * columns, padded.width, columns,
                                                         in.width, first + i * out.row_size());
          }
          Activate(args.epilogue.activation, first, first, shape_.y.size * out.row_size());
        }
      });
}

// In images of one column, each tap is one product that adds to every nth output.
void TransposedConvFilter::RunColumn(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const FilterAxis& axis = shape_.y;
  ForEachPiece(device, out.batch, out.height, axis, in.channels * out.channels,
               [&](int64_t image, int64_t begin, int64_t end, int /*thread*/) {
                 float* const piece = out.Row(image, begin);
                 RepeatPixel(args.epilogue.bias, out.channels, end - begin, piece);
                 for (int64_t tap = 0; tap < axis.size; ++tap) {
                   const int64_t offset = tap * axis.dilation - args.pad_top;
                   const int64_t first = FirstInput(axis, begin - offset, in.height);
                   const int64_t count = FirstInput(axis, end - offset, in.height) - first;
                   if (count == 0) continue;
                   float* const sums = out.Row(image, first * axis.stride + offset);
                   Gemm(count, in.Row(image, first), in.channels, rows_[tap], sums,
                        axis.stride * out.channels, {.residual = sums});
                 }
                 Activate(args.epilogue.activation, piece, piece, (end - begin) * out.channels);
               });
}

void TransposedConvFilter::RunOverlapping(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const FilterAxis& axis = shape_.x;
  const int64_t columns = rows_[0].columns();
  // Adds what input `i` gives to the outputs from `begin` to `end`. Without dilation it is one run.
  const int64_t run = axis.dilation == 1 ? axis.size : 1;
  const auto add_products = [&](const float* products, int64_t i, float* row, int64_t begin,
                                int64_t end) {
    for (int64_t tap = 0; tap < axis.size; tap += run) {
      const int64_t x = i * axis.stride + tap * axis.dilation - args.pad_left;
      const int64_t first = std::max(x, begin);
      const int64_t count = std::min(x + run, end) - first;
      if (count <= 0) continue;
      float* sums = row + first * out.channels;
      Binary(BinaryOp::kAdd, sums, products + (tap + first - x) * out.channels, sums,
             count * out.channels);
    }
  };
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(std::min(in.width, kPieceInputs + axis.extent()) * columns);
  auto* shares = scratch.Take<float>(share * device.threads());
  const int64_t cost = in.channels * out.channels * CeilDiv(shape_.y.size, shape_.y.stride);
  ForEachPiece(device, out.batch * out.height, out.width, axis, cost,
               [&](int64_t line, int64_t begin, int64_t end, int thread) {
                 float* const row = out.Row(0, line);
                 float* const piece = row + begin * out.channels;
                 float* const products = shares + thread * share;
                 const int64_t first =
                     FirstInput(axis, begin + args.pad_left - axis.extent() + 1, in.width);
                 const int64_t count = FirstInput(axis, end + args.pad_left, in.width) - first;
                 RepeatPixel(args.epilogue.bias, out.channels, end - begin, piece);
                 for (int64_t tap = 0; tap < shape_.y.size; ++tap) {
                   const int64_t y = line % out.height + args.pad_top - tap * shape_.y.dilation;
                   if (y < 0 || y % shape_.y.stride != 0 || y / shape_.y.stride >= in.height)
                     continue;
                   Gemm(count, in.Row(line / out.height, y / shape_.y.stride) + first * in.channels,
                        in.channels, rows_[tap], products, columns);
                   for (int64_t i = 0; i < count; ++i)
                     add_products(products + i * columns, first + i, row, begin, end);
                 }
                 Activate(args.epilogue.activation, piece, piece, (end - begin) * out.channels);
               });
}

}  // namespace oar::cpu
