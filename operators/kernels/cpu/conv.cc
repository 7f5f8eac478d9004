#include "operators/kernels/cpu/conv.h"

#include <algorithm>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

// A convolution as a matrix product whose left-hand side is the image itself. Where there is
// padding, or the image is planar, each thread first copies the band of rows that it needs.
class DirectConv {
 public:
  DirectConv(const FilterShape& shape, std::span<const PackedMatrix> groups, const ConvArgs& args)
      : shape_(shape), groups_(groups), args_(args), in_(args.in), out_(args.out) {
    const int64_t width = (out_.width - 1) * shape.x.stride + shape.x.extent();
    copies_ = args.planar_input || args.pad_top > 0 || args.pad_left > 0 || width > in_.width ||
              InputRows(out_.height) > in_.height;
    band_width_ = copies_ ? width : in_.width;
    chunk_ = CeilDiv(std::max<int64_t>(4 * out_.width, 480), kTileRowsMultiple) * kTileRowsMultiple;
  }

  void Run(CpuDevice& device) {
    Scratch scratch(device);
    const int64_t rows = InputRows(std::min(chunk_ / out_.width + 2, out_.height));
    const int64_t band_size = copies_ ? WholeCacheLines(rows * band_width_ * in_.channels) : 0;
    if (shape_.y.dilation > 1 && band_size >= kStreamedFrom) return RunOnPaddedCopy(device);
    ListTaps(scratch);
    float* bands = scratch.Take<float>(band_size * device.threads());

    // Threads share out blocks of pixels, or panels where the filter is the larger operand.
    const int64_t panels = Panels(groups_[0].columns()).size();
    const int64_t cost = out_.size() / 8 * groups_[0].rows();
    if (out_.batch * out_.pixels() < std::min<int64_t>(groups_[0].columns(), 256)) {
      device.ParallelFor(panels, cost / panels, [&](int64_t begin, int64_t end, int thread) {
        for (int64_t image = 0; image < out_.batch; ++image) {
          RunPixels(image, 0, out_.pixels(), begin, end, bands + thread * band_size);
        }
      });
      return;
    }
    if (groups_.size() == 1 && IsStreamed(out_.size(), device.threads()))
      streamed_end_ = out_.data + out_.size();
    const int64_t blocks = CeilDiv(out_.pixels(), kTileRowsMultiple);
    const int64_t count = out_.batch * blocks;
    device.ParallelFor(count, cost / count, [&](int64_t begin, int64_t end, int thread) {
      while (begin < end) {
        const int64_t block = begin % blocks;
        const int64_t taken = std::min({end - begin, blocks - block, chunk_ / kTileRowsMultiple});
        RunPixels(begin / blocks, block * kTileRowsMultiple,
                  std::min((block + taken) * kTileRowsMultiple, out_.pixels()), 0, panels,
                  bands + thread * band_size);
        begin += taken;
      }
    });
  }

 private:
  int64_t InputRows(int64_t output_rows) const {
    return (output_rows - 1) * shape_.y.stride + shape_.y.extent();
  }

  // The bands of a far-reaching filter would each be most of the image.
  void RunOnPaddedCopy(CpuDevice& device) const {
    Scratch scratch(device);
    Images padded{nullptr, in_.batch, InputRows(out_.height), band_width_, in_.channels};
    padded.data = scratch.Take<float>(padded.size());
    device.ForEach(
        padded.batch * padded.height,
        [&](int64_t i) {
          CopyBand(i / padded.height, i % padded.height - args_.pad_top, 1, padded.Row(0, i));
        },
        padded.row_size() / 4);
    const ConvArgs args{{padded.data, padded.batch, padded.height, padded.width, padded.channels},
                        out_,
                        0,
                        0,
                        args_.epilogue};
    DirectConv(shape_, groups_, args).Run(device);
  }

  // With one group and no dilation, a row of the filter reads one run of the image.
  void ListTaps(Scratch& scratch) {
    const bool joined = shape_.groups == 1 && shape_.x.dilation == 1;
    const int64_t across = joined ? 1 : shape_.x.size;
    const int64_t count = shape_.y.size * across;
    auto* taps = scratch.Take<int64_t>(count);
    for (int64_t i = 0; i < count; ++i) {
      taps[i] = (i / across * shape_.y.dilation * band_width_ + i % across * shape_.x.dilation) *
                in_.channels;
    }
    patches_ = {.stride = shape_.x.stride * in_.channels,
                .depth = groups_[0].rows() / count,
                .taps = {taps, static_cast<size_t>(count)},
                .image_width = out_.width,
                .image_row_stride = shape_.y.stride * band_width_ * in_.channels};
  }

