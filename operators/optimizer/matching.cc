#include "operators/optimizer/matching.h"

#include <algorithm>

#include "operators/nn/dropout.h"

namespace oar::optimizer {
namespace {

using cpu::Activation;

std::optional<Activation> ScaleOf(const Node& node) {
  const auto scale = NumberOf(node, "scale");
  const auto bias = NumberOf(node, "bias");
  if (!scale || !bias) return {};
  const auto factor = scale->as<float>();
  const bool after = node.Attr("bias_after_scale").numbers[0].as<bool>();
  return Activation::Affine(factor, bias->as<float>() * (after ? 1 : factor));
}

std::optional<Activation> ClipOf(const Node& node, std::string_view low, std::string_view high) {
  const auto from = NumberOf(node, low);
  const auto to = NumberOf(node, high);
  if (!from || !to || !(from->as<float>() <= to->as<float>())) return {};
  return Activation::Clamp(from->as<float>(), to->as<float>());
}

}  // namespace

bool Is(const Node* node, std::initializer_list<std::string_view> types) {
  return node != nullptr && node->inferred &&
         std::find(types.begin(), types.end(), node->type()) != types.end();
}

Var* SoleOutput(const Node& node) {
  Var* output = nullptr;
  int count = 0;
  node.ForEachWrite([&](Var* var) { output = ++count == 1 ? var : nullptr; });
  return output;
}

Node* SoleReader(const Uses& uses, const Var* var) {
  const std::span<Node* const> readers = uses.Readers(var);
  const Node* writer = uses.Writer(var);
  if (readers.size() != 1 || readers[0] == nullptr || writer == nullptr) return nullptr;
  return readers[0]->origin.block == writer->origin.block ? readers[0] : nullptr;
}

Var* OtherOperand(const Node& node, const Var* var) {
  return node.Input(node.Input("X") == var ? "Y" : "X");
}

bool IsWeight(const Var* var) {
  return var != nullptr && var->is_constant && var->dtype == DataType::kFloat32 && var->numel > 0;
}

bool IsPackable(const Uses& uses, const Var* var) {
  constexpr size_t kMostCopies = 8;
  return IsWeight(var) && uses.Readers(var).size() <= kMostCopies;
}

std::span<Var* const> Overrides(const Node& node, std::string_view attr) {
  const int index = IndexOf(node.schema().attrs, attr);
  for (size_t slot = 0; index != kNoSlot && slot < node.inputs.size(); ++slot) {
    if (node.schema().inputs[slot].attr == index && !node.inputs[slot].empty()) {
      return node.inputs[slot];
    }
  }
  return {};
}

std::optional<std::vector<Number>> NumbersOf(const Node& node, std::string_view attr) {
  const std::span<Var* const> overrides = Overrides(node, attr);
  if (overrides.empty()) return node.Attr(attr).numbers;
  std::vector<Number> numbers;
  for (Var* var : overrides) {
    if (!var->is_constant) return {};
    for (int64_t i = 0; i < var->numel; ++i) numbers.push_back(In(var).at(i));
  }
  return numbers;
}

std::optional<Number> NumberOf(const Node& node, std::string_view attr) {
  const auto numbers = NumbersOf(node, attr);
  if (!numbers || numbers->size() != 1) return {};
  return numbers->front();
}

std::optional<Activation> ActivationOf(const Node& node) {
  const Var* x = node.inferred ? node.Input("X") : nullptr;
  if (x == nullptr || x->dtype != DataType::kFloat32) return {};
  const auto attr = [&node](std::string_view name) {
    return node.Attr(name).numbers[0].as<float>();
  };
  const std::string& type = node.type();
  if (type == "relu") return Activation::Relu();
  if (type == "relu6" && attr("threshold") >= 0) return Activation::Clamp(0, attr("threshold"));
  if (type == "brelu") return ClipOf(node, "t_min", "t_max");
  if (type == "clip") return ClipOf(node, "min", "max");
  if (type == "leaky_relu") return Activation::LeakyRelu(attr("alpha"));
  if (type == "hard_swish" && attr("scale") > 0) {
    return Activation::HardSwish(attr("threshold"), attr("scale"), attr("offset"));
  }
  if (type == "hard_sigmoid") return Activation::HardSigmoid(attr("slope"), attr("offset"));
  if (type == "sigmoid") return Activation{Activation::kSigmoid};
  if (type == "swish") return Activation::Swish(attr("beta"));
  if (type == "silu") return Activation::Swish();
  if (type == "tanh") return Activation{Activation::kTanh};
  if (type == "gelu") {
    return Activation{attr("approximate") != 0 ? Activation::kGeluTanh : Activation::kGelu};
  }
  if (type == "scale") return ScaleOf(node);
  if (type == "dropout" && node.As<Dropout>().probability.known()) {
    return Activation::Affine(node.As<Dropout>().factor(), 0);
  }
  if (const Var* alpha = node.Input("Alpha"); type == "prelu" && IsWeight(alpha)) {
    if (alpha->numel == 1 && node.Attr("mode") == Attribute("all")) {
      return Activation::LeakyRelu(alpha->constant.span<float>()[0]);
    }
  }
  return {};
}

void RewriteNodes(Graph& graph, const std::function<bool(Node&, Block&)>& rewrite) {
  std::vector<std::unique_ptr<Node>> replaced;
  ForEachBlock(graph.main, [&](Block& block) {
    for (std::unique_ptr<Node>& node : std::exchange(block.nodes, {})) {
      (rewrite(*node, block) ? replaced : block.nodes).push_back(std::move(node));
    }
  });
}

}  // namespace oar::optimizer
