// How each of Paddle 3's ops is spelt as a legacy one.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oar::pir {

struct Rule {
  std::string legacy;
  // In order: an input slot, "@name" for an operand that stands for an attribute, or "-".
  std::vector<std::string_view> operands;
  // In order: an output slot, or "-". Any further results serve training alone.
  std::vector<std::string_view> results;
  // "old>new" renames an attribute, "-name" drops one that cannot change a result, and "name=1"
  // adds one. The others keep their names.
  std::vector<std::string_view> edits;
  // The operand that the first result overwrites, if the op works in place.
  std::optional<size_t> overwritten;
};

// By name, as in "pd_op.relu".
using Rules = std::map<std::string, Rule, std::less<>>;
const Rules& AllRules();

// Null if there is none.
const Rule* FindRule(std::string_view name);

}  // namespace oar::pir
