// What the tensor family shares.
#pragma once

#include <bitset>
#include <span>

#include "oar/registry.h"
#include "operators/kernels/common/share_lod.h"
#include "operators/kernels/common/strided_copy.h"

namespace oar {

enum class ChannelOrder { kFirst, kLast };

using AxisSet = std::bitset<Dims::kMaxRank>;

// As in Paddle, a tensor of rank 0 accepts the axes 0 and -1, which select nothing.
inline AxisSet AxesOf(const Dims& dims, std::span<const int64_t> axes) {
  AxisSet set;
  for (const int64_t axis : axes) {
    if (dims.rank() > 0 || (axis != 0 && axis != -1)) set[dims.Axis(axis)] = true;
  }
  return set;
}

inline Dims Without(const Dims& dims, const AxisSet& axes) {
  Dims rest;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (!axes[axis]) rest.push_back(dims[axis]);
  }
  return rest;
}

// The index, for InferShape, of an axis that is about to be inserted into `dims`.
inline int NewAxis(const Dims& dims, int64_t axis) {
  OAR_ENFORCE(axis >= -dims.rank() - 1 && axis <= dims.rank(), "a new axis ", axis,
              " is outside the shape ", dims);
  return static_cast<int>(axis < 0 ? axis + dims.rank() + 1 : axis);
}

inline int64_t ValueOrUnknown(const IntList& list, int64_t index) {
  return list.known(index) ? list[index] : kUnknown;
}

inline void CheckSameType(const In& first, const In& second) {
  OAR_ENFORCE(first.dtype() == second.dtype(), "'", first.name(), "' is ", first.dtype(), " but '",
              second.name(), "' is ", second.dtype());
}

// For an op whose `out` is a view of its `x`.
struct ViewKernel {
  template <class Op>
  void Compute(const Op& op, Device& device) const {
    device.Copy(op.out.raw(), op.x.raw(), op.out.bytes());
  }
};

// For an op that is one strided copy, `op.Plan()`, from its `x` to its `out`.
struct RearrangeKernel {
  StridedCopy copy;

  template <class Op>
  void Prepare(const Op& op, Device& /*device*/) {
    copy = op.Plan();
  }
  template <class Op>
  void Compute(const Op& op, Device& device) const {
    copy.Run(device, op.out.raw(), op.x.raw());
  }
};

}  // namespace oar
