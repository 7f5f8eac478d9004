#pragma once

#include <string>

#include "oar/data_type.h"
#include "oar/dims.h"

namespace oar {

// An input as the program declares it, or a result as far as it is known before a run.
struct VariableInfo {
  std::string name;
  DataType dtype = DataType::kUndefined;
  Dims dims;
  int lod_level = 0;
  bool dims_bind = false;  // Whether a feed must have the dims that are not kUnknown.
  bool needed = true;  // False for an input that no result depends on; a feed for it is ignored.
};

}  // namespace oar
