// The layers of transformers and of their decoders, spelled as the toolkits export them.
#include "tests/fuzz/random_network.h"

namespace oar::fuzzing {

Variable RandomNetwork::Scale(const Variable& x, double factor, double shift) {
  return Unary("scale", x, {{"scale", factor}, {"bias", shift}});
}

Variable RandomNetwork::Linear(const Variable& x, int64_t inputs, int64_t outputs) {
  const Variable product = Binary("matmul_v2", x, Weight({inputs, outputs}));
  return choose_.OneIn(4) ? product : Binary("elementwise_add", product, Weight({outputs}));
}

Variable RandomNetwork::Tokens(const Variable& images) {
  Unary("flatten_contiguous_range", images, {{"start_axis", 2}, {"stop_axis", 3}});
  return Unary("transpose2", top(), {{"axis", {0, 2, 1}}});
}

void RandomNetwork::ImagesLike(const Variable& like, const Variable& tokens, int64_t channels) {
  NameScope::Inputs inputs{{"X", Unary("transpose2", tokens, {{"axis", {0, 2, 1}}})}};
  for (const int64_t size : {int64_t{0}, channels}) {
    inputs.emplace_back("ShapeTensor", program_.Weight(Tensor::From({1}, {size})));
  }
  for (const Variable& shape : program_.Op("shape", {{"Input", like}}, {})) {
    for (const int axis : {2, 3}) {
      const Attributes one{{"axes", {0}}, {"starts", {axis}}, {"ends", {axis + 1}}};
      for (const Variable& size : program_.Op("slice", {{"Input", shape}}, one)) {
        inputs.emplace_back("ShapeTensor", size);
      }
    }
  }
  Add("reshape2", inputs, {}, channels);
}

void RandomNetwork::Project(const Variable& images, int64_t channels) {
  const int64_t outputs = choose_.Between(1, 9);
  Add("conv2d", {{"Input", images}, {"Filter", Weight({outputs, channels, 1, 1})}}, {}, outputs);
  if (choose_.OneIn(2)) BatchNorm();
}

// The channels are the heads, and the rows are the tokens.
void RandomNetwork::Attention() {
  const Variable q = choose_.OneIn(2) ? top() : Scale(top(), 0.25);
  const Variable kv = choose_.OneIn(4) ? choose_.Among(layers_).variable : Unary("tanh", q);
  const bool transposes = choose_.OneIn(2);
  const Variable k = transposes ? Unary("transpose2", kv, {{"axis", {0, 1, 3, 2}}}) : kv;
  Binary("matmul_v2", q, k, {{"trans_y", !transposes}});
  if (choose_.OneIn(2)) Scale(top(), 0.125);
  for (int biases = choose_.Between(0, 2); biases > 0; --biases) {
    const Variable scores = top();
    Binary("elementwise_add", scores,
           choose_.OneIn(2) ? Weight({channels(), 1, 1})
                            : Binary("matmul_v2", kv, kv, {{"trans_y", true}}));
  }
  Binary("matmul_v2", Unary("softmax", top(), {{"axis", -1}}), kv);
}

void RandomNetwork::SelfAttention() {
  const Layer images = layers_.back();
  const int64_t heads = choose_.Between(1, 3);
  const int64_t depth = choose_.Between(1, 9);
  const Variable tokens = Tokens(images.variable);
  const Attributes swap{{"axis", {0, 2, 1, 3}}};
  std::vector<Variable> parts;
  if (choose_.OneIn(2)) {
    Linear(tokens, images.channels, 3 * heads * depth);
    Unary("reshape2", top(), {{"shape", std::vector<int64_t>{0, 0, 3, heads, depth}}});
    Unary("transpose2", top(), {{"axis", {2, 0, 3, 1, 4}}});
    parts = program_.Op("unbind", {{"X", top()}}, {{"axis", 0}}, {"Out", "Out", "Out"});
  }
  while (parts.size() < 3) {
    Linear(tokens, images.channels, heads * depth);
    Unary("reshape2", top(), {{"shape", std::vector<int64_t>{0, 0, heads, depth}}});
    parts.push_back(Unary("transpose2", top(), swap));
  }
  Scale(Binary("matmul_v2", parts[0], parts[1], {{"trans_y", true}}), 0.0625);
  Binary("matmul_v2", Unary("softmax", top(), {{"axis", -1}}), parts[2]);
  Unary("transpose2", top(), swap);
  Unary("reshape2", top(), {{"shape", std::vector<int64_t>{0, 0, heads * depth}}});
  ImagesLike(images.variable, top(), heads * depth);
}

void RandomNetwork::DeformableAttention() {
  const Layer images = layers_.back();
  const int64_t batch = choose_.Between(1, 2);
  const int64_t queries = Side();
  const int64_t points = choose_.Between(1, 4);
  const Attributes attrs{{"align_corners", choose_.OneIn(2)}};
  NameScope::Inputs levels;
  for (int i = choose_.Between(1, 3); i > 0; --i) {
    const Variable grid = Weight({batch, queries, points, 2});
    levels.emplace_back(
        "X", AddToPattern("grid_sampler", {{"X", images.variable}, {"Grid", grid}}, attrs));
  }
  if (choose_.OneIn(2)) {
    AddToPattern("concat", levels, {{"axis", -1}});
  } else {
    AddToPattern("stack", levels, {{"axis", -2}});
    Unary("flatten_contiguous_range", top(), {{"start_axis", 3}, {"stop_axis", 4}});
  }
  Binary("elementwise_mul", top(), Weight({batch, 1, queries, points * std::ssize(levels)}));
  Unary("reduce_sum", top(), {{"dim", {-1}}});
  Unary("unsqueeze2", top(), {{"axes", {2}}});
}

void RandomNetwork::WrittenGelu() {
  const Variable x = top();
  if (choose_.OneIn(2)) {
    Unary("erf", Scale(x, 0.70710678));
  } else {
    Binary("elementwise_add", x, Scale(Unary("pow", x, {{"factor", 3.0}}), 0.044715));
    Unary("tanh", Scale(top(), 0.79788456));
  }
  Scale(Binary("elementwise_mul", x, Scale(top(), 1, 1)), 0.5);
}

// A small epsilon would let a norm magnify rounding errors, so these two layers never change it.
void RandomNetwork::WrittenLayerNorm() {
  const Variable x = top();
  const Attributes mean{{"dim", {choose_.Among({1, 1, -1, 2})}}, {"keep_dim", true}};
  const Variable centred = Binary("elementwise_sub", x, Unary("reduce_mean", x, mean));
  Unary("reduce_mean", Unary("square", centred), mean);
  AddExactly("scale", {{"X", top()}}, {{"bias", 0.25}});
  Binary("elementwise_div", centred, Unary("sqrt", top()));
  for (const char* type : {"elementwise_mul", "elementwise_add"}) {
    if (choose_.OneIn(2)) Binary(type, top(), Weight({channels(), 1, 1}));
  }
}

void RandomNetwork::FeedForward() {
  const Layer images = layers_.back();
  const int64_t hidden = choose_.Dim();
  const Variable tokens = Tokens(images.variable);
  Linear(tokens, images.channels, hidden);
  if (choose_.OneIn(2)) Unary("gelu", top());
  const Variable result = Linear(top(), hidden, images.channels);
  const Variable shortcut = choose_.OneIn(8) ? Tokens(choose_.Among(layers_).variable) : tokens;
  choose_.OneIn(2) ? Binary("elementwise_add", shortcut, result)
                   : Binary("elementwise_add", result, shortcut);
  if (choose_.OneIn(2)) {
    AddExactly("layer_norm", {{"X", top()}, {"Scale", Weight({images.channels})}},
               {{"begin_norm_axis", 2}, {"epsilon", 0.25}});
  }
  ImagesLike(images.variable, top(), images.channels);
}

// Levels are widened, enlarged, joined and projected, as in a segmenter's head.
void RandomNetwork::Decoder() {
  constexpr int64_t kWide = 32;
  const Layer images = layers_.back();
  const bool resizes = !choose_.OneIn(4);
  NameScope::Inputs levels;
  for (int i = choose_.Between(1, 2); i > 0; --i) {
    ImagesLike(images.variable, Linear(Tokens(images.variable), images.channels, kWide), kWide);
    const char* method = choose_.Among({"nearest", "bilinear"});
    if (resizes) {
      Unary(StrCat(method, "_interp_v2"), top(), {{"interp_method", method}, {"scale", {2, 2}}});
    }
    levels.emplace_back("X", top());
  }
  if (levels.size() > 1) Add("concat", levels, {{"axis", 1}});
  Project(top(), kWide * std::ssize(levels));
  if (choose_.OneIn(2)) Resize();
  if (choose_.OneIn(2)) Unary("softmax", top(), {{"axis", 1}});
}

// A detector's head and anchors, and then one of its tokens.
void RandomNetwork::KeepTokens() {
  const int64_t inputs = channels();
  Unary("pool2d", top(), {{"pooling_type", "avg"}, {"adaptive", true}, {"ksize", {2, 3}}});
  Linear(Tokens(top()), inputs, 4);
  if (choose_.OneIn(2)) Linear(Unary("relu", top()), 4, 4);
  if (choose_.OneIn(2)) Binary("elementwise_add", top(), Weight({1, 6, 4}));
  const Tensor pair = Tensor::From({1, 1, 2}, {choose_.Between(0, 1), choose_.Between(-7, 6)});
  Add("gather_nd", {{"X", top()}, {"Index", program_.Weight(pair)}});
  Add("unsqueeze2", {{"X", top()}}, {{"axes", {2}}}, 1);
}

// A convolution of signals, as images of one row.
void RandomNetwork::Signal() {
  const Variable signal =
      Unary("flatten_contiguous_range", top(), {{"start_axis", 2}, {"stop_axis", 3}});
  Unary("unsqueeze2", signal, {{"axes", {2}}});
  Add("conv2d", {{"Input", top()}, {"Filter", Weight({channels(), channels(), 1, 3})}},
      {{"paddings", {0, 1}}});
  Unary("squeeze2", top(), {{"axes", {2}}});
  if (choose_.OneIn(2)) BatchNorm();
  if (choose_.OneIn(2)) Binary("elementwise_add", top(), signal);
  if (choose_.OneIn(2)) Activation();
  Unary("unsqueeze2", top(), {{"axes", {2}}});
}

}  // namespace oar::fuzzing
