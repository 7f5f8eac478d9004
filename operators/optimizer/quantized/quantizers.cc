#include "operators/optimizer/quantized/quantizers.h"

namespace oar::optimizer {

bool HasInt8Levels(const Node& node) {
  const auto* op = TraitOf<Quantize>(&node);
  if (op == nullptr || op->axis != kPerTensor || op->only_observer || op->qmax > INT8_MAX ||
      op->qmax < 1 || !op->scale || !op->scale.is_constant()) {
    return false;
  }
  // Products of several steps must stay in the range of float32.
  const float scale = op->scale.data<float>()[0];
  return scale > 1e-12F && scale < 1e12F;
}

bool RoundsToInt8(const Node& node) {
  return HasInt8Levels(node) && node.As<Quantize>()->dequantizes;
}

Quantizer QuantizerOf(const Node& node) {
  const Quantize& op = *node.As<Quantize>();
  return op.QuantizerFor(op.scale.data<float>()[0]);
}

float StepOf(const Node& node) {
  return node.As<Quantize>()->dequantizes ? QuantizerOf(node).ValueOf(1) : 1;
}

void SetQuantizerAttrs(const std::string& prefix, const Quantizer& quantizer, Attributes& attrs) {
  attrs[prefix + "_scale"] = quantizer.scale;
  attrs[prefix + "_qmax"] = quantizer.qmax;
  attrs[prefix + "_ties"] =
      quantizer.rounding == Quantizer::Rounding::kTiesToEven ? "even" : "away";
}

void AddQuantizerAttrs(OpProtoMaker& maker, const std::string& prefix, Quantizer& quantizer) {
  maker.AddAttr(quantizer.scale, prefix + "_scale", "The value of the largest level.");
  maker.AddAttr(quantizer.qmax, prefix + "_qmax", "That level.");
  maker.AddEnum(quantizer.rounding, prefix + "_ties", "Where ties go.", {"even", "away"});
}

}  // namespace oar::optimizer
