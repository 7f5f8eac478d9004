#include "operators/kernels/cpu/conv.h"

#include <algorithm>
#include <utility>

#include "operators/kernels/cpu/conv_methods.h"
#include "operators/kernels/cpu/outlier_guard.h"
#include "platform/allocator.h"

namespace oar::cpu {
namespace {

bool IsPointwise(const FilterShape& shape, const ConvArgs& args) {
  return shape.groups == 1 && shape.y.size * shape.x.size == 1 &&
         shape.y.stride * shape.x.stride == 1 && args.in.pixels() == args.out.pixels() &&
         !args.planar_input;
}

// Images of one column are stored as those of one row are, and the kernels work along rows.
bool IsColumn(const FilterShape& shape, const ConvArgs& args) {
  return shape.x.size == 1 && args.in.width == 1 && args.out.width == 1 && args.pad_left == 0;
}

FilterShape Turned(FilterShape shape) {
  shape.x = std::exchange(shape.y, {});
  return shape;
}

ConvArgs Turned(ConvArgs args) {
  std::swap(args.in.height, args.in.width);
  std::swap(args.out.height, args.out.width);
  std::swap(args.pad_top, args.pad_left);
  return args;
}

// Whether each group has one input, and too few outputs to fill a vector.
bool RunsDepthwise(const FilterShape& shape) {
  return shape.groups > 1 && shape.groups == shape.inputs && shape.outputs < 8 * shape.groups;
}

// The depthwise filter that gives the same from images with an input for each output.
FilterShape OneToOne(FilterShape shape) {
  shape.inputs = shape.groups = shape.outputs;
  return shape;
}

// Gives the input a copy of each channel for each output that reads it.
ConvArgs WithChannelsRepeated(CpuDevice& device, Scratch& scratch, ConvArgs args) {
  const ConstImages in = args.in;
  const int64_t copies = args.out.channels / in.channels;
  const int64_t step = args.planar_input ? in.pixels() : 1;
  auto* const repeated = scratch.Take<float>(in.size() * copies);
  device.ForEach(
      in.batch * in.pixels(),
      [=](int64_t pixel) {
        const float* from = in.data + (pixel - pixel % step) * in.channels + pixel % step;
        float* to = repeated + pixel * in.channels * copies;
        for (int64_t c = 0; c < in.channels; ++c) to = std::fill_n(to, copies, from[c * step]);
      },
      args.out.channels);
  args.in = {repeated, in.batch, in.height, in.width, args.out.channels};
  args.planar_input = false;
  return args;
}

// The methods with transforms are the faster, but need working memory. The run's tensors may not
// have been allocated yet, so most of what the limit leaves is kept for them.
bool CanSpare(const Device& device, int64_t floats) {
  return floats * sizeof(float) <= device.allocator()->spare() / 8;
}

// The filters of `count` outputs, from `first` on.
StoredMatrix FiltersOf(const float* weights, const FilterShape& shape, const float* scales,
                       int64_t first, int64_t count) {
  const int64_t depth = shape.depth();
  return {weights + first * depth,    depth, count, 1, depth, Advance(scales, first),
          shape.y.size * shape.x.size};
}

}  // namespace

ConvFilter::ConvFilter(const Device& device, const float* weights, const FilterShape& shape,
                       const float* scales, KernelTable table)
    : shape_(shape) {
  if (RunsDepthwise(shape)) {
    depthwise_ = PackDepthwise(device, weights, OneToOne(shape), scales);
    return;
  }
  const int64_t outputs = shape.outputs / shape.groups;
  const bool suits_transforms =
      SuitsWinograd(shape) || SuitsWinograd1D(shape) || SuitsFourier(shape);
  // Groups must all have one kernel, and the other methods read the float kernel's panels.
  if (shape.groups > 1 || suits_transforms || HasFewOutputs(shape)) table = kPlainKernel;
  for (int64_t first = 0; first < shape.outputs; first += outputs) {
    groups_.emplace_back(device, FiltersOf(weights, shape, scales, first, outputs), table);
  }
  allows_transforms_ =
      (suits_transforms || (shape.x.size == 1 && SuitsWinograd1D(Turned(shape)))) &&
      ShowsOutliers(weights, shape);
  if (allows_transforms_ && SuitsWinograd(shape)) winograd_ = {device, weights, shape, groups_[0]};
}

bool ConvFilter::Fits(const Device& device, const FilterShape& shape) {
  return PackedMatrix::Fits(device, FiltersOf(nullptr, shape, nullptr, 0, shape.outputs));
}

ConvMethod ConvFilter::ChooseMethod(const CpuDevice& device, const ConvArgs& given) const {
  if (depthwise_) return ConvMethod::kDepthwise;
  const bool turns = IsColumn(shape_, given);
  const FilterShape shape = turns ? Turned(shape_) : shape_;
  const ConvArgs args = turns ? Turned(given) : given;
  if (IsPointwise(shape, args) && (!HasFewOutputs(shape) || args.out.pixels() < kFloatTileRows))
    return ConvMethod::kProduct;
  if (!allows_transforms_ || !IsPlain(groups_[0]) || args.out.size() == 0)
    return ConvMethod::kDirect;
  const int threads = device.threads();
  if (SuitsWinograd(shape) && WinogradPays(shape, args) &&
      CanSpare(device, WinogradWorkingFloats(threads, shape.x.dilation, groups_[0], args))) {
    return ConvMethod::kWinograd;
  }
  if (SuitsWinograd1D(shape) && Winograd1DPays(shape, args) &&
      CanSpare(device, Winograd1DWorkingFloats(threads, shape))) {
    return ConvMethod::kWinograd1D;
  }
  if (SuitsFourier(shape) && FourierPays(shape, args) &&
      CanSpare(device, FourierWorkingFloats(threads, shape, args))) {
    return ConvMethod::kFourier;
  }
  return ConvMethod::kDirect;
}

void ConvFilter::Run(CpuDevice& device, ConvMethod method, const ConvArgs& given) const {
  if (given.out.size() == 0) return;
  const bool turns = IsColumn(shape_, given);
  const FilterShape shape = turns ? Turned(shape_) : shape_;
  const ConvArgs args = turns ? Turned(given) : given;
  switch (method) {
    case ConvMethod::kDirect:
      return DirectConv(device, shape, groups_, args);
    case ConvMethod::kProduct:
      return Gemm(device, args.in.batch * args.in.pixels(), args.in.data, shape.inputs, groups_[0],
                  args.out.data, shape.outputs, args.epilogue);
    case ConvMethod::kDepthwise: {
      Scratch scratch(device);
      return DepthwiseConv(
          device, OneToOne(shape), depthwise_.get(),
          shape.outputs == shape.inputs ? args : WithChannelsRepeated(device, scratch, args));
    }
    case ConvMethod::kWinograd:
      return WinogradConv(device, shape.x.dilation, groups_[0], winograd_, args);
    case ConvMethod::kWinograd1D:
      return Winograd1DConv(device, shape.x, groups_[0], args);
    case ConvMethod::kFourier:
      return FourierConv(device, shape, groups_[0], args);
  }
}

void ConvUnpacked(CpuDevice& device, const float* weights, const FilterShape& shape,
                  const float* scales, const ConvArgs& args) {
  if (args.out.size() == 0) return;
  Scratch scratch(device);
  auto* const memory = scratch.Take<float>(shape.depth() * kMaxFloatPanelWidth);
  for (int64_t first = 0; first < shape.outputs; first += kMaxFloatPanelWidth) {
    const int64_t count = std::min(kMaxFloatPanelWidth, shape.outputs - first);
    const PackedMatrix some(FloatKernel(count), FiltersOf(weights, shape, scales, first, count),
                            memory);
    ConvArgs part = args;
    part.out.data += first;
    part.epilogue.bias = Advance(args.epilogue.bias, first);
    part.epilogue.residual = Advance(args.epilogue.residual, first);
    DirectConv(device, shape, {&some, 1}, part);
  }
}

}  // namespace oar::cpu
