// How far a tensor is from the one that it should equal.
#pragma once

#include <optional>
#include <string>

#include "oar/tensor.h"

namespace oar::cli {

struct Comparison {
  std::optional<std::string> difference;  // In words. None if they agree.
  double largest_error = 0;               // Absolute, among the finite elements.
};

// Floats agree if |got - want| <= atol + rtol * |want|, or both are NaN. All else must be equal:
// other elements, the dtype, the dims and the LoD.
Comparison Compare(const Tensor& got, const Tensor& want, double rtol, double atol);

}  // namespace oar::cli
