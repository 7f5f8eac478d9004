// Rewrites of quantisation ops into other ops of Paddle's, which later passes know.
#include "operators/nn/conv.h"
#include "operators/nn/matmul.h"
#include "operators/optimizer/pattern.h"
#include "operators/optimizer/quantized/steps.h"

namespace oar::optimizer {
namespace {

// Appends an op that stands for `replaced`, and writes the first output of the first of them.
void Replace(Graph& graph, Block& block, const Nodes& replaced, std::string_view type,
             const Graph::NamedSlots& inputs, Attributes attrs = {},
             std::string_view slot = "Out") {
  const Node& last = *replaced[0];
  block.nodes.push_back(
      graph.NewNode(type, inputs, {{slot, last.outputs[0]}}, std::move(attrs), last.origin));
  block.nodes.back()->StandFor(replaced);
}

bool IsOneNumber(const In& scale, const In& other) {
  return scale.is_constant() && other.is_constant() && scale.dtype() == other.dtype() &&
         scale.numel() == 1 && other.numel() == 1 && scale.scalar() == other.scalar();
}

bool Undoes(const Dequantize& back, const Quantize& there) {
  return there.axis == kPerTensor && back.axis == kPerTensor && !there.dequantizes &&
         !there.only_observer && !back.only_observer && there.qmax == QmaxOf(there.bits) &&
         back.qmax == there.qmax && IsOneNumber(there.scale, back.scale);
}

}  // namespace

std::vector<float> StepsOf(const Dequantize& op) {
  const auto is_known = [](const In& scale) {
    return scale.is_constant() && scale.dtype() == DataType::kFloat32;
  };
  if (op.only_observer || !is_known(op.scale) || (op.second_scale && !is_known(op.second_scale)))
    return {};
  const double factor = (op.second_scale ? op.second_scale.data<float>()[0] : 1.0) / op.qmax;
  std::vector<float> steps;
  for (const float scale : op.scale.span<float>())
    steps.push_back(static_cast<float>(scale * factor));
  const bool finite =
      std::all_of(steps.begin(), steps.end(), [](float x) { return std::isfinite(x); });
  return finite ? steps : std::vector<float>();
}

void SplitWeightRounding(Graph& graph) {
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    const auto* op = TraitOf<Quantize>(&node);
    if (op == nullptr || !op->dequantizes || !op->x.is_constant()) return false;
    Var* levels = graph.NewVar(StrCat(op->x.name(), "@levels"));
    Var* scale = op->scale ? node.Input("InScale") : node.Output("OutScale");
    if (scale == nullptr) scale = graph.NewVar(StrCat(op->x.name(), "@scale"));
    // Each of these ops has a twin that does not dequantise, and that lacks that word.
    constexpr std::string_view kWord = "dequantize_";
    std::string twin = node.type();
    twin.erase(twin.find(kWord), kWord.size());
    Graph::NamedSlots inputs{{"X", {node.Input("X")}}};
    Graph::NamedSlots outputs{{"Out", {levels}}};
    op->scale ? inputs.push_back({"InScale", {scale}}) : outputs.push_back({"OutScale", {scale}});
    block.nodes.push_back(graph.NewNode(twin, inputs, outputs, node.attrs, node.origin));
    Replace(graph, block, {&node}, "dequantize_linear", {{"X", {levels}}, {"Scale", {scale}}},
            {{"quant_axis", op->axis}, {"bit_length", op->bits}}, "Y");
    return true;
  });
}

void ReplaceObservers(Graph& graph) {
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    const Conversion* op = TraitOf<Quantize>(&node);
    if (op == nullptr) op = TraitOf<Dequantize>(&node);
    if (op == nullptr || !op->only_observer) return false;
    Replace(graph, block, {&node}, "moving_average_abs_max_scale", {{"X", {node.Input("X")}}});
    return true;
  });
}

void MergeRoundTrips(Graph& graph) {
  const Pattern x = Any();
  const Pattern scale = Any();
  const Pattern levels = Op<Quantize>({x, scale}).Shared();
  const Pattern values = Op<Dequantize>({levels});
  const Uses uses(graph);
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    const std::optional<Match> match = Match::Find(values, node, uses);
    if (!match) return false;
    const Match& m = *match;
    const Quantize& there = *m.node(levels)->As<Quantize>();
    if (!Undoes(*node.As<Dequantize>(), there)) return false;
    Replace(graph, block, m.nodes(), "fake_quantize_dequantize_moving_average_abs_max",
            {{"X", {m[x]}}, {"InScale", {m[scale]}}},
            {{"is_test", true}, {"bit_length", there.bits}, {"round_type", there.round_type}});
    return true;
  });
}

void MultiplyLayerSums(Graph& graph) {
  const Uses uses(graph);
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    const auto* op = TraitOf<Dequantize>(&node);
    Var* sums = op != nullptr ? node.Input("X") : nullptr;
    const Node* layer = sums != nullptr && IsFloat32(sums) ? uses.Writer(sums) : nullptr;
    if (TraitOf<ProductOp>(layer) == nullptr && TraitOf<Conv2D>(layer) == nullptr) return false;
    const std::vector<float> steps = StepsOf(*op);
    // The op checks the number of channels, whereas a multiplication might broadcast them.
    if (steps.empty() || (op->axis != kPerTensor && sums->dims[op->axis] == kUnknown)) return false;
    Dims dims = Dims::Filled(sums->dims.rank(), 1);
    if (op->axis != kPerTensor) dims[op->axis] = std::ssize(steps);
    Tensor factors(DataType::kFloat32, dims);
    std::copy(steps.begin(), steps.end(), factors.mutable_span<float>().begin());
    Replace(graph, block, {&node}, "elementwise_mul",
            {{"X", {sums}}, {"Y", {graph.NewConstant(StrCat(sums->name, "@steps"), factors)}}});
    return true;
  });
}

}  // namespace oar::optimizer
