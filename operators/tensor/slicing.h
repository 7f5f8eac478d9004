// Paddle's form of Python's subscripts, which slice, strided_slice and set_value share.
#pragma once

#include <vector>

#include "oar/operands.h"
#include "operators/tensor/family.h"

namespace oar {

// Evenly spaced positions on each axis of a tensor. Before a run, a count may be kUnknown.
struct Box {
  Box() = default;
  // All of a tensor.
  explicit Box(const Dims& dims)
      : starts(Dims::Filled(dims.rank(), 0)), counts(dims), steps(Dims::Filled(dims.rank(), 1)) {}

  StridedView Within(const Dims& dims) const;

  Dims starts;
  Dims counts;
  Dims steps;
  AxisSet dropped;  // Axes that were indexed by one number, and so leave the shape.
};

struct Subscripts {
  std::vector<int64_t> axes;
  IntList starts;
  IntList ends;
  IntList steps;  // None means steps of 1.
  std::vector<int64_t> dropped_axes;
  // Going backwards, an end of -1 is the last position, and not the one before the first.
  bool end_as_in_python = false;

  void DeclareEndAsInPython(OpProtoMaker& maker);
  // Checks the subscripts, and clamps them to `dims`.
  Box Select(const Dims& dims) const;
};

}  // namespace oar
