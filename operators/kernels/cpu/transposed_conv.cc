// Transposed convolution, an output row at a time: an input row times a row of the filter gives
// all that it adds to that output row.
#include <algorithm>

#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

// Whether each output comes from exactly one input.
bool Tiles(const FilterAxis& axis, int64_t pad, int64_t in, int64_t out) {
  return axis.size == axis.stride && axis.dilation == 1 && pad == 0 && out == in * axis.size;
}

void RepeatBias(const float* bias, int64_t channels, int64_t pixels, float* to) {
  if (bias == nullptr) return void(std::fill_n(to, pixels * channels, 0.F));
  for (int64_t i = 0; i < pixels; ++i) to = std::copy_n(bias, channels, to);
}

}  // namespace

TransposedConvFilter::TransposedConvFilter(const float* weights, const FilterShape& shape)
    : shape_(shape) {
  const int64_t taps = shape.y.size * shape.x.size;
  const int64_t depth = taps * shape.outputs;
  std::vector<float> reordered(shape.inputs * depth);
  for (int64_t at = 0; at < std::ssize(reordered); at += depth) {
    Transpose(weights + at, taps, &reordered[at], shape.outputs, shape.outputs, taps);
  }
  const int64_t columns = shape.x.size * shape.outputs;
  for (int64_t y = 0; y < shape.y.size; ++y) {
    rows_.emplace_back(&reordered[y * columns], shape.inputs, columns, depth);
  }
  if (depth <= Lanes()) whole_ = {reordered.data(), shape.inputs, depth, depth};
}

void TransposedConvFilter::Run(CpuDevice& device, const ConvArgs& args) const {
  if (args.out.size() == 0) return;
  if (Tiles(shape_.y, args.pad_top, args.in.height, args.out.height) &&
      Tiles(shape_.x, args.pad_left, args.in.width, args.out.width)) {
    whole_.columns() > 0 ? RunNarrowTiles(device, args) : RunTiled(device, args);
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
  RepeatBias(args.epilogue.bias, out.channels, shape_.x.size, bias);
  const Epilogue epilogue{bias, nullptr, args.epilogue.activation};
  const float* streamed_end =
      IsStreamed(out.size(), device.threads()) ? out.data + out.size() : nullptr;
  const int64_t cost = in.row_size() * CeilDiv(columns, 8);
  device.ParallelFor(out.batch * out.height, cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t y = begin; y < end; ++y) {
      const Patches pixels{in.Row(0, y / shape_.y.size), in.channels, in.channels};
      MultiplyPanels({pixels, out.Row(0, y), columns, epilogue, streamed_end},
                     rows_[y % shape_.y.size], 0, in.width);
    }
  });
}

// One product gives a whole tile for each input pixel, and its rows are then dealt out.
void TransposedConvFilter::RunNarrowTiles(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const int64_t columns = rows_[0].columns();
  // The packed matrix has zeros up to a whole vector.
  const Panel padded{0, Lanes(), Lanes()};
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(in.width * padded.width);
  auto* const tiles = scratch.Take<float>(share * device.threads() + padded.width);
  float* const bias = tiles + share * device.threads();
  std::fill_n(bias, padded.width, 0.F);
  RepeatBias(args.epilogue.bias, out.channels, shape_.y.size * shape_.x.size, bias);
  device.ParallelFor(
      in.batch * in.height, in.row_size(), [&](int64_t begin, int64_t end, int thread) {
        float* const own = tiles + thread * share;
        for (int64_t y = begin; y < end; ++y) {
          MultiplyPanel({{in.Row(0, y), in.channels, in.channels}, own, padded.width, {bias}},
                        padded, whole_.data(), 0, in.width);
          float* const first = out.Row(0, y * shape_.y.size);
          for (int64_t i = 0; i < whole_.columns(); ++i) {
            float* to = first + i / columns * out.row_size() + i % columns;
            for (int64_t x = 0; x < in.width; ++x) to[x * columns] = own[x * padded.width + i];
          }
          Activate(args.epilogue.activation, first, first, shape_.y.size * out.row_size());
        }
      });
}

void TransposedConvFilter::RunOverlapping(CpuDevice& device, const ConvArgs& args) const {
  const ConstImages& in = args.in;
  const Images& out = args.out;
  const int64_t columns = rows_[0].columns();
  const auto add_products = [&](const float* products, float* row) {
    for (int64_t i = 0; i < in.width; ++i) {
      for (int64_t tap = 0; tap < shape_.x.size; ++tap, products += out.channels) {
        const int64_t x = i * shape_.x.stride + tap * shape_.x.dilation - args.pad_left;
        if (x < 0 || x >= out.width) continue;
        float* pixel = row + x * out.channels;
        Binary(BinaryOp::kAdd, pixel, products, pixel, out.channels);
      }
    }
  };
  Scratch scratch(device);
  const int64_t share = WholeCacheLines(in.width * columns);
  auto* products = scratch.Take<float>(share * device.threads());
  const int64_t cost = in.row_size() * CeilDiv(columns, 8) + out.row_size();
  device.ParallelFor(out.batch * out.height, cost, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t i = begin; i < end; ++i) {
      float* row = out.Row(0, i);
      RepeatBias(args.epilogue.bias, out.channels, out.width, row);
      for (int64_t tap = 0; tap < shape_.y.size; ++tap) {
        const int64_t y = i % out.height + args.pad_top - tap * shape_.y.dilation;
        if (y < 0 || y % shape_.y.stride != 0 || y / shape_.y.stride >= in.height) continue;
        Gemm(in.width, in.Row(i / out.height, y / shape_.y.stride), in.channels, rows_[tap],
             products + thread * share, columns);
        add_products(products + thread * share, row);
      }
      Activate(args.epilogue.activation, row, row, out.row_size());
    }
  });
}

}  // namespace oar::cpu
