#include "framework/formats/pir/rules.h"

#include "framework/core/words.h"

namespace oar::pir {
namespace {

Rule RuleFor(const Paddle3Row& row, std::string_view name) {
  Rule rule{row.type, Words(row.operands), Words(row.results), Words(row.edits)};
  if (const size_t star = rule.legacy.find('*'); star != std::string::npos) {
    rule.legacy.replace(star, 1, name.substr(name.find('.') + 1));
  }
  for (size_t i = 0; i < rule.operands.size(); ++i) {
    if (!rule.operands[i].starts_with('&')) continue;
    rule.operands[i].remove_prefix(1);
    rule.overwritten = i;
  }
  return rule;
}

}  // namespace

Rules RulesOf(std::span<const Paddle3Row> rows) {
  Rules rules;
  Rules in_place;
  for (const Paddle3Row& row : rows) {
    for (const std::string_view word : Words(row.names)) {
      const std::string name = StrCat(word.find('.') == std::string::npos ? "pd_op." : "", word);
      Rule rule = rules[name] = RuleFor(row, name);
      if (name.ends_with('_') || rule.operands.empty()) continue;
      rule.overwritten = 0;
      in_place[name + '_'] = std::move(rule);
    }
  }
  rules.merge(in_place);  // A row of its own comes first.
  return rules;
}

}  // namespace oar::pir
