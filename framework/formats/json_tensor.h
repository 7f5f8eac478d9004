// Tensors and LoDs written as JSON. oar/tensor_files.h describes the forms.
#pragma once

#include "framework/formats/json.h"
#include "oar/tensor_files.h"

namespace oar {

// ParseTensor, for a part of a larger document.
Tensor ReadJsonTensor(const JsonValue& value, const VariableInfo& declared = {});

}  // namespace oar
