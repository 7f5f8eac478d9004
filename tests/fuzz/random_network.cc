#include "tests/fuzz/random_network.h"

namespace oar::fuzzing {

RandomNetwork::RandomNetwork(Choices& choose) : choose_(choose), program_(choose) {
  const Dims dims{choose.Between(1, 2), choose.Dim(), Side(), Side()};
  const Tensor image = choose.Elements(DataType::kFloat32, dims, choose.OneIn(8) ? 1 : 0);
  layers_.push_back({program_.Feed(image), image.dims()[1]});
}

void RandomNetwork::AddLayer() {
  using Net = RandomNetwork;
  if (layers_.size() == 1 && choose_.OneIn(12)) return WholeNumbers();
  if (choose_.OneIn(8)) return choose_.OneIn(3) ? WrittenShuffle() : Squeezed();
  const auto add =
      choose_.OneIn(4)
          ? choose_.Among({&Net::Attention, &Net::SelfAttention, &Net::DeformableAttention,
                           &Net::WrittenGelu, &Net::WrittenLayerNorm, &Net::FeedForward,
                           &Net::Decoder, &Net::Signal, &Net::KeepTokens, &Net::WrittenActivation})
          : choose_.Among({&Net::Convolution, &Net::Convolution, &Net::Convolution, &Net::BatchNorm,
                           &Net::Activation, &Net::Activation, &Net::Affine, &Net::Affine,
                           &Net::Join, &Net::Pool, &Net::Resize, &Net::Excite, &Net::Rearrange,
                           &Net::Dense, &Net::Branches, &Net::Border, &Net::Stem});
  (this->*add)();
}

Attribute RandomNetwork::Pair(int lowest, int highest) {
  const int first = choose_.Between(lowest, highest);
  return {first, choose_.OneIn(4) ? choose_.Between(lowest, highest) : first};
}

Variable RandomNetwork::Weight(const Dims& dims) {
  const Tensor weight = choose_.Elements(DataType::kFloat32, dims);
  if (choose_.OneIn(32)) return program_.Weight(choose_.Mutated(weight));
  return choose_.OneIn(32) ? program_.Feed(weight) : program_.Weight(weight);
}

void RandomNetwork::Add(std::string_view type, const NameScope::Inputs& inputs, Attributes attrs,
                        int64_t channels) {
  const OpInfo* info = ContentsOf(Registry::BuiltIn()).Find(type);
  if (info != nullptr && !info->schema().attrs.empty() && choose_.OneIn(8)) {
    const AttrSchema& attr = choose_.Among(info->schema().attrs);
    // A cast to integers would turn a difference of rounding into one of 1.
    attrs[attr.name] = attr.kind == AttrKind::kDataType ? Attribute(DataType::kFloat64)
                                                        : choose_.Value(attr, attrs[attr.name]);
  }
  AddExactly(type, inputs, attrs, channels);
}

void RandomNetwork::AddExactly(std::string_view type, const NameScope::Inputs& inputs,
                               const Attributes& attrs, int64_t channels) {
  const std::vector<Variable> outputs = program_.Op(type, inputs, attrs);
  if (outputs.empty()) return;
  layers_.push_back({outputs[0], channels < 0 ? this->channels() : channels});
}

Variable RandomNetwork::AddToPattern(std::string_view type, const NameScope::Inputs& inputs,
                                     const Attributes& attrs) {
  choose_.OneIn(4) ? Add(type, inputs, attrs) : AddExactly(type, inputs, attrs);
  return top();
}

Variable RandomNetwork::Unary(std::string_view type, const Variable& x, const Attributes& attrs) {
  return AddToPattern(type, {{"X", x}}, attrs);
}

Variable RandomNetwork::Binary(std::string_view type, const Variable& x, const Variable& y,
                               const Attributes& attrs) {
  return AddToPattern(type, {{"X", x}, {"Y", y}}, attrs);
}

}  // namespace oar::fuzzing
