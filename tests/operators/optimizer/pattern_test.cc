#include "operators/optimizer/pattern.h"

#include <gtest/gtest.h>

#include "tests/operators/optimizer/small_graph.h"

namespace oar::optimizer {
namespace {

struct PatternTest : ::testing::Test {
  std::optional<Match> Find(const Pattern& pattern, const Var* result) {
    const Uses uses(g.graph);
    return Match::Find(pattern, *uses.Writer(result), uses);
  }

  testing::SmallGraph g;
  Var* a = g.Feed();
  Var* b = g.Feed();
  const Pattern x = Any();
  const Pattern y = Any();
  const Pattern relu = Op("relu", {x});
};

TEST_F(PatternTest, CapturesVariablesAndOps) {
  Var* inner = g.Op("relu", a);
  const auto m = Find(Sub(relu, y), g.Op("elementwise_sub", inner, b));
  ASSERT_TRUE(m);
  EXPECT_EQ((*m)[x], a);
  EXPECT_EQ((*m)[y], b);
  EXPECT_EQ((*m)[relu], inner);
  EXPECT_EQ(m->nodes(), (Nodes{g.graph.main.nodes[1].get(), m->node(relu)}));
}

TEST_F(PatternTest, OneThatOccursTwiceIsOneVariable) {
  EXPECT_TRUE(Find(Mul(x, relu), g.Op("elementwise_mul", a, g.Op("relu", a))));
  EXPECT_FALSE(Find(Mul(x, relu), g.Op("elementwise_mul", a, g.Op("relu", b))));
}

TEST_F(PatternTest, OnlySumsAndProductsCommute) {
  EXPECT_TRUE(Find(Add(relu, y), g.Op("elementwise_add", b, g.Op("relu", a))));
  EXPECT_TRUE(Find(Mul(relu, y), g.Op("elementwise_mul", b, g.Op("relu", a))));
  EXPECT_FALSE(Find(Sub(relu, y), g.Op("elementwise_sub", b, g.Op("relu", a))));
  EXPECT_FALSE(Find(Div(relu, y), g.Op("elementwise_div", b, g.Op("relu", a))));
}

TEST_F(PatternTest, BacktracksFromAnOrderThatFailsLater) {
  Var* sum = g.Op("elementwise_add", a, b);
  const auto m = Find(Sub(Add(x, y), x), g.Op("elementwise_sub", sum, b));
  ASSERT_TRUE(m);
  EXPECT_EQ((*m)[y], a);
}

TEST_F(PatternTest, ElementwiseOpsMustBroadcastAsNumPyDoes) {
  EXPECT_TRUE(Find(Add(x, y), g.Op("elementwise_add", a, g.Feed({3}), {{"axis", 1}})));
  EXPECT_FALSE(Find(Add(x, y), g.Op("elementwise_add", a, g.Feed({2}), {{"axis", 0}})));
}

TEST_F(PatternTest, AnInnerResultHasNoOtherReaderUnlessShared) {
  for (const bool is_fetched : {false, true}) {
    Var* inner = g.Op("relu", a);
    Var* result = g.Op("tanh", inner);
    g.Fetch(result);
    EXPECT_TRUE(Find(Op("tanh", {relu}), result));
    g.Fetch(is_fetched ? inner : g.Op("exp", inner));
    EXPECT_FALSE(Find(Op("tanh", {relu}), result));
    EXPECT_TRUE(Find(Op("tanh", {relu.Shared()}), result));
  }
}

TEST_F(PatternTest, AnAbsentOpStandsForItsOperand) {
  const Pattern maybe = relu.Optional();
  const auto absent = Find(Op("tanh", {maybe}), g.Op("tanh", a));
  const auto present = Find(Op("tanh", {maybe}), g.Op("tanh", g.Op("relu", a)));
  ASSERT_TRUE(absent && present);
  EXPECT_EQ(absent->node(maybe), nullptr);
  EXPECT_EQ((*absent)[maybe], a);
  EXPECT_EQ((*present)[x], a);
  EXPECT_FALSE(Find(maybe, g.Op("tanh", a))) << "a match holds at least its root";
}

TEST_F(PatternTest, TakesTheFirstChoiceThatMatches) {
  const Pattern tanh = Op("tanh", {y});
  const auto m = Find(Op("exp", {OneOf({tanh, relu, y})}), g.Op("exp", g.Op("relu", a)));
  ASSERT_TRUE(m);
  EXPECT_EQ((*m)[x], a);
  EXPECT_EQ((*m)[tanh], nullptr);
  EXPECT_EQ((*m)[y], nullptr);
}

TEST_F(PatternTest, TestsVariablesOpsAndConstants) {
  Var* sum = g.Op("elementwise_add", a, g.Scalar(3));
  EXPECT_TRUE(Find(Add(x, Constant(3)), sum));
  EXPECT_FALSE(Find(Add(x, Constant(3.001F)), sum));
  EXPECT_FALSE(Find(Add(Any(IsWeight), Constant()), sum));
  EXPECT_FALSE(Find(Add(x, y).Where([](const Node&) { return false; }), sum));
}

TEST_F(PatternTest, KnowsEachSpellingOfAFactorAndAPower) {
  for (const Var* half :
       {g.Op("scale", a, nullptr, {{"scale", 0.5}}), g.Op("elementwise_mul", g.Scalar(0.5F), a),
        g.Op("elementwise_div", a, g.Scalar(2))}) {
    EXPECT_TRUE(Find(Scaled(x, 0.5F), half));
    EXPECT_FALSE(Find(Affine(x, 0.5F, 1), half));
  }
  EXPECT_FALSE(Find(Scaled(x), g.Op("elementwise_div", g.Scalar(2), a)));
  for (const Var* square :
       {g.Op("square", a), g.Op("pow", a, nullptr, {{"factor", 2.0}}),
        g.Op("elementwise_mul", a, a), g.Op("elementwise_pow", a, g.Scalar(2))}) {
    EXPECT_TRUE(Find(Square(x), square));
    EXPECT_FALSE(Find(Cube(x), square));
  }
}

TEST_F(PatternTest, SkipsOpsThatOnlyRelabel) {
  const Pattern pattern = Op("tanh", {Relabelling(relu)});
  Var* flat = g.Op("reshape2", g.Op("relu", a), nullptr, {{"shape", {6}}});
  const auto m = Find(pattern, g.Op("tanh", g.Op("unsqueeze2", flat, nullptr, {{"axes", {0}}})));
  ASSERT_TRUE(m);
  EXPECT_EQ(m->nodes().size(), 4);
  EXPECT_TRUE(Find(pattern, g.Op("tanh", g.Op("relu", a))));
  Var* moved = g.Op("transpose2", g.Op("relu", a), nullptr, {{"axis", {1, 0}}});
  EXPECT_FALSE(Find(pattern, g.Op("tanh", moved)));
}

}  // namespace
}  // namespace oar::optimizer
