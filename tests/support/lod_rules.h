// Pins, for every op of a family, whether its first result takes over the LoD of an input. The
// rules are those of Paddle 2.6, except that oar drops a LoD that no longer fits the rows.
#pragma once

#include "tests/support/op_tester.h"

namespace oar::testing {

inline constexpr const char* kNoLoD = "";
// The op builds a LoD, or has no tensor to take one from. Its own tests cover it.
inline constexpr const char* kOwnLoD = "*";
inline constexpr bool kAtTimes = true;

struct LoDRule {
  const char* source;  // The slot whose first variable gives the LoD, if there are as many rows.
  const char* ops;     // With spaces between them.
  // Whether that depends on the attributes or on the other inputs. It then needs an example.
  bool at_times = false;
};

// A case that keeps the rows, for ops whose fixtures may have none. Its values are not checked.
struct LoDExample {
  const char* ops;
  std::vector<NamedTensor> inputs;
  Attributes attrs = {};
  const char* result = "Out";
};

// Each op of the family must have a rule, which its fixtures or an example must show.
void ExpectLoDRules(const std::string& family, const std::vector<LoDRule>& rules,
                    const std::vector<LoDExample>& examples = {});

}  // namespace oar::testing
