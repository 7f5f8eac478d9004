// Products with a quarter fewer multiplications, by Winograd's identity of 1968:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms are summed once for each row and once for each column. So a pair of terms
// costs one multiply-add and two additions, which a processor with separate adders does at the same
// time. Of every four terms two are paired: with more, the adders would hold the loop up.
//
// Adding an input to a weight rounds well only if they are of like size. So the rows and columns of
// the weights, and then each row of the inputs, are scaled by powers of two until they are.
#pragma once

#include "operators/kernels/cpu/panels.h"

namespace oar::cpu {

// Whether it beats the plain loop on this processor, for weights of this size.
bool PairingPays(int64_t rows, int64_t columns);

// Scales packed weights, and returns what MultiplyPaired needs to know of that. Returns null, and
// changes nothing, for weights that are sparse or not finite, or too narrow. With
// sparse weights, an output would take rounding errors from inputs that have no part in it.
PackedFloats Balance(float* packed, int64_t rows, int64_t columns);

// The floats of product.room, for a result of `m` rows.
int64_t PairedRoom(int64_t m);

// For up to kMostBlockRows rows. Leaves out an activation that does not fit in registers. An
// infinity in a row of the inputs makes that row of the result NaN. Unless the weights are large,
// and must be fetched ahead themselves, `upcoming` is.
void MultiplyPaired(const PanelProduct& product, const PackedMatrix& b, const Region& block,
                    std::span<const float> upcoming);

}  // namespace oar::cpu
