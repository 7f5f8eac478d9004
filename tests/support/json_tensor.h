// Tensors inside a larger JSON document.
#pragma once

#include "framework/formats/json.h"
#include "oar/tensor_files.h"

namespace oar::testing {

Tensor ReadJsonTensor(const JsonValue& value);

}  // namespace oar::testing
