// The steps of the pass over quantised programs, in their order. Each leaves dead code behind.
#pragma once

#include "operators/optimizer/queries.h"
#include "operators/quantization/family.h"

namespace oar::optimizer {

// An op that takes a weight to its levels and back becomes two, so that the levels can be folded.
void SplitWeightRounding(Graph& graph);

// An op that only observes becomes a plain copy.
void ReplaceObservers(Graph& graph);

// Quantising and then dequantising with one scale becomes one pointwise op, which needs one pass
// over the elements and works in any layout.
void MergeRoundTrips(Graph& graph);

// Dequantising a layer's sums becomes a multiplication, which the layer can absorb.
void MultiplyLayerSums(Graph& graph);

// A product or a convolution of levels becomes an integer one, with its epilogue.
void UseInt8Layers(Graph& graph);

// The value of one level, for each of the op's scales. Empty unless those are float32 constants.
std::vector<float> StepsOf(const Dequantize& op);

}  // namespace oar::optimizer
