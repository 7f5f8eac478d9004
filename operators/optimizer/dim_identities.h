// Which dims are sure to be equal in every run, though they are unknown before one. An unknown dim
// is identified by the variable and the axis where it first appears.
#pragma once

#include <optional>

#include "framework/graph/graph.h"

namespace oar::optimizer {

struct DimIdentity {
  const Var* var;      // Null for a dim that is known.
  int64_t value;       // Its size, or else its axis in `var`.
  int64_t factor = 1;  // For a multiple of that axis.

  // Nothing if `count` is not positive, or either is huge.
  std::optional<DimIdentity> Times(int64_t count) const;
  bool operator==(const DimIdentity&) const = default;
};

// `axis` may count from the end.
DimIdentity IdentityOf(const Uses& uses, const Var* var, int axis);
// The same for a tensor of one integer that is constant, or that the program took from a shape
// and perhaps multiplied by a constant.
std::optional<DimIdentity> IdentityOfValue(const Uses& uses, const Var* var);
// The same for one entry of a reshape's list, which may be 0 or -1.
std::optional<DimIdentity> StatedDim(const Uses& uses, const Node& reshape, int axis);

}  // namespace oar::optimizer
