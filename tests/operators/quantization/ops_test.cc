#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

TEST(QuantizeLinear, EachRoundTypeHasItsTiesAndItsLowestLevel) {
  const std::vector<NamedTensor> inputs{
      {"X", F32({9}, {0.5, 1.5, 2.5, -2.5, 0.49999997F, -300, kInfinity, -kInfinity, kNaN})},
      {"Scale", F32({1}, {127})}};
  ExpectOps({
      {"quantize_linear",
       inputs,
       {{"quant_axis", -1}},
       {{"Y", F32({9}, {0, 2, 2, -2, 0, -128, 127, -128, kNaN})}}},
      {"quantize_linear",
       inputs,
       {{"quant_axis", -1}, {"round_type", 1}},
       {{"Y", F32({9}, {1, 2, 3, -3, 0, -127, 127, -127, kNaN})}}},
  });
}

// One scale takes the vector kernel, and one for each channel the functor.
TEST(QuantizeLinear, OneScaleAgreesWithTheSameForEachChannel) {
  constexpr float kScale = 0.73F;
  Tensor x(DataType::kFloat32, {2, 1001});
  int i = 0;
  for (float& value : x.mutable_span<float>()) {
    const int half_levels = i / 3 - 333;
    value = static_cast<float>(half_levels) * kScale / 254;
    value = std::nextafter(value, value + static_cast<float>(i++ % 3 - 1));
  }
  for (const int round_type : {0, 1}) {
    const Tensor expected = RunOp({"quantize_linear",
                                   {{"X", x}, {"Scale", F32({2}, {kScale, kScale})}},
                                   {{"round_type", round_type}},
                                   {{"Y", {}}}})[0];
    ExpectOp({"quantize_linear",
              {{"X", x}, {"Scale", F32({1}, {kScale})}},
              {{"round_type", round_type}, {"quant_axis", -1}},
              {{"Y", expected}}});
  }
}

TEST(DequantizeLinear, QmaxOverridesTheBitLength) {
  ExpectOp({"dequantize_linear",
            {{"X", Tensor::From<int8_t>({2, 2}, {-128, 3, 8, 127})}, {"Scale", F32({2}, {2, 8})}},
            {{"quant_axis", 1}, {"qmin", -4}, {"qmax", 4}},
            {{"Y", F32({2, 2}, {-64, 6, 4, 254})}}});
}

TEST(FakeQuantizeAbsMax, FindsTheScaleInALongTensorAndInNone) {
  Tensor x = RandomTensor({3000});
  x.mutable_span<float>().back() = -4;
  ExpectOps({
      {"fake_quantize_abs_max",
       {{"X", x}},
       {},
       {{"Out", RunOp({"quantize_linear",
                       {{"X", x}, {"Scale", F32({1}, {4})}},
                       {{"quant_axis", -1}, {"round_type", 1}},
                       {{"Y", {}}}})[0]},
        {"OutScale", F32({1}, {4})}}},
      {"fake_channel_wise_quantize_abs_max",
       {{"X", F32({0, 2}, {})}},
       {{"quant_axis", 1}},
       {{"Out", F32({0, 2}, {})}, {"OutScale", F32({2}, {0, 0})}}},
  });
}

TEST(Quantization, RefusesWhatItCannotCompute) {
  const Tensor x = RandomTensor({2, 3});
  const Tensor one = F32({1}, {1});
  ExpectOpFails({"fake_quantize_range_abs_max", {{"X", x}, {"InScale", one}}}, "is_test is false");
  ExpectOpFails({"quantize_linear", {{"X", x}, {"Scale", one}}}, "must hold 2 scales");
  ExpectOpFails({"quantize_linear", {{"X", x}, {"Scale", one}}, {{"quant_axis", 2}}}, "no axis 2");
  ExpectOpFails({"dequantize_linear", {{"X", I32({1}, {1})}, {"Scale", one}}}, "int8 or float32");
  ExpectOpFails(
      {"fake_channel_wise_dequantize_max_abs", {{"X", x}, {"Scales", one}, {"Scales", one}}},
      "each with its quant_bits");
  ExpectOpFails({"dequantize_log", {{"X", Tensor::From<int8_t>({1}, {5})}, {"Dict", one}}},
                "must hold 128");
}

}  // namespace
}  // namespace oar::testing
