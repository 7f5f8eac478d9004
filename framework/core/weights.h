#pragma once

#include <map>
#include <string>

#include "oar/tensor.h"

namespace oar {

// By name, in bytewise order, which is that of a combined file.
using Weights = std::map<std::string, Tensor, std::less<>>;

}  // namespace oar
