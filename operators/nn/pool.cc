#include "operators/nn/pool.h"

#include <limits>

#include "framework/core/traits.h"
#include "oar/registry.h"
#include "operators/nn/for_each_pixel.h"

namespace oar {

void PoolBase::Make(OpProtoMaker& maker) {
  maker.AddInput(x, "X", "A batch of images.");
  maker.AddOutput(out, "Out", "One value for each window, in the layout of X.");
  maker.AddAttr(ksize, "ksize", "The window's height and width; if adaptive, those of Out.");
  window.Make(maker);
  maker.AddAttr(global, "global_pooling",
                "Pool each whole image, whatever ksize and paddings say.");
  maker.AddAttr(adaptive, "adaptive", "Share the image out evenly among ksize windows.");
  maker.AddAttr(ceil_mode, "ceil_mode", "Keep a last window that reaches past the padding.");
}

void PoolBase::InferShape() {
  const ImageShape in = ImageShape::Of(x, layout);
  int64_t rows = global ? in.height : kUnknown;
  int64_t columns = global ? in.width : kUnknown;
  if (!global && ksize.known()) {
    const auto fits = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
    OAR_ENFORCE(ksize.size() == 2 && fits(ksize[0]) && fits(ksize[1]),
                "ksize must be 2 positive 32-bit values, not ", ToString(ksize.values()));
    rows = ksize[0];
    columns = ksize[1];
  }
  geometry = {in, in, {{rows}, {columns}}, adaptive, exclusive};
  ImageShape& result = geometry.out;
  if (adaptive) {
    result.height = rows;
    result.width = columns;
    // Spans multiply these, so the products must not overflow.
    MultiplyDims(in.height, rows);
    MultiplyDims(in.width, columns);
  } else if (global) {
    result.height = result.width = 1;
  } else {
    geometry.window = window.Resolve(in, rows, columns);
    result.height = geometry.window.rows.OutputSize(in.height, ceil_mode);
    result.width = geometry.window.columns.OutputSize(in.width, ceil_mode);
  }
  out.Set(x.dtype(), result.dims());
}

void Pool2D::InferShape() {
  PoolBase::InferShape();
  out.ShareLoD(x);
}

void Pool2D::Make(OpProtoMaker& maker) {
  maker.AddComment("The maximum or the average of each window of each channel.");
  PoolBase::Make(maker);
  maker.AddEnum(kind, "pooling_type", "What to take of a window.", {"max", "avg"}).Required();
  maker.AddAttr(exclusive, "exclusive", "Leave the padding out of an average's count.");
  AddLayoutAttr(maker, layout, "data_format");
  AddTrait(maker, *this);
}

namespace {

struct MaxPool2DWithIndex : PoolBase {
  Out mask;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("The maximum of each window of NCHW images, and where it lies.");
    PoolBase::Make(maker);
    maker.AddOutput(mask, "Mask", "row * width + column of each window's first maximum, as int32.")
        .Optional();
  }
  void InferShape() {
    PoolBase::InferShape();
    mask.Set(DataType::kInt32, out.dims());
  }
};

template <class T>
struct PoolWindow {
  PoolGeometry pool;
  bool average;
  const T* x;
  T* out;
  int32_t* mask;  // May be null.

  OAR_HOST_DEVICE void operator()(int64_t index, const Pixel& at) const {
    const PoolSpan rows = pool.Rows(at.y);
    const PoolSpan columns = pool.Columns(at.x);
    const int64_t plane = pool.in.Plane(at.n, at.c);  // x is null if the images are empty.
    double sum = 0;
    T largest = std::numeric_limits<float>::lowest();  // As in Paddle, for float64 too.
    int64_t where = -1;
    for (int64_t row = rows.begin; row < rows.end && columns.begin < columns.end; ++row) {
      T row_sum = 0;
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        const T value = x[plane + pool.in.Offset(row, column)];
        row_sum += value;
        if (value > largest) {
          largest = value;
          where = row * pool.in.width + column;
        }
      }
      sum += row_sum;
    }
    const T count = static_cast<T>(rows.counted) * static_cast<T>(columns.counted);
    out[index] = average ? static_cast<T>(sum) / count : largest;
    if (mask != nullptr) mask[index] = static_cast<int32_t>(where);
  }
};

template <class T>
struct PoolKernel {
  template <class Device>
  void Compute(const Pool2D& op, Device& device) const {
    Run(op, device, op.kind == Pool2D::Kind::kAverage, nullptr);
  }
  template <class Device>
  void Compute(const MaxPool2DWithIndex& op, Device& device) const {
    Run(op, device, false, op.mask.data<int32_t>());
  }

  template <class Device>
  static void Run(const PoolBase& op, Device& device, bool average, int32_t* mask) {
    const PoolGeometry& pool = op.geometry;
    ForEachPixel(device, pool.out,
                 PoolWindow<T>{pool, average, op.x.data<T>(), op.out.data<T>(), mask},
                 8 + pool.in.pixels() / pool.out.pixels());
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Pool2D>("pool2d").Kernels<PoolKernel>(kAllPlaces, kFloatTypes);
  registry.Op<MaxPool2DWithIndex>("max_pool2d_with_index")
      .Kernels<PoolKernel>(kAllPlaces, kFloatTypes);

  registry.AddPaddle3Rows({
      {"pool2d", "*", "X @ksize"},
      {"max_pool2d_with_index", "*", "X", "Out Mask", "kernel_size>ksize"},
  });
}

}  // namespace oar
