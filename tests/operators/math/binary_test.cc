#include "tests/operators/math/math_testing.h"

namespace oar::testing {
namespace {

struct Shapes {
  Dims x;
  Dims y;
  Dims out;
};

template <class T>
void ExpectBroadcast(const Dims& x_dims, const Dims& y_dims, const Dims& out) {
  const auto x = [](int64_t i) { return i % 97; };
  const auto y = [](int64_t i) { return i % 89 * 3; };
  const auto difference = [&](int64_t i) {
    return x(IndexIn(x_dims, out, i)) - y(IndexIn(y_dims, out, i));
  };
  ExpectOp(Binary("elementwise_sub", Generate<T>(x_dims, x), Generate<T>(y_dims, y),
                  Generate<T>(out, difference)));
}

// Rows shorter and longer than a vector and a chunk, in tensors that two threads share.
TEST(Elementwise, AgreesWithAPlainLoopOnEveryKindOfBroadcast) {
  const Shapes table[] = {
      {{}, {}, {}},
      {{35001}, {}, {35001}},
      {{11001, 3}, {3}, {11001, 3}},
      {{11001, 3}, {11001, 1}, {11001, 3}},
      {{3, 251, 7, 7}, {251, 1, 1}, {3, 251, 7, 7}},
      {{23, 1501}, {1501}, {23, 1501}},
      {{23, 1}, {1, 1501}, {23, 1501}},
      {{2, 1, 3, 1, 5, 1, 2, 1, 3}, {4, 1, 2, 1, 3, 1, 2, 1}, {2, 4, 3, 2, 5, 3, 2, 2, 3}},
      {{0, 3}, {1, 3}, {0, 3}},
  };
  for (const auto& [x, y, out] : table) {
    ExpectBroadcast<float>(x, y, out);
    ExpectBroadcast<float>(y, x, out);
    ExpectBroadcast<int64_t>(x, y, out);
    ExpectBroadcast<int8_t>(y, x, out);
  }
}

TEST(Elementwise, DropsTrailingOnesAsFluidDid) {
  const Tensor x = F32({2, 3}, {0, 0, 0, 10, 10, 10});
  ExpectOps({
      Binary("elementwise_add", x, F32({3, 1}, {1, 2, 3}), F32({2, 3}, {1, 2, 3, 11, 12, 13}),
             {{"axis", 1}}),
      Binary("elementwise_add", F32({2}, {1, 2}), F32({1}, {1}), F32({2}, {2, 3}), {{"axis", 1}}),
      Binary("elementwise_sub", x, x, F32({2, 3}, {0, 0, 0, 0, 0, 0}), {{"axis", 1}}),
  });
}

TEST(Elementwise, KeepsALoDOnlyWhileItFitsTheRows) {
  const Tensor x = F32({1, 1}, {1}, {{0, 1}});
  ExpectOps({
      Binary("elementwise_add", x, F32({2}, {1, 2}), F32({1, 2}, {2, 3}, {{0, 1}})),
      Binary("elementwise_add", x, F32({2, 1}, {1, 2}), F32({2, 1}, {2, 3})),
  });
}

TEST(Elementwise, IntegersWrapAround) {
  const Tensor lowest = I64({1}, {INT64_MIN});
  const Tensor minus_one = I64({1}, {-1});
  ExpectOps({
      Binary("elementwise_add", I32({1}, {INT32_MAX}), I32({1}, {1}), I32({1}, {INT32_MIN})),
      Binary("elementwise_mul", lowest, minus_one, lowest),
      Binary("elementwise_div", lowest, minus_one, lowest),
      Binary("elementwise_floordiv", lowest, minus_one, lowest),
      Binary("elementwise_mod", lowest, minus_one, I64({1}, {0})),
      Binary("elementwise_pow", I64({2}, {2, -1}), I64({2}, {INT64_MAX, INT64_MIN}),
             I64({2}, {0, 1})),
  });
}

TEST(Elementwise, FloorsTheExactQuotient) {
  ExpectOp(Binary("elementwise_floordiv", F32({3}, {1, -1, -7.5}), F32({3}, {0.1F, 0, 2}),
                  F32({3}, {9, -kInf, -4})));
}

TEST(Elementwise, RefusesBadOperands) {
  const Tensor x = RandomTensor({2, 3});
  ExpectOpFails({"elementwise_add", {{"X", x}, {"Y", RandomTensor({2})}}}, "3 and 2 differ");
  ExpectOpFails({"elementwise_add", {{"X", x}, {"Y", RandomTensor({3})}}, {{"axis", 2}}},
                "at axis 2");
  ExpectOpFails({"elementwise_add", {{"X", x}, {"Y", I32({1}, {1})}}}, "must have one dtype");
  ExpectOpFails({"sum", {{"X", x}, {"X", RandomTensor({3, 2})}}}, "must have one shape");
  for (const char* type : {"elementwise_div", "elementwise_floordiv", "elementwise_mod"}) {
    ExpectOpFails({type, {{"X", I32({2}, {1, 2})}, {"Y", I32({2}, {1, 0})}}}, "divided by zero");
  }
}

TEST(Sum, LeavesOutEmptyTensors) {
  const Tensor x = F32({2}, {1, 2});
  ExpectOp({"sum", {{"X", F32({0}, {})}, {"X", x}, {"X", x}}, {}, {{"Out", F32({2}, {2, 4})}}});
}

TEST(Logic, EqualityIsExact) {
  const Tensor x = F32({3}, {1e-9F, kInf, kNan});
  const Tensor y = F32({3}, {0, kInf, kNan});
  ExpectOps({
      Binary("equal", x, y, Bool({3}, {false, true, false})),
      Binary("not_equal", x, y, Bool({3}, {true, false, true}), {{"force_cpu", true}}),
      Binary("equal_all", F32({0}, {}), F32({0}, {}), Bool({}, {true})),
  });
}

TEST(Logic, ComparisonsKeepFluidsAxis) {
  ExpectOp(Binary("less_than", I32({2, 2}, {1, 1, 1, 1}), I32({2}, {2, 0}),
                  Bool({2, 2}, {true, true, false, false}), {{"axis", 0}}));
}

TEST(Logic, FluidsIsFiniteGivesOneAnswer) {
  ExpectOps({
      Unary("isfinite", F32({2}, {0, 1}), {}, Bool({1}, {true})),
      Unary("isfinite", F32({2}, {0, kInf}), {}, Bool({1}, {false})),
  });
}

TEST(Where, BroadcastsAllThreeInputs) {
  const Tensor x = I64({3}, {1, 2, 3});
  const Tensor y = I64({}, {9});
  ExpectOp({"where",
            {{"Condition", Bool({2, 1}, {true, false})}, {"X", x}, {"Y", y}},
            {},
            {{"Out", I64({2, 3}, {1, 2, 3, 9, 9, 9})}}});
  ExpectOpFails({"where", {{"Condition", x}, {"X", x}, {"Y", y}}}, "must be bool, but is int64");
}

TEST(IsClose, AnInfinityIsCloseOnlyToItself) {
  ExpectOp({"isclose",
            {{"Input", F32({3}, {kInf, kInf, 1})}, {"Other", F32({3}, {kInf, -kInf, kInf})}},
            {},
            {{"Out", Bool({3}, {true, false, false})}}});
}

}  // namespace
}  // namespace oar::testing
