// Seeing through the ops that only cut a part from a tensor, reorder its axes or scale it, so that
// a kernel can read the tensor itself.
#pragma once

#include <vector>

#include "operators/optimizer/queries.h"

namespace oar::optimizer {

// `factor` times a box of `whole`, with its axes in the order of `axes`.
struct StridedPart {
  // The part that `var` is, of the earliest tensor that can be found.
  static StridedPart Of(const Uses& uses, Var* var);

  Var* whole;
  std::vector<int64_t> starts;  // These two have a number for each axis of `whole`.
  std::vector<int64_t> counts;  // -1 for the whole axis.
  std::vector<int64_t> axes;    // Of `whole`. Those that are left out have a count of 1.
  float factor = 1;
  Nodes nodes = {};  // Those between `whole` and the part.
};

}  // namespace oar::optimizer
