// Convolutions with packed filters, and with the pointwise ops that follow them.
#include <memory>

#include "operators/kernels/cpu/channels.h"
#include "operators/kernels/cpu/conv.h"
#include "operators/nn/conv.h"
#include "operators/optimizer/fused_ops/family.h"
#include "operators/optimizer/fused_ops/packed_weights.h"
#include "operators/register.h"

namespace oar::fused {
namespace {

struct Conv : Fused<Conv2D> {
  In residual;
  bool planar_input = false;
  trait::ChannelsLast layouts{};

  void Make(OpProtoMaker& maker) {
    Fused::Make(maker);
    maker.AddInput(residual, "Residual", "Images to add before the activation.").Optional();
    maker.AddAttr(planar_input, "planar_input", "Whether Input is still in its NCHW order.");
    AddTrait(maker, layouts);
  }
  void InferShape() {
    Fused::InferShape();
    if (residual) BroadcastWith(out, residual.dims());
    if (layout == Layout::kChannelsLast) return;  // Its dims say so, and its order is row-major.
    layouts = {planar_input ? "Residual Output" : "Input Residual Output"};
  }
};

// A depthwise or 1x1 convolution that first applies a 1x1 one to its input.
struct ConvPair : Conv {
  In first_filter;
  Affine first_affine;
  cpu::Activation first_activation;

  void Make(OpProtoMaker& maker) {
    Conv::Make(maker);
    maker.AddInput(first_filter, "FirstFilter", "The weights of the 1x1 layer.");
    maker.AddInput(first_affine.scale, "FirstChannelScale", "That layer's ChannelScale.")
        .Optional();
    maker.AddInput(first_affine.shift, "FirstChannelShift", "That layer's ChannelShift.")
        .Optional();
    Epilogue::AddAttrs(maker, first_activation, "first_");
  }
  void InferShape() {
    const ImageShape in = ImageShape::Of(x, layout);
    OAR_ENFORCE(DimsMatch(in.channels, first_filter.dim(1)), "Input ", x.dims(),
                " does not suit Filter ", first_filter.dims());
    const Window taps = ResolveWindow(in);
    const ImageShape result{in.batch, filter.dim(0), taps.rows.OutputSize(in.height),
                            taps.columns.OutputSize(in.width), layout};
    geometry = {in, result, taps, groups};
    out.Set(x.dtype(), result.dims());
    epilogue.ShareLoD(out);
    if (residual) BroadcastWith(out, residual.dims());
    if (layout == Layout::kChannelsFirst) layouts = {"Input Residual Output"};
  }
};

struct TransposedConv : Fused<Conv2DTranspose> {
  trait::ChannelsLast layouts;

  void Make(OpProtoMaker& maker) {
    Fused::Make(maker);
    AddTrait(maker, layouts);
  }
  void InferShape() {
    Fused::InferShape();
    if (layout == Layout::kChannelsFirst) layouts = {"Input Output"};
  }
};

cpu::FilterShape ShapeOf(const ConvGeometry& conv, int64_t inputs, int64_t outputs) {
  const auto along = [](const WindowAxis& axis) {
    return cpu::FilterAxis{axis.size, axis.stride, axis.dilation};
  };
  return {inputs, outputs, along(conv.window.rows), along(conv.window.columns), conv.groups};
}

cpu::FilterShape ShapeOf(const Conv& op) {
  return ShapeOf(op.geometry, op.filter.dim(1) * op.groups, op.filter.dim(0));
}

template <class Op>
cpu::ConvArgs ArgsOf(const Op& op, const ImageShape& in, const ImageShape& out) {
  return {View(op.x.template data<float>(), in),
          View(op.out.template data<float>(), out),
          op.geometry.window.rows.before,
          op.geometry.window.columns.before,
          {op.affine.shift.template data<float>(), nullptr, op.epilogue.activation}};
}

// Calls `run(args)`, and sees to the residual.
template <class Run>
void Convolve(const Conv& op, CpuDevice& device, const Run& run) {
  cpu::ConvArgs args = ArgsOf(op, op.geometry.in, op.geometry.out);
  args.planar_input = op.planar_input;
  if (!op.residual || op.residual.dims() == op.geometry.out.dims()) {
    args.epilogue.residual = op.residual.data<float>();
    return run(args);
  }
  // The sum has turned out to broadcast.
  Scratch scratch(device);
  args.out.data = scratch.Take<float>(args.out.size());
  args.epilogue.activation = {};
  run(args);
  cpu::CombineImages(device, cpu::BinaryOp::kAdd, View<const float>(args.out.data, op.geometry.out),
                     Read(op.residual, op.layout), op.epilogue.activation,
                     Write(op.out, op.layout));
}

// Null if no other step has packed it, and it may not be packed now.
std::shared_ptr<const cpu::ConvFilter> PackFilter(Device& device, const In& weights,
                                                  const In& scales, const cpu::FilterShape& shape,
                                                  Precision precision, bool may_pack = true) {
  auto filter = PackedWeights(weights).Get<cpu::ConvFilter>(scales, shape, [&] {
    return may_pack ? std::make_shared<cpu::ConvFilter>(device, weights.data<float>(), shape,
                                                        scales.data<float>(),
                                                        cpu::FilterKernelsFor(precision))
                    : nullptr;
  });
  if (filter) weights.Release();
  return filter;
}

template <class T>
struct ConvKernel {
  // If null, the memory limit had no room for it, and the filter is read where it lies, more
  // slowly.
  std::shared_ptr<const cpu::ConvFilter> filter;
  cpu::ConvMethod method{};  // From Prepare.

