#include "operators/optimizer/fusions/linear_layers.h"

#include <numeric>

#include "operators/kernels/cpu/gemm.h"
#include "operators/kernels/cpu/vector_math.h"
#include "operators/nn/conv.h"
#include "operators/nn/matmul.h"
#include "operators/nn/norm.h"
#include "operators/optimizer/epilogue_builder.h"

namespace oar::optimizer {
namespace {

bool IsLinear(const Node& node) {
  const auto* op = node.As<MatMulV2>();
  return op != nullptr && !op->transpose_x && op->x.rank() >= 2 && op->y.rank() == 2 &&
         IsWeight(node.Input("Y"));
}

Pattern WithAnyBias(const Pattern& x) {
  const auto adds = [](const Node& node) { return Is(&node, trait::Elementwise::kAdd); };
  return Op(adds, {x, Any(IsWeight)}).Optional();
}

// Folds `followers`, of which some may be null, into the map that gave `result`.
std::optional<LinearMap> Folded(LinearMap map, Var* result, int axis, const Nodes& followers) {
  EpilogueBuilder epilogue(result, {.axis = axis, .affine = true});
  for (const Node* node : followers) {
    if (node != nullptr && !epilogue.Absorb(*node)) return {};
  }
  map.shift.assign(epilogue.shift().begin(), epilogue.shift().end());
  auto weight = map.matrix.begin();
  for (const double factor : epilogue.scale()) {
    for (int64_t i = 0; i < map.inputs; ++i) *weight++ *= static_cast<float>(factor);
  }
  return map;
}

// `dims` are those of the shift.
Var* Shifted(Rewrite& m, Var* x, const LinearMap& map, const Dims& dims) {
  if (map.shift.empty()) return x;
  return m.Add("elementwise_add", {{"X", {x}}, {"Y", {m.NewWeight(map.shift, dims)}}});
}

}  // namespace

LinearMap LinearMap::Then(const LinearMap& next) const {
  LinearMap both{next.outputs, inputs, std::vector<float>(next.outputs * inputs), next.shift};
  cpu::Sgemm({.m = next.outputs,
              .n = inputs,
              .k = outputs,
              .a = {next.matrix.data(), outputs},
              .b = {matrix.data(), inputs},
              .c = both.matrix.data(),
              .ldc = inputs});
  if (shift.empty()) return both;
  both.shift.resize(next.outputs);
  for (int64_t row = 0; row < next.outputs; ++row) {
    both.shift[row] += static_cast<float>(
        std::inner_product(shift.begin(), shift.end(), &next.matrix[row * outputs], 0.0));
  }
  return both;
}

LinearMap LinearMap::Part(std::span<const int64_t> columns, bool shifts) const {
  LinearMap part{outputs, std::ssize(columns), {}, {}};
  for (int64_t row = 0; row < outputs; ++row) {
    for (const int64_t column : columns) part.matrix.push_back(matrix[row * inputs + column]);
  }
  if (shifts) part.shift = shift;
  return part;
}

Linear::Linear(const Pattern& x) : product_(Op(IsLinear, {x})), biased_(WithAnyBias(product_)) {}

std::optional<LinearMap> Linear::Fold(const Match& m, const Uses& uses) const {
  if (!IsPackable(uses, m.node(product_)->Input("Y"))) return {};
  const MatMulV2& op = *m.node(product_)->As<MatMulV2>();
  const std::span<const float> values = op.y.span<float>();
  LinearMap map{op.n, op.y.numel() / op.n, {values.begin(), values.end()}, {}};
  if (!op.transpose_y) {
    cpu::Transpose(values.data(), map.outputs, map.matrix.data(), map.inputs, map.inputs,
                   map.outputs);
  }
  return Folded(std::move(map), m[product_], op.out.rank() - 1, {m.node(biased_)});
}

Var* Linear::AddTo(Rewrite& m, Var* x, const LinearMap& map) {
  Var* matrix = m.NewWeight(map.matrix, {map.outputs, map.inputs});
  Var* product = m.Add("matmul_v2", {{"X", {x}}, {"Y", {matrix}}}, {{"trans_y", true}});
  return Shifted(m, product, map, {map.outputs});
}

bool IsFoldableConv(const Node& node) {
  const auto* conv = TraitOf<Conv2D>(&node);
  return conv != nullptr && node.As<Conv2DTranspose>() == nullptr && !conv->bias &&
         conv->layout == Layout::kChannelsFirst && IsWeight(node.Input("Filter"));
}

bool IsProjection(const Node& node) {
  if (!IsFoldableConv(node)) return false;
  const Conv2D& conv = *node.As<Conv2D>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  };
  return conv.groups == 1 && is_plain(conv.geometry.window.rows) &&
         is_plain(conv.geometry.window.columns);
}

Convolution::Convolution(const Pattern& x, bool (*test)(const Node&))
    : conv_(Op(test, {x})),
      biased_(WithAnyBias(conv_)),
      normed_(Op<BatchNorm>({biased_}).Optional()) {}

std::optional<LinearMap> Convolution::Fold(const Match& m, const Uses& uses) const {
  const Var* filter = m.node(conv_)->Input("Filter");
  if (!IsPackable(uses, filter)) return {};
  const std::span<const float> values = filter->constant.span<float>();
  return Folded(
      {filter->dims[0], filter->numel / filter->dims[0], {values.begin(), values.end()}, {}},
      m[conv_], 1, {m.node(biased_), m.node(normed_)});
}

Var* Convolution::AddLike(Rewrite& m, const Node& conv, Var* x, const LinearMap& map) {
  Dims dims = conv.Input("Filter")->dims;
  dims[1] = map.inputs / (dims[2] * dims[3]);
  Var* filter = m.NewWeight(map.matrix, dims);
  Var* sums = m.Add(conv.type(), {{"Input", {x}}, {"Filter", {filter}}}, conv.attrs);
  return Shifted(m, sums, map, {map.outputs, 1, 1});
}

Var* Projection::AddTo(Rewrite& m, Var* x, const LinearMap& map) {
  Var* filter = m.NewWeight(map.matrix, {map.outputs, map.inputs, 1, 1});
  Var* projected = m.Add("conv2d", {{"Input", {x}}, {"Filter", {filter}}});
  return Shifted(m, projected, map, {map.outputs, 1, 1});
}

}  // namespace oar::optimizer
