// Two steps of constant folding that see through shapes which are known only in part. `uses` may
// date from before the folding began.
#pragma once

#include "framework/graph/graph.h"

namespace oar {

// Where a list of integers comes from a tensor that was joined from parts, reads the parts.
void UnjoinListOperands(Node& node, const Uses& uses);

// If `node` picks only known dims out of a shape, makes its output a constant and says so.
bool FoldKnownDims(Node& node, Graph& graph, const Uses& uses, CpuDevice& device);

}  // namespace oar
