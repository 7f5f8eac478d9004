// A convolution as a matrix product whose left-hand side is the image itself. Where there is
// padding, or the image is planar, each thread first copies the inputs that it needs into a band.
#include <algorithm>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

class Direct {
 public:
  Direct(const FilterShape& shape, std::span<const PackedMatrix> groups, const ConvArgs& args)
      : shape_(shape), groups_(groups), args_(args), in_(args.in), out_(args.out) {
    const int64_t width = (out_.width - 1) * shape.x.stride + shape.x.extent();
    if (args.planar_input || args.pad_top > 0 || args.pad_left > 0 || width > in_.width ||
        InputRows(out_.height) > in_.height) {
      copies_ = CopiesOnlyEdges() ? Copies::kEdges : Copies::kAll;
    }
    band_width_ = copies_ == Copies::kAll ? width : in_.width;
    chunk_ = WholeTiles(std::max<int64_t>(4 * out_.width, kLeastChunk));
  }

  void Run(CpuDevice& device) {
    Scratch scratch(device);
    // Edges need fewer rows, but a smaller image should never need more than a larger one did.
    const int64_t rows = InputRows(std::min(chunk_ / out_.width + 2, out_.height));
    const int64_t band_size =
        copies_ == Copies::kNothing ? 0 : WholeCacheLines(rows * band_width_ * in_.channels);
    if (copies_ == Copies::kAll && ((shape_.y.dilation > 1 && band_size >= kStreamedFrom) ||
                                    (out_.height == 1 && out_.width > kLeastChunk))) {
      return RunOnPaddedCopy(device);
    }
    ListTaps(scratch);
    const PackedMatrix& packed = groups_[0];
    if (HasFewOutputs(shape_) && IsPlain(packed)) {
      by_output_ = scratch.Take<float>(packed.rows() * packed.columns());
      Transpose(packed.data<float>(), packed.panels().packed_columns(), by_output_, packed.rows(),
                packed.rows(), packed.columns());
    }
    // Each image starts on a whole tile.
    const int64_t pixels = WholeTiles(out_.pixels());
    const int64_t share = band_size + packed.WorkingFloats(pixels);
    float* shares = scratch.Take<float>(share * device.threads());
    if (packed.columns() == out_.channels && IsStreamed(out_.size(), device.threads())) {
      streamed_end_ = out_.data + out_.size();
    }
    const Work work = ProductWork(packed.kernel(), out_.batch * pixels, packed.columns(),
                                  packed.rows() * shape_.groups);
    ForEachRegion(device, work, [&](Region region, int thread) {
      float* const band = shares + thread * share;
      for (int64_t at = region.begin, end = region.end; at < end;) {
        const int64_t taken = std::min({end - at, pixels - at % pixels, chunk_});
        region.begin = at % pixels;
        region.end = std::min(region.begin + taken, out_.pixels());
        if (copies_ == Copies::kEdges) {
          RunRowByRow(at / pixels, region, band, band + band_size);
        } else {
          RunRowsTogether(at / pixels, region, band, band + band_size);
        }
        at += taken;
      }
    });
  }

 private:
  enum class Copies { kNothing, kEdges, kAll };

  static constexpr int64_t kLeastChunk = 480;

  // The outputs of a row from InsideBegin to InsideEnd meet no padding at their sides. The ends are
  // wider than need be, so that they are not left with a tile of one row.
  int64_t InsideBegin() const { return WholeHalfTiles(CeilDiv(args_.pad_left, shape_.x.stride)); }
  int64_t InsideEnd() const {
    const int64_t room = in_.width + args_.pad_left - shape_.x.extent();
    const int64_t inside = room < 0 ? 0 : std::min(room / shape_.x.stride + 1, out_.width);
    return out_.width - WholeHalfTiles(out_.width - inside);
  }
  static int64_t WholeHalfTiles(int64_t pixels) {
    return CeilDiv(pixels, kFloatTileRows / 2) * (kFloatTileRows / 2);
  }

  // With few outputs, a copy of every input would be a good part of the work. An end of a row must
  // fit a band that is as wide as the image.
  bool CopiesOnlyEdges() const {
    const int64_t ends = InsideBegin() + out_.width - InsideEnd();
    return !args_.planar_input && out_.channels <= 64 && shape_.y.dilation == 1 &&
           out_.height > 2 * shape_.y.size && out_.width >= 4 * std::max(ends, kFloatTileRows) &&
           ends * shape_.x.stride + shape_.x.extent() <= in_.width;
  }

  int64_t WholeTiles(int64_t pixels) const {
    const int64_t tile = groups_[0].kernel().tile_rows;
    return CeilDiv(pixels, tile) * tile;
  }

  int64_t InputRows(int64_t output_rows) const {
    return (output_rows - 1) * shape_.y.stride + shape_.y.extent();
  }

  // The bands of a far-reaching filter, or of one long row, would each be most of the image.
  void RunOnPaddedCopy(CpuDevice& device) const {
    Scratch scratch(device);
    Images padded{nullptr, in_.batch, InputRows(out_.height), band_width_, in_.channels};
    padded.data = scratch.Take<float>(padded.size());
    device.ForEach(
        padded.batch * padded.height,
        [&](int64_t i) {
          CopyBand(i / padded.height, i % padded.height - args_.pad_top, 1, -args_.pad_left,
                   band_width_, padded.Row(0, i));
        },
        padded.row_size() / 4);
    const ConvArgs args{{padded.data, padded.batch, padded.height, padded.width, padded.channels},
                        out_,
                        0,
                        0,
                        args_.epilogue};
    Direct(shape_, groups_, args).Run(device);
  }

