// Where the diagonals of a tensor lie.
#pragma once

#include <algorithm>

#include "operators/kernels/common/strided_copy.h"

namespace oar {

// Two axes are seen as the rows and columns of matrices. A positive offset is above the middle.
struct Diagonal {
  int offset = 0;
  int row_axis = 0;
  int column_axis = 1;

  // The other axes, and then one along the diagonal. Throws if these axes do not suit `dims`.
  Dims DimsIn(const Dims& dims) const {
    OAR_ENFORCE(dims.Axis(row_axis) != dims.Axis(column_axis), "a diagonal needs two axes, but ",
                row_axis, " and ", column_axis, " are the same one of ", dims);
    const int64_t rows = dims[row_axis];
    const int64_t columns = dims[column_axis];
    const int64_t length = std::min(rows - first_row(), columns - first_column());
    return Joined(
        dims, rows == kUnknown || columns == kUnknown ? kUnknown : std::max<int64_t>(length, 0));
  }

  StridedView ViewIn(const Dims& dims) const {
    StridedView view(dims);
    const int64_t down = view.strides[row_axis];
    const int64_t across = view.strides[column_axis];
    view.dims = DimsIn(dims);
    view.strides = Joined(view.strides, down + across);
    if (view.dims[-1] > 0) view.offset = first_row() * down + first_column() * across;
    return view;
  }

  int64_t first_row() const { return std::max<int64_t>(-int64_t{offset}, 0); }
  int64_t first_column() const { return std::max(offset, 0); }

 private:
  // `per_axis` without the two axes, and with `last` after it.
  Dims Joined(Dims per_axis, int64_t last) const {
    const int row = per_axis.Axis(row_axis);
    const int column = per_axis.Axis(column_axis);
    per_axis.Erase(std::max(row, column));
    per_axis.Erase(std::min(row, column));
    per_axis.push_back(last);
    return per_axis;
  }
};

}  // namespace oar
