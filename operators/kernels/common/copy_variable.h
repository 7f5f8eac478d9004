// Copies a variable, whether it holds a tensor or a tensor array.
#pragma once

#include "oar/operands.h"

namespace oar {

// For InferShape.
inline void InferCopy(const Out& to, const In& from) {
  OAR_ENFORCE(to.is_array() == from.is_array(), "'", from.name(), "' and '", to.name(),
              "' must both be tensors, or both tensor arrays");
  to.SetLike(from);
  to.ShareLoD(from);
}

inline void CopyVariable(const Out& to, const In& from, Device& device) {
  if (!from.is_array()) return device.Copy(to.raw(), from.raw(), from.bytes());
  const TensorArray& array = from.array();
  if (&array == &to.array()) return;
  to.array().Clear();
  for (int64_t i = 0; i < array.size(); ++i) {
    if (array.is_set(i)) to.array().Write(i, array.at(i), device);
  }
}

}  // namespace oar
