#pragma once

#include "oar/operands.h"

namespace oar {

// A variable as one session holds it. Only such a value has a version, a buffer or an array.
struct RunValue : internal::Value {
  RunValue() : RunValue(Value()) {}
  explicit RunValue(const Value& described) : Value(described) { in_run = true; }
};

}  // namespace oar
