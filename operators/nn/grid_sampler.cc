#include <cmath>

#include "oar/registry.h"
#include "operators/nn/for_each_pixel.h"

namespace oar {
namespace {

enum class Sampling { kBilinear, kNearest };
enum class Outside { kZeros, kBorder, kReflection };

struct GridSampler {
  In x;
  In grid;
  Out out;
  Sampling sampling = Sampling::kBilinear;
  Outside outside = Outside::kZeros;
  bool align_corners = true;
  ImageShape in;
  ImageShape result;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Samples images at the points of a grid.");
    maker.AddInput(x, "X", "NCHW images.");
    maker.AddInput(grid, "Grid", "[N, rows, columns, 2]: x and y, from -1 to 1 across the image.");
    maker.AddOutput(out, "Output", "[N, C, rows, columns].");
    maker.AddEnum(sampling, "mode", "How to sample between pixels.", {"bilinear", "nearest"});
    maker.AddEnum(outside, "padding_mode", "What lies outside the image.",
                  {"zeros", "border", "reflection"});
    maker.AddAttr(align_corners, "align_corners",
                  "Whether -1 and 1 are the centres of the outer pixels, and not their edges.");
  }
  void InferShape() {
    in = ImageShape::Of(x, Layout::kChannelsFirst);
    OAR_ENFORCE(grid.dtype() == x.dtype() && grid.dims().Matches({in.batch, kUnknown, kUnknown, 2}),
                "Grid must be ", x.dtype(), " [", in.batch, ", rows, columns, 2], not ",
                grid.dtype(), " ", grid.dims());
    result = {in.batch, in.channels, grid.dim(1), grid.dim(2)};
    out.Set(x.dtype(), result.dims());
    out.ShareLoD(x);
  }
};

template <class T>
struct SampleGrid {
  ImageShape in;
  ImageShape result;
  Sampling sampling;
  Outside outside;
  bool align_corners;
  const T* images;
  const T* grid;
  T* out;

  // From the grid's units to pixels.
  OAR_HOST_DEVICE T Locate(T point, int64_t size) const {
    const T last = static_cast<T>(size - 1);
    const T margin = align_corners ? 0 : 0.5;
    const T span = last + 2 * margin;
    T at = (point + 1) * (span / 2) - margin;
    if (outside == Outside::kZeros) return at;
    if (outside == Outside::kReflection && span > 0) {
      const T phase = std::fmod(std::abs(at + margin), 2 * span);
      at = std::min(phase, 2 * span - phase) - margin;
    }
    return std::min(std::max<T>(at, 0), last);
  }

  // The bounds are tested first as floats, since a grid may hold anything.
  OAR_HOST_DEVICE T Read(const T* plane, T y, T x) const {
    constexpr T kFar = 0x1p62;
    if (!(std::abs(y) < kFar && std::abs(x) < kFar)) return 0;
    const auto row = static_cast<int64_t>(y);
    const auto column = static_cast<int64_t>(x);
    return in.Contains(row, column) ? plane[in.Offset(row, column)] : 0;
  }

  OAR_HOST_DEVICE void operator()(int64_t i, const Pixel& at) const {
    const T* point = grid + 2 * (at.n * result.pixels() + result.Offset(at.y, at.x));
    const T* plane = images + in.Plane(at.n, at.c);
    const T x = Locate(point[0], in.width);
    const T y = Locate(point[1], in.height);
    if (sampling == Sampling::kNearest) {
      out[i] = Read(plane, std::round(y), std::round(x));
      return;
    }
    const T top = std::floor(y);
    const T left = std::floor(x);
    const T across = x - left;
    const T upper = Read(plane, top, left) * (1 - across) + Read(plane, top, left + 1) * across;
    const T lower =
        Read(plane, top + 1, left) * (1 - across) + Read(plane, top + 1, left + 1) * across;
    out[i] = upper * (1 - (y - top)) + lower * (y - top);
  }
};

template <class T>
struct GridSamplerKernel {
  template <class Device>
  void Compute(const GridSampler& op, Device& device) const {
    ForEachPixel(device, op.result,
                 SampleGrid<T>{op.in, op.result, op.sampling, op.outside, op.align_corners,
                               op.x.data<T>(), op.grid.data<T>(), op.out.data<T>()},
                 48);
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<GridSampler>("grid_sampler").Kernels<GridSamplerKernel>(kAllPlaces, kFloatTypes);

  registry.AddPaddle3Rows({{"grid_sample", "grid_sampler", "X Grid", "Output"}});
}

}  // namespace oar
