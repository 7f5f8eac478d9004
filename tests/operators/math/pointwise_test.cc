#include <cmath>

#include "tests/operators/math/math_testing.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

// The size of the error of each result, relative to that result.
void ExpectAccurate(const char* type, double (*exact)(double), const Tensor& x) {
  const Tensor out = RunOp({type, {{"X", x}}, {}, {{"Out", {}}}})[0];
  for (int64_t i = 0; i < x.numel(); ++i) {
    const double expected = exact(x.span<float>()[i]);
    ASSERT_NEAR(out.span<float>()[i], expected, 5e-7 * std::abs(expected) + 1e-38)
        << type << " of " << x.span<float>()[i];
  }
}

TEST(Pointwise, VectorFormsAreAccurateAtEveryScale) {
  const Tensor positive = Generate<float>({4001}, [](int64_t i) { return exp2(i / 16.0 - 126); });
  const Tensor signed_values = Generate<float>(
      {4001}, [](int64_t i) { return (i % 2 == 0 ? 1 : -1) * std::exp2(i / 150.0 - 21); });
  ExpectAccurate(
      "log", [](double x) { return std::log(x); }, positive);
  ExpectAccurate(
      "rsqrt", [](double x) { return 1 / std::sqrt(x); }, positive);
  ExpectAccurate(
      "erf", [](double x) { return std::erf(x); }, signed_values);
  ExpectAccurate(
      "elu", [](double x) { return x > 0 ? x : std::expm1(x); }, signed_values);
  ExpectAccurate(
      "softplus", [](double x) { return std::log1p(std::exp(x)); }, signed_values);
  ExpectAccurate(
      "mish", [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }, signed_values);
}

TEST(Pointwise, SpecialValues) {
  const Tensor x = F32({5}, {-kInf, -1, 0, kInf, kNan});
  ExpectOps({
      Unary("relu", x, {}, F32({5}, {0, 0, 0, kInf, kNan})),
      Unary("sign", x, {}, F32({5}, {-1, -1, 0, 1, kNan})),
      Unary("floor", x, {}, x),
      Unary("round", x, {}, x),
      Unary("log", x, {}, F32({5}, {kNan, kNan, -kInf, kInf, kNan})),
      Unary("rsqrt", x, {}, F32({5}, {kNan, kNan, kInf, 0, kNan})),
      Unary("erf", x, {}, F32({5}, {-1, -0.8427008F, 0, 1, kNan}), 1e-6),
      Unary("erfinv", x, {}, F32({5}, {kNan, -kInf, 0, kNan, kNan})),
      Unary("digamma", x, {}, F32({5}, {kNan, kNan, -kInf, kInf, kNan})),
      Unary("elu", x, {}, F32({5}, {-1, -0.6321206F, 0, kInf, kNan}), 1e-6),
      Unary("softplus", x, {}, F32({5}, {0, 0.3132617F, 0.6931472F, kInf, kNan}), 1e-6),
      Unary("logsigmoid", F32({2}, {-1000, 1000}), {}, F32({2}, {-1000, 0})),
      Unary("logit", F32({3}, {-1, 0, 0.5}), {{"eps", 0}}, F32({3}, {kNan, -kInf, 0})),
  });
}

TEST(Pointwise, KeepsTheAttributesThatPaddleLaterFixed) {
  ExpectOps({
      Unary("relu6", F32({2}, {1, 3}), {{"threshold", 2}}, F32({2}, {1, 2})),
      Unary("swish", F32({1}, {1}), {{"beta", 2}}, F32({1}, {0.8807971F}), 1e-6),
      Unary("hard_swish", F32({3}, {-2, 1, 5}), {{"threshold", 4}, {"scale", 2}, {"offset", 1}},
            F32({3}, {0, 1, 10})),
      Unary("hard_swish", F32({1}, {1}), {{"scale", -2}}, F32({1}, {-2})),
  });
}

TEST(Pointwise, RoundsHalvesAsEitherPaddleDoes) {
  const Tensor x = F32({4}, {0.5, 1.5, 2.5, -2.5});
  ExpectOps({
      Unary("round", x, {}, F32({4}, {1, 2, 3, -3})),
      Unary("round", F32({2}, {0.49999997F, 8388609}), {}, F32({2}, {0, 8388609})),
      Unary("round", x, {{"ties_to_even", true}}, F32({4}, {0, 2, 2, -2})),
      Unary("round", F64({1}, {12.345}), {{"decimals", 1}}, F64({1}, {12.3})),
  });
}

