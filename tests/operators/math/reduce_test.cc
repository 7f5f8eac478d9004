#include <algorithm>
#include <cmath>

#include "tests/operators/math/math_testing.h"

namespace oar::testing {
namespace {

// Whole numbers in no order, whose sums are exact in any type.
int64_t Scattered(int64_t i) { return i * i % 1009 % 101 - 50; }

template <class T>
void ExpectReduces(const char* type, const Dims& dims, const std::vector<int64_t>& axes, T start,
                   T (*step)(T total, T element)) {
  Dims kept = dims;
  for (const int64_t axis : axes) kept[axis] = 1;
  Tensor out = Generate<T>(kept, [start](int64_t) { return start; });
  const std::span<T> totals = out.mutable_span<T>();
  for (int64_t i = 0, count = dims.numel(); i < count; ++i) {
    T& total = totals[IndexIn(kept, dims, i)];
    total = step(total, Scattered(i));
  }
  ExpectOp(Unary(type, Generate<T>(dims, Scattered), {{"dim", axes}, {"keep_dim", true}}, out));
}

// Between them these reach each way of walking a tensor, on the CPU and on a GPU.
TEST(Reduce, AgreesWithAPlainLoop) {
  const std::pair<Dims, std::vector<int64_t>> table[] = {
      {{70001}, {0}},        {{23001, 3}, {0}},      {{3, 17001}, {1}},
      {{11001, 3}, {1}},     {{2, 37, 531}, {1}},    {{5, 1, 7}, {1}},
      {{3, 131, 5}, {0, 2}}, {{3, 1, 4, 2}, {0, 2}}, {{2, 3, 2, 3, 2, 3, 2, 3, 2}, {0, 2, 4, 6, 8}},
  };
  for (const auto& [dims, axes] : table) {
    ExpectReduces<float>("reduce_sum", dims, axes, 0, [](float a, float b) { return a + b; });
    ExpectReduces<float>("reduce_max", dims, axes, -kInf,
                         [](float a, float b) { return fmaxf(a, b); });
    ExpectReduces<int64_t>("reduce_sum", dims, axes, 0, [](int64_t a, int64_t b) { return a + b; });
  }
}

TEST(Reduce, LongSumsKeepTheirPrecision) {
  const Tensor x = Generate<float>({1 << 20}, [](int64_t) { return 0.1; });
  ExpectTensor(RunOp(Unary("mean", x, {}, {}))[0], F32({}, {0.1F}), 1e-7);
}

TEST(Reduce, ANanSpreads) {
  for (const int64_t at : {0, 17, 66}) {
    const Tensor x = Generate<float>({67}, [at](int64_t i) { return i == at ? kNan : 1; });
    ExpectOps(
        {Unary("reduce_max", x, {}, F32({}, {kNan})), Unary("reduce_min", x, {}, F32({}, {kNan}))});
  }
}

TEST(Reduce, EmptyAxesGiveTheIdentity) {
  const Tensor x = F32({0, 2}, {});
  ExpectOps({
      Unary("reduce_sum", x, {}, F32({2}, {0, 0})),
      Unary("reduce_prod", x, {}, F32({2}, {1, 1})),
      Unary("reduce_mean", x, {}, F32({2}, {kNan, kNan})),
      Unary("reduce_mean", I32({0}, {}), {}, I32({}, {0})),
      Unary("reduce_all", x, {}, Bool({2}, {true, true})),
      Unary("reduce_max", x, {{"dim", {1}}}, F32({0}, {})),
      Unary("reduce_sum", F32({0, 600}, {}), {}, Tensor::From({600}, std::vector<float>(600))),
      Unary("logsumexp", x, {}, F32({2}, {-kInf, -kInf})),
      Unary("cumsum", x, {}, x),
  });
  ExpectOpFails({"reduce_max", {{"X", x}}}, "empty axis of");
  ExpectOpFails({"arg_max", {{"X", x}}, {{"axis", 0}}}, "empty axis of");
}

TEST(Reduce, TakesItsAxesFromATensor) {
  const Tensor x = F32({2, 2}, {1, 2, 3, 4});
  ExpectOp({"reduce_sum", {{"X", x}, {"dim", I64({1}, {-1})}}, {}, {{"Out", F32({2}, {3, 7})}}});
  ExpectOpFails({"reduce_sum", {{"X", x}}, {{"dim", {2}}}}, "axis 2 is outside");
}

TEST(Norms, LogSumExpHandlesInfinities) {
  ExpectOp(Unary("logsumexp", F32({3, 2}, {-kInf, -kInf, kInf, 0, 1000, -kInf}), {{"axis", {1}}},
                 F32({3}, {-kInf, kInf, 1000})));
}

TEST(Norms, CosSim) {
  const Tensor x = F32({2, 2}, {3, 4, 0, -2}, {{0, 2}});
  ExpectOp({"cos_sim",
            {{"X", x}, {"Y", F32({2, 2}, {4, 3, 0, 1})}},
            {},
            {{"Out", F32({2, 1}, {0.96F, -1}, {{0, 2}})},
             {"XNorm", F32({2, 1}, {5, 2})},
             {"YNorm", F32({2, 1}, {5, 1})}},
            1e-6});
  ExpectOp({"cos_sim",
            {{"X", x}, {"Y", F32({1, 2}, {2, 0})}},
            {},
            {{"Out", F32({2, 1}, {0.6F, 0}, {{0, 2}})}},
            1e-6});
  ExpectOpFails({"cos_sim", {{"X", x}, {"Y", RandomTensor({3, 2})}}}, "Y must have the shape of X");
}

TEST(ArgMax, FindsTheFirstExtremeOfEveryLine) {
  for (const Dims& dims : {Dims{2, 17001, 1}, Dims{2, 19, 1001}, Dims{3, 200, 5}}) {
    const Tensor positions = Generate<int64_t>({dims[0], dims[2]}, [&](int64_t line) {
      const int64_t start = line / dims[2] * dims[1] * dims[2] + line % dims[2];
      int64_t best = 0;
      for (int64_t i = 1; i < dims[1]; ++i) {
        if (Scattered(start + i * dims[2]) > Scattered(start + best * dims[2])) best = i;
      }
      return best;
    });
    const Tensor negated = Generate<int32_t>(dims, [](int64_t i) { return -Scattered(i); });
    ExpectOp(Unary("arg_max", Generate<float>(dims, Scattered), {{"axis", 1}}, positions));
    ExpectOp(Unary("arg_min", negated, {{"axis", 1}}, positions));
  }
}

TEST(ArgMax, PassesOverNans) {
  ExpectOp(Unary("arg_max", F32({2, 3}, {kNan, 3, 3, kNan, kNan, kNan}), {}, I64({2}, {1, 0})));
  ExpectOpFails({"arg_max", {{"X", F32({1}, {1})}}, {{"dtype", DataType::kFloat32}}},
                "int32 or int64, but is float32");
}

}  // namespace
}  // namespace oar::testing
