#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X",
       "acos acosh asin asinh atan atanh brelu ceil celu cos cosh digamma elu erf erfinv exp "
       "expm1 floor gelu hard_shrink hard_sigmoid hard_swish leaky_relu lgamma log log10 log1p "
       "log2 logit logsigmoid mish reciprocal relu relu6 round rsqrt selu sigmoid sign silu "
       "sin sinh soft_relu softplus softshrink softsign sqrt square stanh swish tan tanh "
       "tanh_shrink thresholded_relu trunc cast clip increment pow scale elementwise_add "
       "elementwise_div elementwise_floordiv elementwise_fmax elementwise_fmin "
       "elementwise_heaviside elementwise_max elementwise_min elementwise_mod elementwise_mul "
       "elementwise_pow elementwise_sub sum where equal not_equal less_than less_equal "
       "greater_than greater_equal logical_and logical_or logical_xor logical_not bitwise_and "
       "bitwise_or bitwise_xor bitwise_not argsort top_k top_k_v2 kthvalue cumprod cos_sim"},
      {"X",
       "trunc_divide copysign bitwise_left_shift bitwise_right_shift lerp cross mode matrix_power "
       "cholesky partial_sum partial_concat renorm"},
      {"X1", "atan2"},
      {"x", "nextafter i0 i0e i1 i1e cummax cummin"},
      {"Input", "inverse"},
      // Along any axis but the first.
      {"X", "cumsum logcumsumexp", kAtTimes},
      // oar keeps these, though Paddle 2.6 loses them. Fluid kept it for several of them.
      {"X", "abs"},
      {"X",
       "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_amax reduce_amin "
       "reduce_all reduce_any",
       kAtTimes},
      {kNoLoD,
       "arg_max arg_min mean logsumexp norm p_norm frobenius_norm squared_l2_norm equal_all "
       "isfinite isinf isnan isfinite_v2 isinf_v2 isnan_v2 isclose allclose dist kron trace "
       "multi_dot determinant slogdeterminant solve triangular_solve cholesky_solve median "
       "nanmedian unique unique_with_counts unique_consecutive searchsorted bincount histogram "
       "reduce_as qr svd eigh eigvalsh matrix_rank"},
  };
  const Tensor square = RandomTensor({2, 2});
  const NamedTensor x{"X", square};
  const std::vector<LoDExample> examples{
      {"cumsum logcumsumexp mode", {x}, {{"axis", 1}}},
      {"top_k_v2 kthvalue", {x}, {{"k", 1}}},
      {"reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_amax reduce_amin",
       {x},
       {{"dim", {1}}}},
      {"reduce_all reduce_any", {{"X", Bool({2, 1}, {true, false})}}, {{"dim", {1}}}},
      {"isfinite", {x}},
      {"cos_sim equal", {x, {"Y", square}}},
  };
  ExpectLoDRules("math", rules, examples);
}

}  // namespace
}  // namespace oar::testing
