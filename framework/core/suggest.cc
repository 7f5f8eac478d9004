#include "framework/core/suggest.h"

#include <algorithm>
#include <numeric>

#include "oar/error.h"

namespace oar {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string Suggest(std::string_view misspelt, const std::vector<std::string>& known) {
  constexpr size_t kLongestName = 100;
  if (misspelt.size() > kLongestName) return "";
  size_t best = misspelt.size() / 4 + 2;
  std::string suggestion;
  for (const std::string& name : known) {
    if (name.size() >= misspelt.size() + best) continue;
    if (const size_t distance = EditDistance(misspelt, name); distance < best) {
      best = distance;
      suggestion = StrCat("; did you mean '", name, "'?");
    }
  }
  return suggestion;
}

std::string ListNames(const std::vector<std::string>& names) {
  constexpr size_t kShown = 8;
  std::string text = names.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) {
    text += StrCat(i > 0 ? ", '" : "'", names[i], "'");
  }
  return names.size() > kShown ? StrCat(text, " and ", names.size() - kShown, " more") : text;
}

}  // namespace oar