TEST(Pointwise, IntegersAreExactAndWrapAround) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  ExpectOps({
      Unary("scale", I64({1}, {kOdd}), {}, I64({1}, {kOdd})),
      Unary("scale", Bool({2}, {true, false}), {}, Bool({2}, {true, false})),
      Unary("increment", I64({1}, {INT64_MAX}), {}, I64({1}, {INT64_MIN})),
      Unary("abs", I32({2}, {INT32_MIN, -3}), {}, I32({2}, {INT32_MIN, 3})),
      Unary("pow", I32({4}, {2, 1, -1, 0}), {{"factor", -3}}, I32({4}, {0, 1, -1, 0})),
      // Python's clip writes the largest float for a bound that was not given.
      Unary("clip", I32({2}, {-5, INT32_MAX}), {{"min", 0}, {"max", 3.4e38F}},
            I32({2}, {0, INT32_MAX})),
  });
}

TEST(Pointwise, TakesEmptyAndLongTensors) {
  const Tensor empty(DataType::kFloat32, {0, 3});
  ExpectOp(Unary("tanh", empty, {}, empty));
  const Tensor x = Generate<float>({40001}, [](int64_t i) { return i - 20000; });
  ExpectOps({
      Unary("relu", x, {}, Generate<float>({40001}, [](int64_t i) { return fmax(i - 20000, 0); })),
      Unary("abs", x, {}, Generate<float>({40001}, [](int64_t i) { return std::abs(i - 20000); })),
      Unary("trunc", x, {}, x),
  });
}

TEST(Pointwise, FollowsAFactorThatEachRunComputes) {
  TestProgram program;
  program.Feed("x", F32({2}, {1, 2}));
  program.Op("reduce_sum", {{"X", "x"}}, {{"Out", "total"}});
  program.Op("scale", {{"X", "x"}, {"ScaleTensor", "total"}}, {{"Out", "y"}});
  for (const ModelOptions& mode : EachMode({"y"})) {
    SCOPED_TRACE(Describe(mode));
    Session session(program.Load(mode));
    for (const float first : {1.F, 2.F, 3.F, 4.F}) {
      program.feeds[0].tensor = F32({2}, {first, 2});
      ExpectTensor(session.Run(program.feeds)[0], F32({2}, {first * (first + 2), 2 * (first + 2)}));
    }
  }
}

TEST(Pointwise, RefusesBadArguments) {
  const Tensor x = F32({2}, {1, 2});
  ExpectOpFails({"clip", {{"X", x}}, {{"min", 4}, {"max", 3}}}, "min is 4, but must not be above");
  ExpectOpFails({"increment", {{"X", x}}}, "one element, but its shape is [2]");
  ExpectOpFails({"celu", {{"X", x}}, {{"alpha", 0}}}, "alpha must not be 0");
  ExpectOpFails({"relu", {{"X", Bool({1}, {true})}}}, "bool");
}

OpCase Cast(const Tensor& x, const Tensor& out) {
  return Unary("cast", x, {{"out_dtype", out.dtype()}}, out);
}

TEST(Cast, ConvertsBetweenEveryPairOfTypes) {
  std::vector<Tensor> tensors;
#define OAR_ADD(Type, tag, name) tensors.emplace_back(DataType::tag, Dims{19});
  OAR_FOR_EACH_DATA_TYPE(OAR_ADD)
#undef OAR_ADD
  for (Tensor& tensor : tensors) {
    auto* bytes = static_cast<std::byte*>(tensor.mutable_raw());
    for (int i = 0; i < 19; i += 3)
      Number(1).Store(bytes + i * SizeOf(tensor.dtype()), tensor.dtype());
  }
  for (const Tensor& from : tensors) {
    for (const Tensor& to : tensors) ExpectTensor(RunOp(Cast(from, to))[0], to);
  }
}

TEST(Cast, DefinesWhatDoesNotFit) {
  const Tensor x = F32({5}, {kNan, kInf, -3e19F, -1.5, 300});
  ExpectOps({
      Cast(x, I32({5}, {0, INT32_MAX, INT32_MIN, -1, 300})),
      Cast(x, I64({5}, {0, INT64_MAX, INT64_MIN, -1, 300})),
      Cast(x, Tensor::From<uint64_t>({5}, {0, UINT64_MAX, 0, 0, 300})),
      Cast(x, Tensor::From<uint8_t>({5}, {0, 255, 0, 255, 44})),
      Cast(x, Bool({5}, {true, true, true, true, true})),
      Cast(I64({1}, {(int64_t{1} << 32) + 5}), I32({1}, {5})),
      Cast(Tensor::From<uint64_t>({1}, {UINT64_MAX}), F64({1}, {0x1p64})),
  });
  ExpectOpFails({"cast", {{"X", x}}, {{"out_dtype", -1}}}, "out_dtype is -1");
}

TEST(Scale, ByOneKeepsEveryFloat16) {
  // From the least subnormal to infinity.
  const Tensor x =
      Generate<Float16>({43}, [](int64_t i) { return std::ldexp(-1.5, static_cast<int>(i) - 25); });
  ExpectOp(Unary("scale", x, {}, x));
}

}  // namespace
}  // namespace oar::testing
