#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "fft_c2c as_complex as_real conj"},
      {kNoLoD, "fft_r2c fft_c2r stft frame overlap_add complex real imag angle"},
  };
  ExpectLoDRules("signal", rules);
}

}  // namespace
}  // namespace oar::testing
