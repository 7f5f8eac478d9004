#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "fill_zeros_like fill_zeros_like2 fill_any_like"},
      {kNoLoD,
       "fill_constant_batch_size_like uniform_random_batch_size_like "
       "gaussian_random_batch_size_like"},
      {kOwnLoD,
       "fill fill_constant assign_value zero_initializer uniform_random gaussian_random "
       "truncated_gaussian_random randint empty"},
  };
  const std::vector<LoDExample> examples{{"gaussian_random_batch_size_like",
                                          {{"Input", RandomTensor({2, 2})}},
                                          {{"shape", {-1, 3}}, {"seed", 1}}}};
  ExpectLoDRules("fill", rules, examples);
}

}  // namespace
}  // namespace oar::testing
