// Paddle runs most of these on a GPU alone, so the results are worked out by hand.
#include <gtest/gtest.h>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

constexpr double kClose = 1e-6;

TEST(GatherTree, ChecksTheParentsThatItFollows) {
  const Tensor ids = I64({2, 1, 2}, {1, 2, 3, 4});
  ExpectOp({"gather_tree",
            {{"Ids", ids}, {"Parents", I64({2, 1, 2}, {-7, 9, 1, 1})}},
            {},
            {{"Out", I64({2, 1, 2}, {2, 2, 3, 4})}}});
  ExpectOpFails({"gather_tree", {{"Ids", ids}, {"Parents", I64({2, 1, 2}, {0, 0, 2, 0})}}},
                "the parent");
  ExpectOpFails({"gather_tree", {{"Ids", ids}, {"Parents", I64({1}, {0})}}}, "must be int64");
}

TEST(GatedActivations, AddTheBiasToBothHalves) {
  const std::vector<NamedTensor> inputs{{"x", F32({2, 2}, {0, 1, -2, 2})},
                                        {"bias", F32({2}, {1, 1})}};
  // The normal distribution has 0.8413447 below 1, 0.9772499 below 2 and 0.9986501 below 3.
  ExpectOps({
      {"fused_bias_act",
       inputs,
       {},
       {{"out", F32({2, 2}, {0.8413447, 1.9544997, -0.1586553, 2.9959503})}},
       kClose},
      {"fused_bias_act",
       inputs,
       {{"act_method", "geglu"}},
       {{"out", F32({2, 1}, {1.6826895, -0.4759658})}},
       kClose},
      {"fused_bias_act",
       inputs,
       {{"act_method", "swiglu"}},
       {{"out", F32({2, 1}, {1.4621172, -0.8068243})}},
       kClose},
  });
  ExpectOpFails({"fused_bias_act", inputs, {{"quant_scale", 0.5}}}, "not implemented");
  ExpectOpFails({"swiglu", {{"x", F32({3}, {1, 2, 3})}}}, "cannot halve");
  ExpectOpFails({"swiglu", {{"x", F32({2}, {1, 2})}, {"y", F32({1}, {1})}}}, "must be float32 [2]");
}

TEST(CausalSoftmax, HidesLaterKeys) {
  constexpr const char* kType = "fused_softmax_mask_upper_triangle";
  ExpectOp({kType,
            {{"X", F32({1, 2, 2, 2}, {5, 900, 1, 1, -9, 0, 0, 1.0986123})}},
            {},
            {{"Out", F32({1, 2, 2, 2}, {1, 0, 0.5, 0.5, 1, 0, 0.25, 0.75})}},
            kClose});
  ExpectOpFails({kType, {{"X", F32({1, 1, 2, 1}, {1, 2})}}}, "as many queries as keys");
}

TEST(ResidualNorms, CoverEachForm) {
  const Tensor x = F64({2, 1, 2}, {1, 7, 2, -2});
  ExpectOps({
      {"rms_norm",
       {{"x", x}},
       {{"normalized_shape", {1, 2}}, {"epsilon", 0}},
       {{"out", F64({2, 1, 2}, {0.2, 1.4, 1, -1})}, {"inv_var", F64({2}, {0.2, 0.5})}},
       kClose},
      {"fused_bias_residual_layernorm",
       {{"x", x}, {"residual", x}, {"bias", F64({2}, {1, 0})}},
       {{"residual_alpha", 2}},
       {{"out", F64({2, 1, 2}, {4, 21, 7, -6})}}},
  });
  ExpectOpFails({"rms_norm", {{"x", x}}, {{"normalized_shape", {3}}}}, "normalized_shape is [3]");
  ExpectOpFails({"rms_norm", {{"x", x}, {"norm_weight", F64({1}, {1})}}}, "must have 2 elements");
  ExpectOpFails({"rms_norm", {{"x", F32({2, 0}, {})}}}, "no elements");
}

TEST(RotaryEmbedding, TurnsPairs) {
  constexpr const char* kType = "fused_rotary_position_embedding";
  const Tensor q = F32({1, 2, 1, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor by_time = F32({2, 1, 1, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
  // Position 0 stays, and position 1 makes a quarter turn.
  const NamedTensor sin{"sin", F32({2, 4}, {0, 0, 0, 0, 1, 1, 1, 1})};
  const NamedTensor cos{"cos", F32({2, 4}, {1, 1, 1, 1, 0, 0, 0, 0})};
  const Tensor turned = F32({1, 2, 1, 4}, {1, 2, 3, 4, -6, 5, -8, 7});
  ExpectOps({
      {kType, {{"q", q}, {"k", q}, sin, cos}, {}, {{"out_q", turned}, {"out_k", turned}}},
      {kType,
       {{"q", q}, sin, cos},
       {{"use_neox_rotary_style", false}},
       {{"out_q", F32({1, 2, 1, 4}, {1, 2, 3, 4, -7, -8, 5, 6})}}},
      {kType,
       {{"q", by_time}, sin, cos, {"position_ids", I64({1, 2}, {1, 0})}},
       {{"time_major", true}},
       {{"out_q", F32({2, 1, 1, 4}, {-2, 1, -4, 3, 5, 6, 7, 8})}}},
      // By 1 radian, and by half of one.
      {kType,
       {{"q", F32({1, 2, 1, 4}, {1, 2, 3, 4, 1, 0, 0, 1})}},
       {{"rotary_emb_base", 4}},
       {{"out_q", F32({1, 2, 1, 4}, {1, 2, 3, 4, 0.5403023, 0.841471, -0.4794255, 0.8775826})}},
       kClose},
  });
  ExpectOpFails({kType, {{"q", q}, sin, cos, {"position_ids", I64({1, 2}, {0, 2})}}},
                "the position");
  ExpectOpFails({kType, {{"q", q}, sin}}, "given together");
}

}  // namespace
}  // namespace oar::testing
