// Windows over volumes: conv3d, pool3d, and unfold, which is the first half of a convolution.
#include <limits>

#include "oar/registry.h"
#include "operators/kernels/common/matmul.h"
#include "operators/nn/for_each_pixel.h"
#include "operators/nn/pool.h"

namespace oar {
namespace {

constexpr int kAxes = 3;  // Depth, height and width.
using Extents = std::array<int64_t, kAxes>;

struct VolumeGeometry {
  int64_t batch = 0;
  int64_t channels = 0;
  Layout layout = Layout::kChannelsFirst;
  Extents in{};
  Extents out{};
  std::array<WindowAxis, kAxes> window;

  void SetInput(const In& x) {
    OAR_ENFORCE(x.rank() == 5, "'", x.name(), "' must be volumes of rank 5, not ", x.dims());
    const int first = layout == Layout::kChannelsFirst ? 2 : 1;
    batch = x.dim(0);
    channels = x.dim(first == 2 ? 1 : -1);
    in = {x.dim(first), x.dim(first + 1), x.dim(first + 2)};
  }
  void Slide(const WindowAttrs& attrs, const Extents& taps, bool round_up) {
    OAR_ENFORCE(attrs.strides.size() == kAxes && attrs.dilations.size() == kAxes &&
                    (attrs.paddings.size() == kAxes || attrs.paddings.size() == 2 * size_t{kAxes}),
                "strides and dilations must have 3 values and paddings 3 or 6, not ",
                Attribute(attrs.strides), ", ", Attribute(attrs.dilations), " and ",
                Attribute(attrs.paddings));
    for (int axis = 0; axis < kAxes; ++axis) {
      OAR_ENFORCE(taps[axis] != 0, "the window is empty");
      window[axis] = attrs.ResolveAxis(axis, in[axis], taps[axis]);
      out[axis] = window[axis].OutputSize(in[axis], round_up);
    }
  }
  Dims OutputDims(int64_t out_channels) const {
    return layout == Layout::kChannelsFirst ? Dims{batch, out_channels, out[0], out[1], out[2]}
                                            : Dims{batch, out[0], out[1], out[2], out_channels};
  }
  // With the slices of a volume one below the other.
  OAR_HOST_DEVICE ImageShape AsImages(const Extents& size) const {
    return {batch, channels, size[0] * size[1], size[2], layout};
  }
  OAR_HOST_DEVICE int64_t taps() const { return window[0].size * window[1].size * window[2].size; }
};

// For one slice of the result of one volume, a matrix with a row for each tap of each channel and
// a column for each window. A call makes the part of a row that is one row of windows.
template <class T>
struct GatherPatches {
  VolumeGeometry g;
  const T* volume;
  int64_t slice;
  T* patches;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t row = i / g.out[1];
    const int64_t tap = row % g.taps();
    const int64_t z = g.window[0].Source(slice, tap / g.window[2].size / g.window[1].size);
    const int64_t y = g.window[1].Source(i % g.out[1], tap / g.window[2].size % g.window[1].size);
    const bool inside = z >= 0 && z < g.in[0] && y >= 0 && y < g.in[1];
    const ImageShape in = g.AsImages(g.in);
    const int64_t start = inside ? in.Plane(0, row / g.taps()) + in.Offset(z * g.in[1] + y, 0) : 0;
    const int64_t across = tap % g.window[2].size;
    for (int64_t column = 0; column < g.out[2]; ++column) {
      const int64_t x = g.window[2].Source(column, across);
      const bool has = inside && x >= 0 && x < g.in[2];
      patches[i * g.out[2] + column] = has ? volume[start + x * in.pixel_stride()] : T{0};
    }
  }
};

template <class T, class Device>
void Gather(Device& device, const VolumeGeometry& g, const In& x, int64_t n, int64_t slice, T* to) {
  const GatherPatches<T> gather{g, x.data<T>() + n * (x.numel() / g.batch), slice, to};
  device.ForEach(g.channels * g.taps() * g.out[1], gather, g.out[2]);
}

struct Unfold {
  In x;
  Out out;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides{1, 1};
  std::vector<int64_t> paddings{0, 0, 0, 0};
  std::vector<int64_t> dilations{1, 1};
  VolumeGeometry geometry;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Lists the windows of images, each as a column.");
    maker.AddInput(x, "X", "A batch of NCHW images.");
    maker.AddOutput(out, "Y", "[batch, channels * taps, windows].");
    maker.AddAttr(sizes, "kernel_sizes", "Rows and columns.").Required().InRange(1, INT32_MAX);
    maker.AddAttr(strides, "strides", "The step down and across.").InRange(1, INT32_MAX);
    maker.AddAttr(paddings, "paddings", "Top, left, bottom and right.").InRange(0, INT32_MAX);
    maker.AddAttr(dilations, "dilations", "The step between taps.").InRange(1, INT32_MAX);
  }
  void InferShape() {
    OAR_ENFORCE(
        sizes.size() == 2 && strides.size() == 2 && dilations.size() == 2 && paddings.size() == 4,
        "paddings must have 4 values, and kernel_sizes, strides and dilations 2 each");
    const ImageShape in = ImageShape::Of(x, Layout::kChannelsFirst);
    geometry = {in.batch, in.channels, in.layout, {1, in.height, in.width}, {1}};
    for (int i = 0; i < 2; ++i) {
      geometry.window[i + 1] = {sizes[i], strides[i], dilations[i], paddings[i], paddings[i + 2]};
      geometry.out[i + 1] = geometry.window[i + 1].OutputSize(geometry.in[i + 1]);
    }
    out.Set(x.dtype(), {in.batch, MultiplyDims(in.channels, geometry.taps()),
                        MultiplyDims(geometry.out[1], geometry.out[2])});
  }
};

