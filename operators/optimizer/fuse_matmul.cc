#include "operators/nn/matmul.h"
#include "operators/optimizer/cpu_passes.h"
#include "operators/optimizer/epilogue_builder.h"

namespace oar::optimizer {
namespace {

// The op's struct, if it multiplies by one constant matrix.
const ProductOp* ProductByWeights(const Uses& uses, const Node& node) {
  const ProductOp* op = nullptr;
  if (Is(&node, {"mul"})) op = node.As<Mul>();
  if (Is(&node, {"fc"})) op = node.As<FullyConnected>();
  if (Is(&node, {"matmul"})) op = node.As<MatMulV1>();
  if (Is(&node, {"matmul_v2"})) op = node.As<MatMulV2>();
  if (op == nullptr || op->transpose_x || op->y.rank() != 2) return nullptr;
  const Var* bias = node.Input("Bias");
  if (bias != nullptr && !IsWeight(bias)) return nullptr;
  return IsPackable(uses, node.Input(Is(&node, {"fc"}) ? "W" : "Y")) ? op : nullptr;
}

// Does the work of `node`, and of the nodes that it adds to `absorbed`.
std::unique_ptr<Node> Fuse(Graph& graph, const Uses& uses, const Node& node, const ProductOp& op,
                           NodeSet& absorbed) {
  Var* out = node.Output("Out");
  EpilogueBuilder epilogue(out, {.axis = out->dims.rank() - 1, .affine = true});
  epilogue.Multiply({&op.alpha, 1});
  Graph::NamedSlots inputs{{"X", {node.Input("X")}}, {"Y", {node.Input("Y")}}};
  Attributes attrs;
  if (Is(&node, {"fc"})) {
    const auto& fc = *node.As<FullyConnected>();
    inputs = {{"X", {node.Input("Input")}}, {"Y", {node.Input("W")}}};
    attrs["x_num_col_dims"] = fc.x_num_col_dims;
    if (fc.bias) epilogue.Add(fc.bias.span<float>());
    if (fc.activation == FullyConnected::Activation::kRelu)
      epilogue.Activate(cpu::Activation::Relu());
  } else if (Is(&node, {"mul"})) {
    attrs["x_num_col_dims"] = node.As<Mul>()->x_num_col_dims;
  } else {
    attrs["trans_y"] = op.transpose_y;
    if (Is(&node, {"matmul"})) epilogue.TakeLoDFrom(node.Input("X"));
  }
  epilogue.Extend(uses, absorbed);
  epilogue.AddOperands(graph, inputs, attrs);
  return graph.NewNode(Is(&node, {"mul", "fc"}) ? "oar.mul" : "oar.matmul", inputs,
                       {{"Out", {epilogue.end()}}}, std::move(attrs), node.origin);
}

}  // namespace

void FuseMatMul(Graph& graph) {
  const Uses uses(graph);
  NodeSet absorbed;
  RewriteNodes(graph, [&](const Node& node, Block& block) {
    const ProductOp* op = ProductByWeights(uses, node);
    if (op != nullptr) block.nodes.push_back(Fuse(graph, uses, node, *op, absorbed));
    return op != nullptr || absorbed.contains(&node);
  });
}

}  // namespace oar::optimizer
