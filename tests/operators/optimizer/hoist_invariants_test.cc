// Ops that leave their loop, and those that must not.
#include "tests/operators/control/programs.h"

namespace oar::testing {
namespace {

// How often the optimised program runs steps of this type.
int Runs(const TestProgram& program, const std::string& fetch, std::string_view type) {
  int count = 0;
  Session(program.Load({.fetch = {fetch}}))
      .Run(program.feeds, {.observer = [&](const StepEvent& step) { count += step.type == type; }});
  return count;
}

TEST(HoistInvariants, AnOpLeavesEachLoopThatDoesNotChangeItsInputs) {
  TestProgram program;
  program.Feed("x", I64({2}, {-1, 2}));
  program.Fill("n", {1}, 3, DataType::kInt64);
  program.Fill("total", {2}, 0, DataType::kInt64);
  Loop(program, "i", "n", [&] {
    Loop(program, "j", "n", [&] {
      program.Op("abs", {{"X", "x"}}, {{"Out", "sizes"}});
      program.Op("elementwise_mul", {{"X", "sizes"}, {"Y", "i"}}, {{"Out", "term"}});
      Add(program, "total", "total", "term");
    });
  });
  ExpectResults(program, {{"total", I64({2}, {9, 18})}});
  EXPECT_EQ(Runs(program, "total", "abs"), 1);
  EXPECT_EQ(Runs(program, "total", "elementwise_mul"), 3);
}

TEST(HoistInvariants, AVariableThatTheLoopWritesLaterIsNotInvariant) {
  TestProgram program;
  program.Feed("x", I64({1}, {-1}));
  program.Feed("y", I64({1}, {-10}));
  program.Fill("n", {1}, 3, DataType::kInt64);
  program.Fill("total", {1}, 0, DataType::kInt64);
  Loop(program, "i", "n", [&] {
    program.Op("abs", {{"X", "x"}}, {{"Out", "size"}});
    Add(program, "total", "total", "size");
    Add(program, "x", "y", "y");
  });
  ExpectResults(program, {{"total", I64({1}, {1 + 20 + 20})}, {"x", I64({1}, {-20})}});
}

TEST(HoistInvariants, AnOpThatNeverRunsCannotFail) {
  enum { kFedLimit, kConstantLimit, kBranch, kCount };
  for (int reason = 0; reason < kCount; ++reason) {
    TestProgram program;
    program.Feed("x", I64({2}, {5, 6}));
    program.Feed("index", I64({1}, {7}));
    program.Feed("zero", I64({1}, {0}));
    program.Op("cast", {{"X", "zero"}}, {{"Out", "never"}}, {{"out_dtype", 0}});
    program.Fill("n", {1}, reason == kBranch ? 2 : 0, DataType::kInt64);
    program.Fill("total", {1}, 1, DataType::kInt64);
    const auto pick = [&] {
      program.Op("gather", {{"X", "x"}, {"Index", "index"}}, {{"Out", "picked"}});
      Add(program, "total", "total", "picked");
    };
    Loop(program, "i", reason == kFedLimit ? "zero" : "n",
         [&] { reason == kBranch ? If(program, "never", pick) : pick(); });
    ExpectResults(program, {{"total", I64({1}, {1})}});
  }
}

TEST(HoistInvariants, RandomNumbersAreDrawnInEachIteration) {
  TestProgram program;
  program.Fill("n", {1}, 4, DataType::kInt64);
  program.Fill("total", {1}, 0);
  Loop(program, "i", "n", [&] {
    program.Op("uniform_random", {}, {{"Out", "drawn"}}, {{"shape", {1}}});
    Add(program, "total", "total", "drawn");
  });
  EXPECT_EQ(Runs(program, "total", "uniform_random"), 4);
}

TEST(HoistInvariants, AFaultNamesTheOpInItsBlock) {
  TestProgram program;
  program.Feed("x", I64({2}, {5, 6}));
  program.Feed("dims", I64({1}, {7}));
  program.Fill("n", {1}, 2, DataType::kInt64);
  program.Fill("total", {1}, 0, DataType::kInt64);
  Loop(program, "i", "n", [&] {
    program.Op("reshape2", {{"X", "x"}, {"Shape", "dims"}}, {{"Out", "reshaped"}});
    Add(program, "total", "total", "reshaped");
  });
  ExpectRefusal(program, "total", "block 1, op 0 (reshape2)");
}

}  // namespace
}  // namespace oar::testing
