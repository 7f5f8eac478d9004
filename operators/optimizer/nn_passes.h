// The passes of a build that has the nn family, in the order they run. None adds or removes a
// result, and each takes time in proportion to the graph's size.
#pragma once

#include "framework/graph/graph.h"

namespace oar::optimizer {

// Makes sure of the dtype and rank of each carried variable that can be proved to keep them.
void ConfirmGuesses(Graph& graph);
// The readers of an op that only copies get the original, and so does the caller. A copy stays
// where a loop or a later run needs it.
void BypassCopies(Graph& graph);
// Applies the registry's fusions. See fusion.h.
void Fuse(Graph& graph);
// The caches of a decoder's loop are stored token by token, so that they grow in place.
void StoreCaches(Graph& graph);
// Matrix products with constant weights become packed ones, each with its epilogue.
void FuseMatMul(Graph& graph);
// Convolutions become packed, fused and channels-last, and so do the ops between them.
void UseChannelsLast(Graph& graph);
// A 1x1 convolution and the depthwise or 1x1 one after it become one step, which works in bands.
void ShareBands(Graph& graph);
// Tells the steps that pack weights that the model's precision is the fast one, if it is.
void SetPrecision(Graph& graph);
// A GPU has this in place of the CPU's passes above: each run of pointwise ops becomes one kernel.
void FusePointwise(Graph& graph);
// What is the same in each iteration of a loop is computed once, before it.
void HoistInvariants(Graph& graph);

// Throws std::logic_error if an op would take a variable's elements in another order than they
// have. It follows each of the passes.
void VerifyLayouts(Graph& graph);

}  // namespace oar::optimizer