template <class T>
struct UnfoldKernel {
  template <class Device>
  void Compute(const Unfold& op, Device& device) const {
    for (int64_t n = 0; n < op.geometry.batch; ++n) {
      Gather(device, op.geometry, op.x, n, 0, op.out.data<T>() + n * op.out.dim(1) * op.out.dim(2));
    }
  }
};

struct VolumeOp {
  In x;
  Out out;
  WindowAttrs window{{1, 1, 1}, {0, 0, 0}, {1, 1, 1}};
  VolumeGeometry geometry;

  void MakeWindow(OpProtoMaker& maker) {
    window.Make(maker);
    AddLayoutAttr(maker, geometry.layout, "data_format");
  }
};

struct Conv3D : VolumeOp {
  In filter;
  int64_t groups = 1;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("As conv2d, with depth as a first spatial axis.");
    maker.AddInput(x, "Input", "A batch of volumes.");
    maker.AddInput(filter, "Filter", "[outputs, inputs / groups, slices, rows, columns].");
    maker.AddOutput(out, "Output", "Volumes in the layout of Input.");
    MakeWindow(maker);
    maker.AddAttr(window.dilations, "dilations", "The step between taps.").InRange(1, INT32_MAX);
    maker.AddAttr(groups, "groups", "How many parts the channels form.").InRange(1, INT32_MAX);
    maker.IgnoreInputs({"ResidualData"});
  }
  void InferShape() {
    geometry.SetInput(x);
    OAR_ENFORCE(filter.rank() == 5 && filter.dtype() == x.dtype() &&
                    (filter.dim(0) < 0 || filter.dim(0) % groups == 0) &&
                    DimsMatch(geometry.channels, MultiplyDims(filter.dim(1), groups)),
                "Filter is ", filter.dtype(), " ", filter.dims(), ", which in ", groups,
                " group(s) does not fit an Input of ", x.dtype(), " ", x.dims());
    geometry.Slide(window, {filter.dim(2), filter.dim(3), filter.dim(4)}, false);
    out.Set(x.dtype(), geometry.OutputDims(filter.dim(0)));
    out.ShareLoD(x);
  }
};

// Each slice of the result is a product for each group, of its filters and its patches.
template <class T>
struct Conv3DKernel {
  template <class Device>
  void Compute(const Conv3D& op, Device& device) const {
    if (op.x.numel() == 0) return device.Fill(op.out.span<T>(), T{});
    const VolumeGeometry& g = op.geometry;
    ImageShape out = g.AsImages(g.out);
    out.channels = op.filter.dim(0);
    const int64_t filters = out.channels / op.groups;
    const int64_t depth = op.filter.numel() / out.channels;
    const int64_t windows = g.out[1] * g.out[2];
    Scratch scratch(device);
    T* patches = scratch.Take<T>(MultiplyDims(depth * op.groups, windows));
    const bool flipped = out.channels_last();
    MatrixProduct<T> product{.m = filters,
                             .n = windows,
                             .k = depth,
                             .a = {op.filter.data<T>(), depth, flipped, filters * depth},
                             .b = {patches, windows, flipped, depth * windows},
                             .c_stride = flipped ? out.channels : out.pixels(),
                             .c_batch_stride = out.Plane(0, filters),
                             .batch = op.groups};
    if (flipped) {
      std::swap(product.m, product.n);
      std::swap(product.a, product.b);
    }
    for (int64_t n = 0; n < g.batch; ++n) {
      for (int64_t slice = 0; slice < g.out[0]; ++slice) {
        Gather(device, g, op.x, n, slice, patches);
        product.c = op.out.data<T>() + out.Plane(n, 0) + out.Offset(slice * g.out[1], 0);
        MatMul(device, product);
      }
    }
  }
};

