#include <gtest/gtest.h>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

OpCase Product(const char* type, const Tensor& x, const Tensor& y, const Attributes& attrs,
               const Tensor& expected) {
  return {type, {{"X", x}, {"Y", y}}, attrs, {{"Out", expected}}, 1e-5};
}

TEST(Products, TakeVectorsAndMatrices) {
  const Tensor v = F32({2}, {1, 10});
  const Tensor m = F32({2, 2}, {1, 2, 3, 4});
  ExpectOps({
      Product("matmul_v2", v, v, {}, F32({}, {101})),
      Product("matmul_v2", v, m, {{"trans_x", true}}, F32({2}, {31, 42})),
      Product("matmul_v2", m, v, {}, F32({2}, {21, 43})),
      Product("matmul_v2", m, m, {{"trans_x", true}}, F32({2, 2}, {10, 14, 14, 20})),
      Product("matmul", m, m, {{"transpose_Y", true}, {"alpha", 2}}, F32({2, 2}, {10, 22, 22, 50})),
      Product("bmm", m.Reshaped({2, 1, 2}), m.Reshaped({2, 2, 1}), {}, F32({2, 1, 1}, {5, 25})),
      Product("dot", m, m, {}, F32({2}, {5, 25})),
      Product("mul", F32({1, 2, 1}, {1, 10}, {{0, 1}}), m.Reshaped({2, 1, 2}), {},
              F32({1, 1, 2}, {31, 42}, {{0, 1}})),
      {"fc",
       {{"Input", v.Reshaped({1, 2})}, {"W", m}, {"Bias", F32({2}, {-40, 1})}},
       {{"activation_type", "relu"}},
       {{"Out", F32({1, 2}, {0, 43})}}},
  });
}

TEST(Products, MatmulKeepsTheLoDButItsSuccessorDoesNot) {
  const Tensor x = F32({2, 1}, {1, 2}, {{0, 2}});
  const Tensor y = F32({1, 1}, {3});
  ExpectOp(Product("matmul", x, y, {}, F32({2, 1}, {3, 6}, {{0, 2}})));
  ExpectOp(Product("matmul_v2", x, y, {}, F32({2, 1}, {3, 6})));
}

TEST(Products, AnEmptySumIsZero) {
  ExpectOp(Product("matmul_v2", F32({2, 0}, {}), F32({0, 1}, {}), {}, F32({2, 1}, {0, 0})));
  ExpectOp(Product("mul", F32({0, 1}, {}), F32({1, 1}, {1}), {}, F32({0, 1}, {})));
}

TEST(Products, IntegersWrap) {
  ExpectOp(
      Product("matmul_v2", I32({2}, {INT32_MAX, 1}), I32({2}, {1, 1}), {}, I32({}, {INT32_MIN})));
}

// Which matrix of an operand goes into result (i, j, l).
int64_t MatrixOf(const Dims& dims, int64_t i, int64_t j, int64_t l) {
  return ((i % dims[0]) * dims[1] + j % dims[1]) * dims[2] + l % dims[2];
}

TEST(Products, BroadcastEveryPatternOfBatches) {
  constexpr int64_t kM = 3;
  constexpr int64_t kK = 5;
  constexpr int64_t kN = 2;
  // In base 3, a digit for each axis: whether X, Y or neither has a dim of 1 there.
  for (int pattern = 0; pattern < 27; ++pattern) {
    const bool transposed = pattern % 2 == 1;
    Dims x_dims;
    Dims y_dims;
    for (const int digit : {pattern / 9, pattern / 3 % 3, pattern % 3}) {
      x_dims.push_back(digit == 0 ? 1 : 2);
      y_dims.push_back(digit == 1 ? 1 : 2);
    }
    for (const int64_t dim : transposed ? Dims{kK, kM} : Dims{kM, kK}) x_dims.push_back(dim);
    for (const int64_t dim : {kK, kN}) y_dims.push_back(dim);
    const Tensor x = RandomTensor(x_dims, 1);
    const Tensor y = RandomTensor(y_dims, 2);
    Tensor expected(DataType::kFloat32, {2, 2, 2, kM, kN});
    for (int64_t i = 0; i < expected.numel(); ++i) {
      const int64_t b = i / kM / kN;
      const int64_t row = i / kN % kM;
      const float* left = &x.span<float>()[MatrixOf(x_dims, b / 4, b / 2 % 2, b % 2) * kM * kK];
      const float* right = &y.span<float>()[MatrixOf(y_dims, b / 4, b / 2 % 2, b % 2) * kK * kN];
      for (int64_t k = 0; k < kK; ++k) {
        expected.mutable_span<float>()[i] +=
            left[transposed ? k * kM + row : row * kK + k] * right[k * kN + i % kN];
      }
    }
    ExpectOp(Product("matmul_v2", x, y, {{"trans_x", transposed}}, expected));
  }
}

TEST(Products, RefuseShapesThatDoNotMeet) {
  const auto refuses = [](const char* type, const Dims& x, const Dims& y, const std::string& says) {
    ExpectOpFails({type, {{"X", RandomTensor(x)}, {"Y", RandomTensor(y)}}}, says);
  };
  refuses("matmul_v2", {2, 3}, {2, 3}, "3 columns meet 2 rows");
  refuses("matmul_v2", {2, 1, 1}, {3, 1, 1}, "do not broadcast");
  refuses("matmul", {}, {1}, "is a scalar");
  refuses("mul", {2}, {2, 1}, "leaves no columns");
  refuses("bmm", {1, 1, 1}, {2, 1, 1}, "as many matrices");
  refuses("dot", {2}, {1, 2}, "of one shape");
  ExpectOpFails({"mul", {{"X", F32({1, 1}, {1})}, {"Y", F64({1, 1}, {1})}}}, "float32 by float64");
}

}  // namespace
}  // namespace oar::testing