  // With one group and no dilation, a row of the filter reads one run of the image.
  void ListTaps(Scratch& scratch) {
    const bool joined = shape_.groups == 1 && shape_.x.dilation == 1;
    const int64_t across = joined ? 1 : shape_.x.size;
    const int64_t count = shape_.y.size * across;
    auto* taps = scratch.Take<int64_t>(count + shape_.y.size);
    for (int64_t i = 0; i < count; ++i) {
      taps[i] = (i / across * shape_.y.dilation * band_width_ + i % across * shape_.x.dilation) *
                in_.channels;
    }
    patches_ = {.stride = shape_.x.stride * in_.channels,
                .depth = groups_[0].rows() / count,
                .taps = {taps, static_cast<size_t>(count)},
                .image_width = out_.width,
                .image_row_stride = shape_.y.stride * band_width_ * in_.channels};
    // The rows of the image that the next row of outputs adds, if they are read where they lie.
    const int64_t added = shape_.y.stride;
    if (copies_ == Copies::kAll || added > shape_.y.size ||
        !FetchesInputs(in_.size(), added * patches_.stride)) {
      return;
    }
    int64_t* const upcoming = taps + count;
    for (int64_t i = 0; i < added; ++i) upcoming[i] = (InputRows(1) + i) * in_.row_size();
    patches_.upcoming = {upcoming, static_cast<size_t>(added)};
  }

  // Copies `rows` by `columns` pixels, from row `top` and column `left` on. Those outside the image
  // are zeros.
  void CopyBand(int64_t image, int64_t top, int64_t rows, int64_t left, int64_t columns,
                float* band) const {
    const int64_t channels = in_.channels;
    const int64_t before = std::clamp<int64_t>(-left, 0, columns);
    const int64_t first = std::clamp<int64_t>(left, 0, in_.width);
    const int64_t inside = std::min(in_.width - first, columns - before);
    for (int64_t y = top; y < top + rows; ++y, band += band_width_ * channels) {
      if (y < 0 || y >= in_.height) {
        std::fill_n(band, columns * channels, 0.F);
        continue;
      }
      float* const start = std::fill_n(band, before * channels, 0.F);
      if (args_.planar_input && channels > 1) {
        Transpose(in_.Row(image, 0) + y * in_.width + first, in_.pixels(), start, channels,
                  channels, inside);
      } else {
        std::copy_n(in_.Row(image, y) + first * channels, inside * channels, start);
      }
      std::fill(start + inside * channels, band + columns * channels, 0.F);
    }
  }

  // In these two, the region's rows are pixels of one image.
  void RunRowsTogether(int64_t image, Region region, float* band, float* memory) const {
    const int64_t row = region.begin / out_.width;
    const int64_t top = row * shape_.y.stride - args_.pad_top;
    region.begin -= row * out_.width;
    region.end -= row * out_.width;
    if (copies_ == Copies::kNothing)
      return Multiply(in_.Row(image, top), out_.Row(image, row), region, memory);
    CopyBand(image, top, InputRows(CeilDiv(region.end, out_.width)), -args_.pad_left, band_width_,
             band);
    Multiply(band, out_.Row(image, row), region, memory);
  }

  void RunRowByRow(int64_t image, const Region& region, float* band, float* memory) const {
    const int64_t cuts[] = {0, InsideBegin(), InsideEnd(), out_.width};
    for (int64_t row = region.begin / out_.width; row * out_.width < region.end; ++row) {
      const int64_t top = row * shape_.y.stride - args_.pad_top;
      for (int part = 0; part < 3; ++part) {
        const int64_t x = std::max(cuts[part], region.begin - row * out_.width);
        const int64_t count = std::min(cuts[part + 1], region.end - row * out_.width) - x;
        if (count <= 0) continue;
        const int64_t left = x * shape_.x.stride - args_.pad_left;
        const bool is_inside = part == 1 && top >= 0 && top + InputRows(1) <= in_.height;
        if (!is_inside) {
          CopyBand(image, top, InputRows(1), left,
                   (count - 1) * shape_.x.stride + shape_.x.extent(), band);
        }
        Multiply(is_inside ? in_.Row(image, top) + left * in_.channels : band,
                 out_.Row(image, row) + x * out_.channels,
                 {0, count, region.first_panel, region.end_panel}, memory);
      }
    }
  }

  // The region's rows count from the output `c`, whose window starts at `a`.
  void Multiply(const float* a, float* c, const Region& region, float* memory) const {
    PanelProduct product{patches_, c, out_.channels, args_.epilogue, nullptr, memory};
    if (region.end_panel - region.first_panel == groups_[0].panels().size())
      product.streamed_end = streamed_end_;
    product.a.data = a;
    Epilogue& epilogue = product.epilogue;
    epilogue.residual = Advance(epilogue.residual, c - out_.data);
    if (by_output_ != nullptr)
      return MultiplyFewOutputs(product, by_output_, region.begin, region.end);
    for (const PackedMatrix& group : groups_) {
      group.Multiply(product, region);
      product.a.data = product.a.floats() + shape_.inputs / shape_.groups;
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
  Copies copies_ = Copies::kNothing;
  const float* streamed_end_ = nullptr;
  int64_t band_width_;  // In pixels.
  int64_t chunk_;       // The most output pixels that one band serves.
  Patches patches_;
  float* by_output_ = nullptr;  // The weights, if there are few outputs.
};

}  // namespace

void DirectConv(CpuDevice& device, const FilterShape& shape, std::span<const PackedMatrix> groups,
                const ConvArgs& args) {
  Direct(shape, groups, args).Run(device);
}

}  // namespace oar::cpu
