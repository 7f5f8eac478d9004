// The ops that order, search and count.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/operators/math/math_testing.h"

namespace oar::testing {
namespace {

TEST(Sort, IsStableAndPutsNansAboveInfinity) {
  const Tensor x = F32({6}, {0.F, kNan, -0.F, kInf, -2, 0.F});
  ExpectOps({
      {"argsort", {{"X", x}}, {}, {{"Indices", I64({6}, {4, 0, 2, 5, 3, 1})}}},
      {"argsort", {{"X", x}}, {{"descending", true}}, {{"Indices", I64({6}, {1, 3, 0, 2, 5, 4})}}},
      Unary("top_k_v2", x, {{"k", 3}}, F32({3}, {kNan, kInf, 0})),
      Unary("top_k_v2", I64({3}, {0, INT64_MIN, INT64_MAX}), {{"k", 3}},
            I64({3}, {INT64_MAX, 0, INT64_MIN})),
  });
}

TEST(Sort, TakesAFewOfManyOrNone) {
  const Tensor x = Generate<float>({3, 2003}, [](int64_t i) { return i * 7 % 2003; });
  ExpectOp(Unary("top_k", x, {{"k", 2}}, F32({3, 2}, {2002, 2001, 2002, 2001, 2002, 2001})));
  ExpectOp(Unary("top_k", x, {{"k", 0}}, F32({3, 0}, {})));
  ExpectOpFails({"top_k", {{"X", x}}, {{"k", 2004}}}, "k is 2004, but must be from 0");
  ExpectOpFails({"kthvalue", {{"X", x}}, {{"k", 0}}}, "k is 0, but must be from 1");
}

// Lengths on both sides of where only some groups are read, with many ties, few, and a ramp.
TEST(Sort, TopKIsTheStartOfAStableSort) {
  constexpr int64_t kColumns = 2;
  for (const auto& [length, k] : {std::pair{31, 1}, {33, 1}, {640, 20}, {3001, 50}, {9999, 3}}) {
    for (const int64_t values : {1, 7, 5003, 0}) {
      const auto at = [values](int64_t i) { return values == 0 ? i : i * i % values - values / 2; };
      std::vector<int64_t> order(length);
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int64_t a, int64_t b) { return at(a) > at(b); });
      ExpectOp({"top_k_v2",
                {{"X", Generate<float>({length}, at)}},
                {{"k", k}},
                {{"Indices", Generate<int64_t>({k}, [&](int64_t i) { return order[i]; })}}});
      const Tensor columns =
          Generate<int64_t>({length, kColumns}, [&](int64_t i) { return -at(i / kColumns); });
      const Tensor positions =
          Generate<int64_t>({k, kColumns}, [&](int64_t i) { return order[i / kColumns]; });
      ExpectOp({"top_k_v2",
                {{"X", columns}},
                {{"k", k}, {"axis", 0}, {"largest", false}},
                {{"Indices", positions}}});
    }
  }
}

TEST(Sort, FindsANanAmongMany) {
  const Tensor x = Generate<float>({500}, [](int64_t i) { return i == 77 ? -kNan : -kInf; });
  ExpectOp({"top_k", {{"X", x}}, {{"k", 2}}, {{"Indices", I64({2}, {77, 0})}}});
}

TEST(Median, OfNansAndOfNothing) {
  const Tensor x = F32({2, 3}, {1, kNan, 4, kNan, kNan, kNan});
  const Attributes lower{{"axis", {1}}, {"keepdim", false}, {"mode", "min"}};
  ExpectOps({
      {"median",
       {{"X", x}},
       lower,
       {{"Out", F32({2}, {kNan, kNan})}, {"MedianIndex", I64({2}, {1, 0})}}},
      {"nanmedian",
       {{"X", x}},
       lower,
       {{"Out", F32({2}, {1, kNan})}, {"MedianIndex", I64({2}, {0, -1})}}},
      {"nanmedian",
       {{"X", x}},
       {},
       {{"Out", F32({1, 1}, {2.5})}, {"MedianIndex", I64({1, 1, 2}, {0, 2})}}},
      Unary("median", F32({0}, {}), {}, F32({1}, {kNan})),
  });
  ExpectOpFails({"mode", {{"X", F32({2, 0}, {})}}}, "empty axis of");
}

TEST(Unique, ANanEqualsNothing) {
  const Tensor x = F32({5}, {kNan, kNan, 0, -0.F, -1});
  ExpectOps({
      {"unique",
       {{"X", x}},
       {{"is_sorted", true}},
       {{"Out", F32({4}, {-1, 0, kNan, kNan})}, {"Index", I64({5}, {2, 3, 1, 1, 0})}}},
      {"unique_consecutive", {{"X", x}}, {}, {{"Counts", I64({4}, {1, 1, 2, 1})}}},
      Unary("unique", I64({2}, {INT64_MAX, INT64_MAX}), {}, I64({1}, {INT64_MAX})),
  });
}

TEST(Unique, OfNothing) {
  ExpectOps({
      Unary("unique", F32({0, 2}, {}), {}, F32({0}, {})),
      Unary("unique", F32({0, 2}, {}), {{"axis", {0}}}, F32({0, 2}, {})),
      Unary("unique", F32({0, 2}, {}), {{"axis", {-1}}}, F32({0, 1}, {})),
  });
  ExpectOpFails({"unique", {{"X", F32({1}, {1})}}, {{"axis", {0, 0}}}}, "one axis at most");
  ExpectOpFails({"unique", {{"X", F32({1}, {1})}}, {{"dtype", DataType::kFloat32}}},
                "int32 or int64");
}

TEST(SearchSorted, PlacesInfinitiesAndNans) {
  const NamedTensor sorted{"SortedSequence", F32({3}, {1, 2, kInf})};
  ExpectOp({"searchsorted",
            {sorted, {"Values", F32({3}, {-kInf, kInf, kNan})}},
            {},
            {{"Out", I64({3}, {0, 2, 3})}}});
  ExpectOpFails({"searchsorted",
                 {{"SortedSequence", RandomTensor({2, 3})}, {"Values", RandomTensor({3, 3})}}},
                "in its last dim alone");
}

TEST(Counts, RefuseWhatHasNoBin) {
  ExpectOp(Unary("bincount", I64({0}, {}), {{"minlength", 2}}, I64({2}, {0, 0})));
  ExpectOpFails({"bincount", {{"X", I64({2}, {1, -1})}}}, "nothing negative");
  ExpectOpFails({"bincount", {{"X", I64({1}, {1})}, {"Weights", F32({2}, {1, 2})}}},
                "the weights must be [1]");
  ExpectOpFails({"histogram", {{"X", F32({2}, {1, kInf})}}}, "is not finite");
}

}  // namespace
}  // namespace oar::testing
