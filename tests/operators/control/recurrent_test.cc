// What the programs recorded from Fluid cannot show: changes of shape, and faults.
#include "tests/operators/control/programs.h"

namespace oar::testing {
namespace {

// Writes `recurrent` over the input x, with the state h that starts as h0, and the output y.
// `step` writes y and next.
void Recur(TestProgram& program, const std::function<void()>& step, Attributes attrs = {}) {
  program.BeginBlock();
  for (const char* name : {"x", "h", "y", "next"}) program.Declare(name);
  step();
  attrs.emplace("sub_block", program.EndBlock());
  attrs.emplace("ex_states", std::vector<std::string>{"h"});
  attrs.emplace("states", std::vector<std::string>{"next"});
  program.Op("recurrent", {{"inputs", "x"}, {"initial_states", "h0"}}, {{"outputs", "y"}}, attrs);
}

void WriteSums(TestProgram& program, const Tensor& x, const Attributes& attrs = {}) {
  program.Feed("x", x);
  program.Fill("h0", {1}, 100);
  const auto step = [&] {
    Add(program, "next", "x", "h");
    Assign(program, "y", "next");
  };
  Recur(program, step, attrs);
}

TEST(Recurrent, AStateMayOutgrowItsFirstValue) {
  TestProgram program;
  WriteSums(program, F32({3, 2}, {1, 2, 3, 4, 5, 6}), {{"reverse", true}});
  ExpectResults(program, {{"y", F32({3, 2}, {109, 112, 108, 110, 105, 106})}});
}

TEST(Recurrent, FollowsTheShapeOfEachRun) {
  TestProgram program;
  WriteSums(program, F32({1, 3}, {1, 2, 3}));
  for (const ModelOptions& mode : EachMode({"y"})) {
    Session session(program.Load(mode));
    ExpectTensor(session.Run(program.feeds)[0], F32({1, 3}, {101, 102, 103}));
    const std::vector<NamedTensor> taller{{"x", F32({3, 1}, {1, 2, 3})}};
    ExpectTensor(session.Run(taller)[0], F32({3, 1}, {101, 103, 106}));
  }
}

TEST(Recurrent, RefusesStepsThatCannotBeStacked) {
  TestProgram program;
  program.Feed("x", F32({2, 1}, {1, 2}));
  program.Fill("h0", {1}, 0);
  Recur(program, [&] {
    program.Op("concat", {{"X", "h"}, {"X", "x"}}, {{"Out", "next"}});
    Assign(program, "y", "next");
  });
  ExpectRefusal(program, "y", "'y' is float32 [3] at step 1");
  program.feeds[0].tensor = F32({0, 1}, {});
  ExpectRefusal(program, "y", "the inputs have no steps");
}

TEST(Recurrent, RefusesStatesThatDoNotPairUp) {
  for (const auto& [states, says] : {std::pair(std::vector<std::string>{}, "must be equally long"),
                                     {{"other"}, "nothing declares or writes"}}) {
    TestProgram program;
    WriteSums(program, F32({1, 1}, {1}), {{"states", states}});
    ExpectRefusal(program, "y", says);
  }
}

}  // namespace
}  // namespace oar::testing
