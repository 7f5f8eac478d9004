// The layers of convolutional networks.
#include "tests/fuzz/random_network.h"

namespace oar::fuzzing {

void RandomNetwork::Convolution() {
  const int64_t groups = choose_.Among<int64_t>({1, 1, 1, 2, channels(), channels()});
  if (groups == 0 || channels() % groups != 0) return;
  const int64_t each = groups > 2 ? choose_.Among({1, 1, 2}) : choose_.Dim();
  const int height = choose_.Among({1, 1, 2, 3, 3, 3, 5});
  const int width = choose_.OneIn(4) ? choose_.Between(1, 5) : height;
  const Attributes attrs = {{"groups", groups},
                            {"strides", Pair(1, 2)},
                            {"paddings", Pair(0, height / 2 + 1)},
                            {"dilations", Pair(1, choose_.OneIn(4) ? 3 : 1)}};
  const bool transposed = choose_.OneIn(5);
  const Variable filter =
      Weight(transposed ? Dims{channels(), each, height, width}
                        : Dims{groups * each, channels() / groups, height, width});
  Add(transposed ? "conv2d_transpose" : "conv2d", {{"Input", top()}, {"Filter", filter}}, attrs,
      groups * each);
}

// A sum of convolutions of the same images, which keep their size.
void RandomNetwork::Branches() {
  const Variable x = top();
  for (int i = choose_.Between(2, 3), first = i; i > 0; --i) {
    const Variable sum = top();
    const int height = choose_.Among({1, 3, 5});
    const int width = choose_.Among({1, 3, 5});
    Add("conv2d", {{"Input", x}, {"Filter", Weight({channels(), channels(), height, width})}},
        {{"paddings", {height / 2, width / 2}}});
    if (choose_.OneIn(2)) BatchNorm();
    if (i < first) Binary("elementwise_add", sum, top());
  }
}

// Images joined to a pooling of themselves, and a layer that may take the two apart.
void RandomNetwork::Stem() {
  const Variable x = top();
  Add("pool2d", {{"X", x}},
      {{"pooling_type", "max"},
       {"ksize", Pair(1, 3)},
       {"padding_algorithm", choose_.Among({"SAME", "SAME", "VALID"})},
       {"ceil_mode", choose_.OneIn(2)}});
  Add("concat", {{"X", x}, {"X", top()}}, {{"axis", 1}}, 2 * channels());
  Convolution();
}

// A border, and a layer that may take it as its own padding.
void RandomNetwork::Border() {
  if (choose_.OneIn(2)) Unary("relu", top());
  Unary("pad2d", top(), {{"paddings", {choose_.Between(0, 2), 1, 0, choose_.Between(0, 1)}}});
  choose_.OneIn(2) ? Convolution() : Pool();
}

void RandomNetwork::BatchNorm() {
  Tensor variance = choose_.Elements(DataType::kFloat32, {channels()});
  for (float& value : variance.mutable_span<float>()) value += 2;
  Add("batch_norm",
      {{"X", top()},
       {"Scale", Weight({channels()})},
       {"Bias", Weight({channels()})},
       {"Mean", Weight({channels()})},
       {"Variance", program_.Weight(variance)}},
      {{"is_test", true}});
}

void RandomNetwork::Activation() {
  if (choose_.OneIn(8)) {
    return Add("prelu", {{"X", top()}, {"Alpha", Weight({channels()})}}, {{"mode", "channel"}});
  }
  Add(choose_.Among({"relu", "relu6", "hard_swish", "hard_sigmoid", "sigmoid", "swish", "tanh",
                     "leaky_relu", "gelu", "softmax", "assign", "scale"}),
      {{"X", top()}});
}

// SiLU or mish.
void RandomNetwork::WrittenActivation() {
  const Variable x = top();
  Binary("elementwise_mul", x,
         choose_.OneIn(2) ? Unary("sigmoid", x) : Unary("tanh", Unary("softplus", x)));
}

std::string_view RandomNetwork::Arithmetic() {
  return choose_.Among(
      {"elementwise_add", "elementwise_add", "elementwise_mul", "elementwise_sub"});
}

void RandomNetwork::Affine() {
  if (choose_.OneIn(4))
    return Add("scale", {{"X", top()}}, {{"scale", choose_.Real()}, {"bias", 0.5}});
  const Dims dims = choose_.Among<Dims>({{channels()},
                                         {channels()},
                                         {1},
                                         {},
                                         {1, channels(), 1, 1},
                                         {channels(), 1, 1},
                                         {1, 1, 1, 1, 1}});
  NameScope::Inputs inputs = {{"X", top()}, {"Y", Weight(dims)}};
  if (choose_.OneIn(4)) std::swap(inputs[0].second, inputs[1].second);
  Add(Arithmetic(), inputs, {{"axis", dims.rank() == 1 && !choose_.OneIn(4) ? 1 : -1}});
}

void RandomNetwork::Join() {
  const Layer other = choose_.Among(layers_);
  if (choose_.OneIn(2)) return Add(Arithmetic(), {{"X", top()}, {"Y", other.variable}});
  const int axis = choose_.Among({1, 1, 1, 0, 2, -1});
  Add("concat", {{"X", top()}, {"X", other.variable}}, {{"axis", axis}},
      channels() + (axis == 1 ? other.channels : 0));
}

void RandomNetwork::Pool() {
  Add("pool2d", {{"X", top()}},
      {{"pooling_type", choose_.Among({"max", "avg"})},
       {"ksize", Pair(1, 3)},
       {"strides", Pair(1, 2)},
       {"paddings", Pair(0, 1)},
       {"ceil_mode", choose_.OneIn(4)},
       {"exclusive", choose_.OneIn(2)},
       {"adaptive", choose_.OneIn(4)}});
}

void RandomNetwork::Resize() {
  const char* method = choose_.Among({"nearest", "bilinear"});
  Attributes attrs = {{"interp_method", method},
                      {"align_corners", choose_.OneIn(2)},
                      {"align_mode", choose_.Between(0, 1)}};
  if (choose_.OneIn(2)) {
    attrs["scale"] = Pair(1, 2);
  } else {
    attrs.insert({{"out_h", Side()}, {"out_w", Side()}});
  }
  Add(StrCat(method, "_interp_v2"), {{"X", top()}}, attrs);
}

// Squeeze and excitation.
void RandomNetwork::Excite() {
  const Variable image = top();
  Add("pool2d", {{"X", image}},
      {{"pooling_type", "avg"}, {"ksize", {1, 1}}, {"global_pooling", true}});
  Add("conv2d", {{"Input", top()}, {"Filter", Weight({channels(), channels(), 1, 1})}});
  Activation();
  Add("elementwise_mul", {{"X", image}, {"Y", top()}});
}

void RandomNetwork::Rearrange() {
  if (choose_.OneIn(2)) return Add("shuffle_channel", {{"X", top()}}, {{"group", 2}});
  if (choose_.OneIn(2)) return Add("transpose2", {{"X", top()}}, {{"axis", {0, 1, 3, 2}}});
  if (choose_.OneIn(2)) {
    return Add("slice", {{"Input", top()}},
               {{"axes", {2, 3}}, {"starts", Pair(0, 2)}, {"ends", Pair(-1, 9)}});
  }
  const int kept = choose_.Between(0, 8);
  Add("slice", {{"Input", top()}}, {{"axes", {1}}, {"starts", {0}}, {"ends", {kept}}},
      std::min<int64_t>(kept, channels()));
}

// A fully connected layer over the channels.
void RandomNetwork::Dense() {
  const int64_t width = choose_.Dim();
  const bool transposed = choose_.OneIn(4);
  Add("transpose2", {{"X", top()}}, {{"axis", {0, 2, 3, 1}}});
  const NameScope::Inputs inputs = {
      {"X", top()}, {"Y", Weight(transposed ? Dims{width, channels()} : Dims{channels(), width})}};
  if (transposed || choose_.OneIn(2)) {
    Add("matmul_v2", inputs, {{"trans_y", transposed}}, width);
  } else {
    Add("mul", inputs, {{"x_num_col_dims", 3}}, width);
  }
  if (choose_.OneIn(2)) Add(Arithmetic(), {{"X", top()}, {"Y", Weight({width})}});
  if (choose_.OneIn(2)) Activation();
  Add("transpose2", {{"X", top()}}, {{"axis", {0, 3, 1, 2}}});
}

}  // namespace oar::fuzzing
