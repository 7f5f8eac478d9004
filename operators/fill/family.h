// What the fill family shares.
#pragma once

#include "oar/registry.h"

namespace oar {

// Lets InferShape refuse a value before anything runs.
inline void CheckFits(const Number& value, DataType dtype) {
  Complex128 room;
  value.Store(&room, dtype);
}

// Fills `op.out` with `op.Value()`.
template <class T>
struct FillKernel {
  template <class Op>
  void Compute(const Op& op, Device& device) const {
    device.Fill(op.out.template span<T>(), op.Value().template as<T>());
  }
};

}  // namespace oar
