#include "operators/quantization/family.h"

namespace oar {

ScaleIndex ScaleIndex::Along(const In& x, int axis) {
  if (axis == kPerTensor) return {};
  return {x.dim(axis), x.dims().Slice(axis + 1, x.rank()).numel()};
}

void Conversion::MakeLinear(OpProtoMaker& maker) {
  maker.AddInput(x, "X", "A tensor of any shape.");
  maker.AddInput(scale, "Scale", "The value of the level qmax: one, or one for each channel.")
      .SelectsKernel();
  maker.AddOutput(out, "Y", "Has the dims and LoD of X.").MayOverwrite(x);
  maker.AddAttr(axis, "quant_axis", "The axis of the channels, or -1 for one scale.")
      .InRange(kPerTensor, Dims::kMaxRank - 1);
  maker.AddAttr(bits, "bit_length", "The bits of a level.").InRange(1, 16);
  maker.AddAttr(stated_qmax, "qmax", "The largest level, or 0 for the largest with so many bits.")
      .InRange(0, UINT16_MAX);
  maker.AddAttr(only_observer, "only_observer", "Whether Y is just a copy of X.");
  // Paddle's kernels take the zero point to be 0, and derive the lowest level from qmax.
  maker.IgnoreInputs({"ZeroPoint", "InAccum", "InState"});
  maker.IgnoreOutputs({"OutScale", "OutAccum", "OutState"});
  maker.IgnoreAttrs({"qmin", "moving_rate"});
}

void Conversion::InferOutput(DataType dtype) const {
  out.Set(dtype, x.dims());
  out.ShareLoD(x);
  if (only_observer) return;
  OAR_ENFORCE(axis < x.rank(), "X has no axis ", axis, " to hold the channels: it is ", x.dims());
  if (!scale) return;
  const int64_t scales = axis == kPerTensor ? 1 : x.dim(axis);
  OAR_ENFORCE(scale.dtype() == dtype && DimsMatch(scale.numel(), scales), "'", scale.name(),
              "' must hold ", scales, " scales of type ", dtype, ", but is ", scale.dtype(), " ",
              scale.dims());
}

Quantizer Quantize::QuantizerFor(float with_scale) const {
  using enum Quantizer::Rounding;
  if (round_type == 1) return {with_scale, qmax, kAwayFromZero};
  // Paddle knows a float8 format by its largest number.
  return {with_scale, qmax, qmax == 448 ? kFloat8E4M3 : qmax == 57344 ? kFloat8E5M2 : kTiesToEven};
}

}  // namespace oar
