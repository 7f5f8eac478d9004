#include "framework/core/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "oar/error.h"

namespace oar {
namespace {

// Swapping two neighbours is one edit.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above = row;
  std::vector<size_t> two_above = row;
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({replaced, above[j] + 1, row[j - 1] + 1});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string Suggest(std::string_view misspelt, const std::vector<std::string>& known) {
  constexpr size_t kLongestName = 100;
  if (misspelt.size() > kLongestName) return "";
  size_t best = std::max<size_t>(misspelt.size() / 3, 1) + 1;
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
