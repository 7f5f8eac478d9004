#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X",
       "bernoulli poisson gumbel_softmax sampling_id fused_softmax_mask "
       "fused_softmax_mask_upper_triangle"},
      {"x", "rms_norm fused_rms_norm_quant fused_bias_residual_layernorm"},
      {"Alpha", "dirichlet"},
      {kNoLoD,
       "multinomial top_p_sampling binomial gather_tree swiglu fused_bias_act "
       "fused_rotary_position_embedding"},
      // No two runs of these agree, so sampling_test.cc looks at their LoD.
      {kOwnLoD, "exponential standard_gamma randperm"},
  };
  ExpectLoDRules("generation", rules,
                 {{"fused_softmax_mask_upper_triangle", {{"X", RandomTensor({2, 1, 2, 2})}}},
                  {"rms_norm", {{"x", RandomTensor({2, 3})}}, {}, "out"}});
}

}  // namespace
}  // namespace oar::testing
