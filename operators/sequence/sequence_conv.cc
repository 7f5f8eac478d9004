// Ops that slide a window along sequences, or over images to make them.
#include <algorithm>
#include <vector>

#include "operators/sequence/splice.h"
#include "operators/sequence/weight_matrix.h"

namespace oar::sequence {
namespace {

struct SequenceConv {
  In x;
  In filter;
  In padding;
  Out out;
  int length = 0;
  int start = 0;
  bool use_padding = false;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Multiplies a window of rows by a filter. No window leaves its sequence.");
    maker.AddInput(x, "X", "Sequences, [T, D].");
    maker.AddInput(filter, "Filter", "[contextLength * D, M].");
    maker.AddInput(padding, "PaddingData", "The rows before any sequence, and then those after.")
        .Optional();
    maker.AddOutput(out, "Out", "[T, M], with the LoD of X.");
    maker.AddAttr(length, "contextLength", "The rows in a window.")
        .Required()
        .InRange(1, INT32_MAX);
    maker.AddAttr(start, "contextStart", "Where a window starts, from the row that it is for.");
    maker.AddAttr(use_padding, "paddingTrainable", "Whether to pad with PaddingData, or zeros.");
    maker.FixAttr("contextStride", 1);
  }

  int64_t rows_before() const { return std::max<int64_t>(0, -int64_t{start}); }
  int64_t rows_after() const { return std::max<int64_t>(0, int64_t{start} + length - 1); }

  WeightMatrix weight() const {
    EnforceRank(filter, "Filter", 2, 2);
    return {filter, filter.dim(0), filter.dim(1)};
  }

  void InferShape() const {
    EnforceRank(x, "X", 2, 2);
    EnforceShape(filter, "Filter", x.dtype(), {MultiplyDims(length, x.dim(1)), weight().columns});
    if (use_padding) {
      OAR_ENFORCE(padding, "paddingTrainable is set, but there is no PaddingData");
      EnforceShape(padding, "PaddingData", x.dtype(), {rows_before() + rows_after(), x.dim(1)});
    }
    out.Set(x.dtype(), {x.dim(0), filter.dim(1)});
    out.ShareLoD(x);
    x.sequences();
  }

  // The windows of one sequence, side by side.
  void PlanWindows(Splice& splice, Rows rows) const {
    const auto pad = [&](int64_t first, int64_t count) {
      if (use_padding) return splice.AddRows(padding, {rows_before() + first, count});
      splice.AddConstant(0, count * x.dim(1));
    };
    for (int64_t first = start; first < start + rows.count; ++first) {
      const int64_t before = std::clamp<int64_t>(-first, 0, length);
      const int64_t after = std::clamp<int64_t>(first + length - rows.count, 0, length);
      pad(first, before);
      splice.AddRows(x, {rows.first + first + before, length - before - after}, 1, x.dim(1));
      pad(first + length - after - rows.count, after);
    }
  }
};

template <class T>
struct SequenceConvKernel {
  cpu::PackedMatrix packed;
  Splice splice;

  void Pack(const SequenceConv& op, Device& device) { packed = op.weight().Pack(device); }

  template <class Device>
  void Compute(const SequenceConv& op, Device& device) {
    if (op.x.dim(1) == 0) return device.Fill(op.out.span<T>(), T{0});
    const Offsets offsets = op.x.lod()[-1];
    splice.Start(op.x.dtype());
    for (int64_t i = 0; i < Count(offsets); ++i) {
      op.PlanWindows(splice, {offsets[i], Length(offsets, i)});
    }
    Scratch scratch(device);
    T* windows = scratch.Take<T>(MultiplyDims(op.x.dim(0), op.filter.dim(0)));
    splice.WriteTo(device, windows);
    Multiply<T>(device, op.x.dim(0), windows, op.weight().Using(packed), nullptr, op.out.data<T>(),
                op.out.dim(1));
  }
};

struct RowConv {
  In x;
  In filter;
  Out out;
  std::vector<int64_t> offsets;

