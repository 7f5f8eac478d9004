// Products whose left-hand side may have runs of equal rows. The padding of a batch of text lines
// makes such runs, and so does the blank paper of a page.
#pragma once

#include "operators/kernels/cpu/packed_matrix.h"

namespace oar::cpu {

// Gives the bits that b.Multiply would, but computes a long run of equal rows only once, and copies
// the result. Each row of `product.a` must be one tap, at `stride` from the row before.
void MultiplyDistinctRows(const PanelProduct& product, const PackedMatrix& b, const Region& region);

}  // namespace oar::cpu
