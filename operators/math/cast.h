// Conversion between any two dtypes.
#pragma once

#include <cstdint>

#include "oar/operands.h"

namespace oar::math {

// Converts as C++ does where that is defined. A float that does not fit an integer of 32 or 64 bits
// gives the nearest limit, and a NaN gives 0. Narrower integers keep the low bits of an int32.
// `out` may be `x`, if the two types are of one size.
void Cast(Device& device, DataType from, const void* x, DataType to, void* out, int64_t count);

// The elements of `x` as T: its own if they are that already, or else a copy in `scratch`.
template <class T>
const T* ElementsAs(Device& device, Scratch& scratch, const In& x) {
  if (x.dtype() == kDataTypeOf<T>) return x.data<T>();
  T* converted = scratch.Take<T>(x.numel());
  Cast(device, x.dtype(), x.raw(), kDataTypeOf<T>, converted, x.numel());
  return converted;
}

}  // namespace oar::math
