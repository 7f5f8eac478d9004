#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "fill_zeros_like fill_zeros_like2 fill_any_like"},
      {kNoLoD, "fill_constant_batch_size_like"},
      {kOwnLoD,
       "fill fill_constant assign_value zero_initializer uniform_random gaussian_random "
       "truncated_gaussian_random randint"},
  };
  ExpectLoDRules("fill", rules);
}

}  // namespace
}  // namespace oar::testing
