#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "quantize_linear dequantize_linear moving_average_abs_max_scale"},
      {"X", "fake_quantize_abs_max fake_quantize_dequantize_abs_max fake_quantize_range_abs_max"},
      {"X", "fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max"},
      {"X", "fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max"},
      {"X", "fake_dequantize_max_abs fake_channel_wise_dequantize_max_abs"},
      {"X", "dequantize_abs_max dequantize_log"},
  };
  ExpectLoDRules("quantization", rules);
}

}  // namespace
}  // namespace oar::testing