  void Make(OpProtoMaker& maker) {
    maker.AddComment(
        "Lookahead convolution: weighs each row and those after it, column by column.");
    maker.AddInput(x, "X", "Sequences, [T, D], or a batch of equal lengths, [N, L, D].");
    maker.AddInput(filter, "Filter", "A row of weights for each step ahead, [steps, D].");
    maker.AddOutput(out, "Out", "The sums, with the shape and LoD of X.");
  }

  void InferShape() {
    EnforceRank(x, "X", 2, 3);
    EnforceShape(filter, "Filter", x.dtype(), {kUnknown, x.dim(-1)});
    out.SetLike(x);
    out.ShareLoD(x);
    offsets.assign(1, 0);
    if (x.rank() == 3) {
      for (int64_t i = 0; x.numel() > 0 && i < x.dim(0); ++i) offsets.push_back((i + 1) * x.dim(1));
    } else if (const LoD& lod = x.sequences(); lod.known()) {
      for (int64_t i = 0; i < lod.num_sequences(0); ++i) {
        offsets.push_back(offsets.back() + OutermostRows(lod, i).count);
      }
    }
  }
};

template <class T>
struct LookAhead {
  const T* x;
  const T* filter;
  const int64_t* offsets;
  T* out;
  int64_t count;
  int64_t steps;
  int64_t width;

  OAR_HOST_DEVICE void operator()(int64_t row, int64_t begin, int64_t end) const {
    const int64_t left = offsets[SequenceOf(offsets, count, row) + 1] - row;
    for (int64_t j = begin; j < end; ++j) {
      T sum = 0;
      for (int64_t k = 0; k < steps && k < left; ++k) {
        sum += x[(row + k) * width + j] * filter[k * width + j];
      }
      out[row * width + j] = sum;
    }
  }
};

template <class T>
struct RowConvKernel {
  template <class Device>
  void Compute(const RowConv& op, Device& device) const {
    Scratch scratch(device);
    const LookAhead<T> functor{
        op.x.data<T>(),   op.filter.data<T>(), scratch.Mirror(Offsets(op.offsets)),
        op.out.data<T>(), Count(op.offsets),   op.filter.dim(0),
        op.x.dim(-1)};
    ForEachRowPart(device, op.offsets.back(), functor.width, functor, functor.steps);
  }
};

struct Im2Sequence {
  In x;
  In sizes;
  Out out;
  std::vector<int64_t> kernels;
  std::vector<int64_t> strides{1, 1};
  std::vector<int64_t> paddings{0, 0, 0, 0};
  std::vector<int64_t> shrink{1, 1};
  std::vector<int64_t> patches_across;  // For each image.

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Turns each image into the sequence of its patches, line by line.");
    maker.AddInput(x, "X", "Images, [N, C, H, W].");
    maker.AddInput(sizes, "Y", "The height and width of each image before it was padded, [N, 2].")
        .Optional()
        .DecidesShape();
    maker.AddOutput(out, "Out", "A row for each patch, in the order channel, height, width.");
    maker.AddAttr(kernels, "kernels", "A patch's height and width.")
        .Required()
        .InRange(1, INT32_MAX);
    maker.AddAttr(strides, "strides", "The steps down and across.").InRange(1, INT32_MAX);
    maker.AddAttr(paddings, "paddings", "Zeros above, left, below and right.")
        .InRange(0, INT32_MAX);
    maker.AddAttr(shrink, "out_stride", "How many times smaller X is than Y says.")
        .InRange(1, INT32_MAX);
  }

  // Paddle reads Y only for a batch of several images.
  bool uses_sizes() const { return sizes && x.dim(0) != 1; }

  // The patches of an image along an axis: 0 is down and 1 is across.
  int64_t Patches(int64_t image, int axis) const {
    int64_t size = x.dim(2 + axis);
    if (uses_sizes()) {
      const auto real = sizes.at(2 * image + axis).as<int32_t>();
      OAR_ENFORCE(real >= 0, "Y gives image ", image, " the size ", real);
      size = (real + shrink[axis] - 1) / shrink[axis];
    }
    const int64_t padded = AddDims(size, paddings[axis] + paddings[axis + 2]);
    OAR_ENFORCE(padded >= kernels[axis], "kernels ", Attribute(kernels), " do not fit in image ",
                image, ", whose padded ", axis == 0 ? "height" : "width", " is ", padded);
    return (padded - kernels[axis]) / strides[axis] + 1;
  }

