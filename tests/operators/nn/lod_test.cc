#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X",
       "mul matmul mv bmm affine_channel batch_norm sync_batch_norm data_norm group_norm "
       "instance_norm layer_norm lrn dropout prelu softmax log_softmax pool2d pool3d "
       "grid_sampler temporal_shift rrelu bilinear_tensor_product cross_entropy cross_entropy2 "
       "label_smooth bce_loss sigmoid_cross_entropy_with_logits huber_loss"},
      {"Logits", "softmax_with_cross_entropy"},
      {"Predicted", "log_loss"},
      {"Weight", "spectral_norm"},
      {"Theta", "affine_grid"},
      {"Input", "fc addmm"},
      // Where OutSize gives the size.
      {"X",
       "linear_interp linear_interp_v2 nearest_interp nearest_interp_v2 bilinear_interp "
       "bilinear_interp_v2 bicubic_interp bicubic_interp_v2 trilinear_interp trilinear_interp_v2 "
       "interp_antialias",
       kAtTimes},
      // oar keeps these, though Paddle 2.6 loses them. Fluid kept it for several of them.
      {"Input", "conv3d"},
      {kNoLoD,
       "matmul_v2 dot einsum unfold conv2d depthwise_conv2d conv2d_transpose "
       "depthwise_conv2d_transpose max_pool2d_with_index maxout conv3d_transpose fold "
       "max_pool3d_with_index lp_pool2d fractional_max_pool2d fractional_max_pool3d unpool "
       "unpool3d kldiv_loss nll_loss flash_attn memory_efficient_attention"},
  };
  const Tensor square = RandomTensor({2, 2});
  const Tensor image = RandomTensor({2, 1, 2, 2});
  const Tensor pair = RandomTensor({2});
  const NamedTensor x{"X", square};
  const std::vector<LoDExample> examples{
      {"addmm", {{"Input", square}, x, {"Y", square}}},
      {"matmul", {x, {"Y", square}}},
      {"flash_attn", {{"q", image}, {"k", image}, {"v", image}}, {}, "out"},
      {"memory_efficient_attention",
       {{"query", image}, {"key", image}, {"value", image}},
       {},
       "output"},
      {"sync_batch_norm",
       {x, {"Scale", pair}, {"Bias", pair}, {"Mean", pair}, {"Variance", F32({2}, {1, 1})}},
       {{"is_test", true}},
       "Y"},
      {"linear_interp linear_interp_v2",
       {{"X", RandomTensor({2, 1, 2})}, {"OutSize", I32({1}, {3})}},
       {{"interp_method", "linear"}}},
      {"nearest_interp nearest_interp_v2 bilinear_interp bilinear_interp_v2 bicubic_interp "
       "bicubic_interp_v2 interp_antialias",
       {{"X", image}, {"OutSize", I32({2}, {3, 3})}}},
      {"trilinear_interp trilinear_interp_v2",
       {{"X", RandomTensor({2, 1, 1, 2, 2})}, {"OutSize", I32({3}, {2, 3, 3})}}},
  };
  ExpectLoDRules("nn", rules, examples);
}

}  // namespace
}  // namespace oar::testing
