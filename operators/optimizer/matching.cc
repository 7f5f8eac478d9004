#include "operators/optimizer/matching.h"

#include <algorithm>

#include "operators/traits.h"

namespace oar::optimizer {
namespace {

using cpu::Activation;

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
  if (const auto* pointwise = node.As<trait::Pointwise>()) return pointwise->activation;
  const std::string& type = node.type();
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