  void InferShape() {
    EnforceRank(x, "X", 4, 4);
    OAR_ENFORCE(
        kernels.size() == 2 && strides.size() == 2 && shrink.size() == 2 && paddings.size() == 4,
        "kernels, strides and out_stride need 2 values and paddings 4, but they are ",
        Attribute(kernels), ", ", Attribute(strides), ", ", Attribute(shrink), " and ",
        Attribute(paddings));
    OAR_ENFORCE(x.dim(0) == 0 || RowDims(x).numel() != 0, "the images are empty: ", x.dims());
    if (uses_sizes()) EnforceShape(sizes, "Y", sizes.dtype(), {x.dim(0), 2});
    LoD& lod = StartLastLevel(out, {}, x.dims().known() && (!uses_sizes() || sizes.has_data()));
    patches_across.clear();
    for (int64_t image = 0; lod.known() && image < x.dim(0); ++image) {
      patches_across.push_back(Patches(image, 1));
      lod.AddSequence(MultiplyDims(Patches(image, 0), patches_across.back()));
    }
    out.Set(x.dtype(), {TotalRows(lod), MultiplyDims(x.dim(1), kernels[0] * kernels[1])});
  }
};

// Its columns are the channels.
template <class T>
struct CopyPatch {
  struct Axis {
    int64_t size;
    int64_t kernel;
    int64_t stride;
    int64_t padding;
  };

  const T* x;
  const int64_t* offsets;
  const int64_t* patches_across;
  T* out;
  int64_t images;
  int64_t channels;
  Axis down;
  Axis across;

  OAR_HOST_DEVICE void operator()(int64_t row, int64_t begin, int64_t end) const {
    const int64_t image = SequenceOf(offsets, images, row);
    const int64_t patch = row - offsets[image];
    const int64_t top = patch / patches_across[image] * down.stride - down.padding;
    const int64_t left = patch % patches_across[image] * across.stride - across.padding;
    T* to = out + (row * channels + begin) * down.kernel * across.kernel;
    for (int64_t channel = begin; channel < end; ++channel) {
      const T* plane = x + (image * channels + channel) * down.size * across.size;
      for (int64_t i = top; i < top + down.kernel; ++i) {
        for (int64_t j = left; j < left + across.kernel; ++j) {
          const bool inside = i >= 0 && i < down.size && j >= 0 && j < across.size;
          *to++ = inside ? plane[i * across.size + j] : 0;
        }
      }
    }
  }
};

template <class T>
struct Im2SequenceKernel {
  template <class Device>
  void Compute(const Im2Sequence& op, Device& device) const {
    Scratch scratch(device);
    const CopyPatch<T> functor{op.x.data<T>(),
                               scratch.Mirror(op.out.lod()[0]),
                               scratch.Mirror(Offsets(op.patches_across)),
                               op.out.data<T>(),
                               op.x.dim(0),
                               op.x.dim(1),
                               {op.x.dim(2), op.kernels[0], op.strides[0], op.paddings[0]},
                               {op.x.dim(3), op.kernels[1], op.strides[1], op.paddings[1]}};
    ForEachRowPart(device, op.out.dim(0), op.x.dim(1), functor, op.kernels[0] * op.kernels[1]);
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<SequenceConv>("sequence_conv").Kernels<SequenceConvKernel>(kAllPlaces, kFloatTypes);
  registry.Op<RowConv>("row_conv").Kernels<RowConvKernel>(kAllPlaces, kFloatTypes);
  registry.Op<Im2Sequence>("im2sequence").Kernels<Im2SequenceKernel>(kAllPlaces, kFloat32Only);

  registry.AddPaddle3Rows({
      {"sequence_conv", "*", "X PaddingData Filter", "Out",
       "context_length>contextLength context_start>contextStart context_stride>contextStride "
       "padding_trainable>paddingTrainable"},
      {"row_conv", "*", "X Filter"},
      {"im2sequence", "*", "X Y"},
  });
}

}  // namespace oar::sequence