  void Pack(const Conv& op, CpuDevice& device) {
    const cpu::FilterShape shape = ShapeOf(op);
    const bool fits = shape.groups > 1 || cpu::ConvFilter::Fits(device, shape);
    filter = PackFilter(device, op.filter, op.affine.scale, shape, op.precision, fits);
  }

  void Prepare(const Conv& op, CpuDevice& device) {
    if (!filter) return;
    const ConvGeometry& conv = op.geometry;
    method = filter->ChooseMethod(device, {View<const T>(nullptr, conv.in),
                                           View<T>(nullptr, conv.out),
                                           conv.window.rows.before,
                                           conv.window.columns.before,
                                           {},
                                           op.planar_input});
  }

  void Compute(const Conv& op, CpuDevice& device) const {
    Convolve(op, device, [&](const cpu::ConvArgs& args) {
      if (filter) return filter->Run(device, method, args);
      cpu::ConvUnpacked(device, op.filter.data<T>(), ShapeOf(op), op.affine.scale.data<T>(), args);
    });
  }
};

template <class T>
struct ConvPairKernel {
  std::shared_ptr<const cpu::ConvFilter> first;
  std::shared_ptr<const cpu::ConvFilter> second;

  void Pack(const ConvPair& op, CpuDevice& device) {
    first = PackFilter(device, op.first_filter, op.first_affine.scale,
                       {op.first_filter.dim(1), op.first_filter.dim(0)}, op.precision);
    second = PackFilter(device, op.filter, op.affine.scale, ShapeOf(op), op.precision);
  }

  void Compute(const ConvPair& op, CpuDevice& device) const {
    Convolve(op, device, [&](const cpu::ConvArgs& args) {
      second->RunAfter(device, *first,
                       {op.first_affine.shift.data<T>(), nullptr, op.first_activation}, args);
    });
  }
};

template <class T>
struct TransposedConvKernel {
  std::shared_ptr<const cpu::TransposedConvFilter> filter;

  void Pack(const TransposedConv& op, CpuDevice& device) {
    const cpu::FilterShape shape = ShapeOf(op.geometry, op.filter.dim(0), op.filter.dim(1));
    filter = PackedWeights(op.filter).Get<cpu::TransposedConvFilter>(op.affine.scale, shape, [&] {
      return std::make_shared<cpu::TransposedConvFilter>(device, op.filter.data<T>(), shape,
                                                         op.affine.scale.data<T>());
    });
    op.filter.Release();
  }

  void Compute(const TransposedConv& op, CpuDevice& device) const {
    filter->Run(device, ArgsOf(op, op.geometry.out, op.geometry.in));
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Conv>("oar.conv2d").Kernels<ConvKernel>(kCpu, kFloat32);
  registry.Op<ConvPair>("oar.conv2d_pair").Kernels<ConvPairKernel>(kCpu, kFloat32);
  registry.Op<TransposedConv>("oar.conv2d_transpose").Kernels<TransposedConvKernel>(kCpu, kFloat32);
}

}  // namespace oar::fused
