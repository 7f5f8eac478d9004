// A registry's Paddle3Rows, taken apart for each of Paddle 3's ops.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "oar/registry.h"

namespace oar::pir {

// The lists are those of its row, which must outlive it.
struct Rule {
  std::string legacy;
  std::vector<std::string_view> operands;
  std::vector<std::string_view> results;
  std::vector<std::string_view> edits;
  // The operand that the first result overwrites, if the op works in place.
  std::optional<size_t> overwritten;
};

// By name, as in "pd_op.relu".
using Rules = std::map<std::string, Rule, std::less<>>;

Rules RulesOf(std::span<const Paddle3Row> rows);

}  // namespace oar::pir