  void CopyBand(int64_t image, int64_t top, int64_t rows, float* band) const {
    const int64_t channels = in_.channels;
    const int64_t left = std::min(args_.pad_left, band_width_);
    const int64_t inside = std::min(in_.width, band_width_ - left);
    for (int64_t y = top; y < top + rows; ++y, band += band_width_ * channels) {
      if (y < 0 || y >= in_.height) {
        std::fill_n(band, band_width_ * channels, 0.F);
        continue;
      }
      float* const start = std::fill_n(band, left * channels, 0.F);
      if (args_.planar_input && channels > 1) {
        Transpose(in_.Row(image, 0) + y * in_.width, in_.pixels(), start, channels, channels,
                  inside);
      } else {
        std::copy_n(in_.Row(image, y), inside * channels, start);
      }
      std::fill(start + inside * channels, band + band_width_ * channels, 0.F);
    }
  }

  void RunPixels(int64_t image, int64_t begin, int64_t end, int64_t first_panel, int64_t end_panel,
                 float* band) const {
    const int64_t row = begin / out_.width;
    const int64_t top = row * shape_.y.stride - args_.pad_top;
    if (copies_) CopyBand(image, top, InputRows((end - 1) / out_.width - row + 1), band);
    float* const c = out_.Row(image, row);
    PanelProduct product{patches_, c, out_.channels, args_.epilogue, streamed_end_};
    product.a.data = copies_ ? band : in_.Row(image, top);
    Epilogue& epilogue = product.epilogue;
    epilogue.residual = Advance(epilogue.residual, c - out_.data);
    const int64_t skipped = row * out_.width;
    for (const PackedMatrix& group : groups_) {
      MultiplyPanels(product, group, begin - skipped, end - skipped, first_panel, end_panel);
      product.a.data += shape_.inputs / shape_.groups;
      product.c += group.columns();
      epilogue.bias = Advance(epilogue.bias, group.columns());
      epilogue.residual = Advance(epilogue.residual, group.columns());
    }
  }

  const FilterShape& shape_;
  std::span<const PackedMatrix> groups_;
  const ConvArgs& args_;
  const ConstImages& in_;
  const Images& out_;
  bool copies_;
  const float* streamed_end_ = nullptr;
  int64_t band_width_;  // In pixels.
  int64_t chunk_;       // The most output pixels that one band serves.
  Patches patches_;
};

// For each group, (height, width, inputs) by outputs.
std::vector<PackedMatrix> PackDirect(const float* weights, const FilterShape& shape) {
  const int64_t taps = shape.y.size * shape.x.size;
  const int64_t inputs = shape.inputs / shape.groups;
  const int64_t outputs = shape.outputs / shape.groups;
  const int64_t depth = taps * inputs;
  std::vector<float> reordered(taps > 1 ? outputs * depth : 0);
  std::vector<PackedMatrix> groups;
  for (int64_t group = 0; group < shape.groups; ++group, weights += outputs * depth) {
    for (int64_t at = 0; at < std::ssize(reordered); at += depth) {
      Transpose(weights + at, taps, &reordered[at], inputs, inputs, taps);
    }
    groups.emplace_back(taps > 1 ? reordered.data() : weights, depth, outputs, 1, depth);
  }
  return groups;
}

bool IsPointwise(const FilterShape& shape, const ConvArgs& args) {
  return shape.groups == 1 && shape.y.size * shape.x.size == 1 &&
         shape.y.stride * shape.x.stride == 1 && args.in.pixels() == args.out.pixels() &&
         !args.planar_input;
}

}  // namespace

ConvFilter::ConvFilter(const float* weights, const FilterShape& shape) : shape_(shape) {
  if (shape.groups > 1 && shape.groups == shape.inputs && shape.groups == shape.outputs) {
    const int64_t taps = shape.y.size * shape.x.size;
    depthwise_ = NewPackedFloats(taps * shape.groups);
    Transpose(weights, taps, depthwise_.get(), shape.groups, shape.groups, taps);
  } else {
    direct_ = PackDirect(weights, shape);
    winograd_ = PackWinograd(weights, shape);
  }
}

void ConvFilter::Run(CpuDevice& device, const ConvArgs& args) const {
  if (args.out.size() == 0) return;
  if (depthwise_) {
    DepthwiseConv(device, shape_, depthwise_.get(), args);
  } else if (IsPointwise(shape_, args)) {
    Gemm(device, args.in.batch * args.in.pixels(), args.in.data, shape_.inputs, direct_[0],
         args.out.data, shape_.outputs, args.epilogue);
  } else if (!winograd_.empty() && WinogradPays(args)) {
    WinogradConv(device, winograd_, args);
  } else {
    DirectConv(shape_, direct_, args).Run(device);
  }
}

}  // namespace oar::cpu
