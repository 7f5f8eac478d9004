#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oar {

// "; did you mean 'NAME'?" for the known name that is nearest to a misspelt one, or else "".
std::string Suggest(std::string_view misspelt, const std::vector<std::string>& known);

// As in "'a', 'b' and 3 more".
std::string ListNames(const std::vector<std::string>& names);

}  // namespace oar