struct Pool3D : VolumeOp {
  std::vector<int64_t> ksize;
  Pool2D::Kind kind = Pool2D::Kind::kMax;
  bool global = false;
  bool adaptive = false;
  bool ceil_mode = false;
  bool exclusive = true;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("As pool2d, with depth as a first spatial axis.");
    maker.AddInput(x, "X", "A batch of volumes.");
    maker.AddOutput(out, "Out", "Volumes in the layout of X.");
    maker.AddAttr(ksize, "ksize", "The size of a window; if adaptive, that of Out.");
    MakeWindow(maker);
    maker.AddEnum(kind, "pooling_type", "The maximum or the mean.", {"max", "avg"}).Required();
    maker.AddAttr(global, "global_pooling", "Pool each whole volume.");
    maker.AddAttr(adaptive, "adaptive", "Share the volume out evenly among ksize windows.");
    maker.AddAttr(ceil_mode, "ceil_mode", "Round the number of windows up.");
    maker.AddAttr(exclusive, "exclusive", "Whether a mean counts only what is not padding.");
  }
  void InferShape() {
    geometry.SetInput(x);
    const auto fits = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
    OAR_ENFORCE(global || (ksize.size() == kAxes && std::all_of(ksize.begin(), ksize.end(), fits)),
                "ksize must be 3 positive 32-bit values, not ", Attribute(ksize));
    geometry.out = global ? Extents{1, 1, 1} : Extents{ksize[0], ksize[1], ksize[2]};
    if (!global && !adaptive) geometry.Slide(window, Extents(geometry.out), ceil_mode);
    // Adaptive spans multiply these, so the products must not overflow.
    for (int axis = 0; axis < kAxes; ++axis) MultiplyDims(geometry.in[axis], geometry.out[axis]);
    out.Set(x.dtype(), geometry.OutputDims(geometry.channels));
    out.ShareLoD(x);
  }
  // Its Rows are the spans along one axis of the volume.
  PoolGeometry Along(int axis) const {
    return {{.height = geometry.in[axis]},
            {.height = geometry.out[axis]},
            {geometry.window[axis]},
            global || adaptive,
            exclusive};
  }
};

template <class T>
struct PoolBox {
  std::array<PoolGeometry, kAxes> axes;
  ImageShape in;
  bool average;
  const T* x;
  T* out;

  OAR_HOST_DEVICE void operator()(int64_t index, const Pixel& at) const {
    const PoolSpan slices = axes[0].Rows(at.y / axes[1].out.height);
    const PoolSpan rows = axes[1].Rows(at.y % axes[1].out.height);
    const PoolSpan columns = axes[2].Rows(at.x);
    double sum = 0;
    T largest = std::numeric_limits<float>::lowest();
    const bool empty = rows.end <= rows.begin || columns.end <= columns.begin;
    for (int64_t z = slices.begin; z < slices.end && !empty; ++z) {
      for (int64_t y = rows.begin; y < rows.end; ++y) {
        const T* row = x + in.Plane(at.n, at.c) + in.Offset(z * axes[1].in.height + y, 0);
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          sum += row[in.Offset(0, column)];
          largest = std::max(largest, row[in.Offset(0, column)]);
        }
      }
    }
    for (const PoolSpan& span : {slices, rows, columns}) sum /= static_cast<double>(span.counted);
    out[index] = average ? static_cast<T>(sum) : largest;
  }
};

template <class T>
struct Pool3DKernel {
  template <class Device>
  void Compute(const Pool3D& op, Device& device) const {
    const VolumeGeometry& g = op.geometry;
    const PoolBox<T> pool{{op.Along(0), op.Along(1), op.Along(2)},
                          g.AsImages(g.in),
                          op.kind == Pool2D::Kind::kAverage,
                          op.x.data<T>(),
                          op.out.data<T>()};
    ForEachPixel(device, g.AsImages(g.out), pool, 16 + op.x.numel() / op.out.numel());
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Unfold>("unfold").Kernels<UnfoldKernel>(kAllPlaces, kFloatTypes);
  registry.Op<Conv3D>("conv3d").Kernels<Conv3DKernel>(kAllPlaces, kFloatTypes);
  registry.Op<Pool3D>("pool3d").Kernels<Pool3DKernel>(kAllPlaces, kFloatTypes);

  registry.AddPaddle3Rows({
      {"conv3d", "*", "Input Filter", "Output"},
      {"pool3d", "*", "X", "Out", "kernel_size>ksize"},
      {"unfold", "*", "X", "Y"},
  });
}

}  // namespace oar
