// A tensor's elements as text.
#pragma once

#include <string>

#include "oar/tensor.h"
#include "tools/oar/json.h"

namespace oar::cli {

// As in "float32 [3, 1] LoD [[0, 2, 3]]", with a long LoD shortened.
std::string Heading(const Tensor& tensor);
// One element, by its row-major index.
std::string ElementText(const Tensor& tensor, int64_t index);
// Nested lists in aligned rows, shortened as NumPy does.
std::string ElementsText(const Tensor& tensor);
// Every element, in one flat list that borrows them.
Json ElementsJson(const Tensor& tensor);

}  // namespace oar::cli
