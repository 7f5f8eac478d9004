// The passes that bring a graph to the fused CPU ops, in the order they run. None adds or removes a
// result, and each takes time in proportion to the graph's size.
#pragma once

#include "framework/graph/graph.h"

namespace oar::optimizer {

// Drops ops that only copy, and respells a few products so that later passes can fuse them.
void Simplify(Graph& graph);
// Matrix products with constant weights become packed ones, with their bias and activation.
void FuseMatMul(Graph& graph);
// Convolutions become packed, fused and channels-last, and so do the ops between them.
void UseChannelsLast(Graph& graph);

}  // namespace oar::optimizer
