// The linear layers that give attention its queries, keys and values, as one wider product.
#pragma once

#include <span>

#include "operators/optimizer/fusion.h"
#include "operators/optimizer/strided_part.h"

namespace oar::optimizer {

// If each part is cut from the heads of its own linear layer of the same tokens, and joining those
// pays, adds one layer for all, and makes them parts of its heads.
void JoinHeads(Rewrite& m, std::span<StridedPart> parts);

}  // namespace oar::optimizer
