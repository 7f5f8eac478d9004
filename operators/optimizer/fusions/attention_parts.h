// What the fusions of float and of integer attention both look for.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "operators/nn/matmul.h"
#include "operators/optimizer/queries.h"

namespace oar::optimizer {

inline bool MultipliesMatrices(const Node& node) {
  return (node.As<MatMulV1>() != nullptr || node.As<MatMulV2>() != nullptr) &&
         node.Input("X")->dims.rank() >= 2 && node.Input("Y")->dims.rank() >= 2;
}

// The same, or a bmm.
inline bool MultipliesBatches(const Node& node) {
  return MultipliesMatrices(node) || Is(&node, "bmm");
}

// As MultipliesMatrices, with X as it is stored.
inline bool MultipliesRows(const Node& node) {
  return MultipliesMatrices(node) && !node.As<ProductOp>()->transpose_x;
}

inline bool IsSoftmaxOfRows(const Node& node) {
  return Is(&node, "softmax") && NamesAxis(node, "axis", -1);
}

// These two take an op of a pattern, which may be absent.
inline float FactorOf(const Node* scaling) {
  return scaling != nullptr ? ScalarAffineOf(*scaling)->scale : 1;
}

inline std::vector<int64_t> OrderOf(const Node* transpose, int rank) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (transpose != nullptr)
    std::ranges::copy(transpose->As<trait::Transpose>()->order, order.begin());
  return order;
}

}  // namespace oar::optimizer
