#include "tests/framework/pir/pir_text.h"
#include "tests/operators/control/programs.h"
#include "tests/support/environment.h"
#include "tests/support/test_device.h"

namespace oar::testing {
namespace {

using ::testing::HasSubstr;

TEST(While, CarriesVariablesThatViewEachOther) {
  for (const auto& [count, fibonacci] : {std::pair(0, 0), {1, 1}, {20, 6765}}) {
    TestProgram program;
    program.Feed("n", I64({1}, {count}));
    program.Fill("a", {1, 1}, 0);
    program.Fill("b", {1, 1}, 1);
    Loop(program, "i", "n", [&] {
      Assign(program, "old", "a");
      Assign(program, "a", "b");
      Add(program, "b", "old", "b");
    });
    ExpectResults(program,
                  {{"a", F32({1, 1}, {static_cast<float>(fibonacci)})}, {"i", I64({1}, {count})}});
  }
}

TEST(While, Nests) {
  TestProgram program;
  program.Feed("n", I64({1}, {5}));
  program.Fill("sum", {1}, 0, DataType::kInt64);
  Loop(program, "i", "n",
       [&] { Loop(program, "j", "i", [&] { Add(program, "sum", "sum", "j"); }); });
  ExpectResults(program, {{"sum", I64({1}, {0 + 0 + 1 + 3 + 6})}});
}

TEST(While, CarriesAGrowingTensorAndItsLoD) {
  TestProgram program;
  program.Feed("n", I64({1}, {2}));
  program.Feed("x", F32({2, 1}, {1, 2}, {{0, 1, 2}}));
  Assign(program, "all", "x");
  Loop(program, "i", "n", [&] {
    program.Op("sequence_concat", {{"X", "all"}, {"X", "x"}}, {{"Out", "all"}});
  });
  ExpectResults(program, {{"all", F32({6, 1}, {1, 1, 1, 2, 2, 2}, {{0, 3, 6}})}});
}

TEST(While, ALocalHidesAnOuterVariable) {
  TestProgram program;
  program.Feed("n", I64({1}, {2}));
  program.Fill("v", {1}, 1);
  program.Fill("sum", {1}, 0);
  Loop(program, "i", "n", [&] {
    program.Declare("v");
    program.Fill("v", {1}, 10);
    Add(program, "sum", "sum", "v");
  });
  ExpectResults(program, {{"v", F32({1}, {1})}, {"sum", F32({1}, {20})}});
}

void WriteAccumulator(TestProgram& program) {
  program.Feed("n", I64({1}, {3}));
  program.Feed("x", F32({1, 2}, {1, 2}));
  program.Op("fill_zeros_like", {{"X", "x"}}, {{"Out", "sum"}});
  Loop(program, "i", "n", [&] { Add(program, "sum", "sum", "x"); });
}

TEST(While, NeedsNoMemoryAndNoWaitForEachIteration) {
  TestProgram program;
  WriteAccumulator(program);
  for (const ModelOptions& mode : EachMode({"sum"})) {
    Session session(program.Load(mode));
    session.Run(program.feeds);
    const std::vector<NamedTensor> longer{{"n", I64({1}, {500})}, program.feeds[1]};
    const int64_t waits = TestDeviceCountsNow().synchronizations;
    const int64_t allocations = AllocationCount();
    const Tensor& sum = session.Run(longer)[0];
    if (mode.place != kGpu || !UsesRealGpu()) {
      EXPECT_EQ(AllocationCount(), allocations) << Describe(mode);
    }
    EXPECT_LE(TestDeviceCountsNow().synchronizations - waits, 2) << Describe(mode);
    ExpectTensor(sum, F32({1, 2}, {500, 1000}));
  }
}

TEST(While, AnEndlessLoopEndsInAnError) {
  TestProgram program;
  WriteAccumulator(program);
  const std::vector<NamedTensor> endless{{"n", I64({1}, {INT64_MAX})}, program.feeds[1]};
  Session session(program.Load({.fetch = {"sum"}}));
  EXPECT_THAT(ErrorOf([&] { session.Run(endless, {.timeout = std::chrono::milliseconds(20)}); }),
              HasSubstr("timeout of 0.02 s"));
  ExpectTensor(session.Run(program.feeds)[0], F32({1, 2}, {3, 6}));
}

TEST(ConditionalBlock, RunsOneBranchWhateverItsShape) {
  for (const bool flag : {true, false}) {
    TestProgram program;
    program.Feed("flag", Bool({1}, {flag}));
    program.Feed("x", F32({1, 2}, {1, 2}));
    program.Op("logical_not", {{"X", "flag"}}, {{"Out", "other"}});
    program.Fill("kept", {1}, 5);
    for (const char* name : {"yes", "no"}) program.Declare(name);
    If(program, "flag", [&] {
      Add(program, "yes", "x", "x");
      Add(program, "kept", "kept", "kept");
    });
    If(program, "other", [&] { program.Fill("no", {3}, 7, DataType::kInt32); });
    program.Op("select_input", {{"X", "no"}, {"X", "yes"}, {"Mask", "flag"}}, {{"Out", "y"}});
    Add(program, "twice", "y", "y");
    ExpectResults(program, {{"twice", flag ? F32({1, 2}, {4, 8}) : I32({3}, {14, 14, 14})},
                            {"kept", F32({1}, {flag ? 10.0F : 5.0F})}});
    Add(program, "wrong", flag ? "no" : "yes", flag ? "no" : "yes");
    ExpectRefusal(program, "wrong", "has no value");
    ExpectRefusal(program, flag ? "no" : "yes", "no op that writes it has run");
  }
}

TEST(ConditionalBlock, AFaultInABranchNotTakenIsNoFault) {
  TestProgram program;
  program.Feed("flag", Bool({1}, {false}));
  program.Fill("a", {2}, 1);
  program.Fill("b", {3}, 1);
  If(program, "flag", [&] { Add(program, "a", "a", "b"); });
  ExpectResults(program, {{"a", F32({2}, {1, 1})}});
  program.feeds[0].tensor = Bool({1}, {true});
  ExpectRefusal(program, "a", "block 1, op 0 (elementwise_add)");
}

TEST(Select, PicksByTheMask) {
  const Tensor x = F32({2}, {1, 2}, {{0, 2}});
  const NamedTensor second{"Mask", I32({1}, {1})};
  ExpectOp({"select_input", {{"X", F32({1}, {0})}, {"X", x}, second}, {}, {{"Out", x}}});
  ExpectOp({"select_output", {{"X", x}, second}, {}, {{"Out", F32({0}, {})}, {"Out", x}}});
  ExpectOpFails({"select_input", {{"X", x}, second}}, "Mask is 1, but there are 1 branches");
}

void WriteDoublings(TestProgram& program) {
  program.Feed("n", I64({1}, {3}));
  program.Feed("v", F32({1, 2}, {1, 3}, {{0, 1}}));
  program.Feed("index", I64({1}, {1}));
  program.Array("steps");
  Loop(program, "i", "n", [&] {
    program.Op("write_to_array", {{"X", "v"}, {"I", "i"}}, {{"Out", "steps"}});
    Add(program, "v", "v", "v");
  });
  program.Op("read_from_array", {{"X", "steps"}, {"I", "index"}}, {{"Out", "one"}});
  program.Op("lod_array_length", {{"X", "steps"}}, {{"Out", "length"}});
  program.Op("tensor_array_to_tensor", {{"X", "steps"}}, {{"Out", "joined"}, {"OutIndex", "sizes"}},
             {{"axis", 1}});
  program.Op("tensor_array_to_tensor", {{"X", "steps"}}, {{"Out", "stacked"}},
             {{"axis", -1}, {"use_stack", true}});
}

TEST(TensorArray, KeepsEachStep) {
  TestProgram program;
  WriteDoublings(program);
  ExpectResults(program, {{"one", F32({1, 2}, {2, 6}, {{0, 1}})},
                          {"length", I64({1}, {3})},
                          {"joined", F32({1, 6}, {1, 3, 2, 6, 4, 12})},
                          {"sizes", I32({3}, {2, 2, 2})},
                          {"stacked", F32({1, 2, 3}, {1, 2, 4, 3, 6, 12})}});
}

TEST(TensorArray, StartsEmptyInEachRunAndChecksItsIndices) {
  TestProgram program;
  WriteDoublings(program);
  Session session(program.Load({.fetch = {"length"}}));
  session.Run(program.feeds);
  program.feeds[0].tensor = I64({1}, {0});
  ExpectTensor(session.Run(program.feeds)[0], I64({1}, {0}));
  ExpectRefusal(program, "one", "index 1 is outside an array of 0 tensors");
  ExpectRefusal(program, "joined", "the array is empty");
  ExpectRefusal(program, "steps", "it is a tensor array");

  program.Op("write_to_array", {{"X", "v"}, {"I", "index"}}, {{"Out", "steps"}});
  program.Op("read_from_array", {{"X", "steps"}, {"I", "n"}}, {{"Out", "gap"}});
  ExpectRefusal(program, "gap", "nothing has been written at index 0");
  program.feeds[2].tensor = I64({1}, {1LL << 40});
  ExpectRefusal(program, "gap", "holds at most");
}

// The elements alone would take 40 KB.
TEST(TensorArray, CountsEachEntryAgainstTheMemoryLimit) {
  TestProgram program;
  WriteDoublings(program);
  program.feeds[0].tensor = I64({1}, {5000});
  EXPECT_THAT(ErrorOf([&] { program.Run({.fetch = {"length"}, .max_memory = 1 << 20}); }),
              HasSubstr("out of memory"));
  ExpectTensor(program.Run({.fetch = {"length"}, .max_memory = 4 << 20})[0], I64({1}, {5000}));
}

TEST(TensorArray, PopsAnyTensor) {
  for (const int index : {1, -2, 3}) {
    TestProgram program;
    WriteDoublings(program);
    program.Array("rest");
    program.Op("array_pop", {{"X", "steps"}}, {{"Out", "popped"}, {"Rest", "rest"}},
               {{"index", index}});
    program.Op("tensor_array_to_tensor", {{"X", "rest"}}, {{"Out", "others"}});
    if (index == 3) {
      ExpectRefusal(program, "popped", "index 3 is outside an array of 3");
    } else {
      ExpectResults(program, {{"popped", F32({1, 2}, {2, 6}, {{0, 1}})},
                              {"others", F32({2, 2}, {1, 3, 4, 12})}});
    }
  }
}

TEST(PyLayer, RunsTheFirstOfItsBlocks) {
  const std::string text = R"(
    blocks { idx: 0 parent_idx: -1
      vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 dims: 1 } } } }
      ops { type: "pylayer" outputs { parameter: "Out" arguments: "y" }
            attrs { name: "blocks" type: BLOCKS blocks_idx: [2, 1] } } }
    blocks { idx: 1 parent_idx: 0 }
    blocks { idx: 2 parent_idx: 0
      ops { type: "square" inputs { parameter: "X" arguments: "x" }
            outputs { parameter: "Out" arguments: "y" } } })";
  const std::vector<NamedTensor> feeds{{"x", F32({1}, {3})}};
  for (const ModelOptions& mode : EachMode({"y"})) {
    ExpectTensor(Session(Model::FromMemory(text, "", mode)).Run(feeds)[0].Clone(), F32({1}, {9}));
  }
}

TEST(PyLayer, IsInlinedInAPaddle3Program) {
  const std::string forward = Region({Op("1.add", {1, 1}, {{3}}), Yield({3})});
  Session session(Model::FromMemory(
      Program({Data({1}, "x"), Op("1.pylayer", {1}, {{2}}, {}, {forward}), Fetch(2)}), ""));
  const std::vector<NamedTensor> feeds{{"x", F32({2}, {1, 2})}};
  ExpectTensor(session.Run(feeds)[0], F32({2}, {2, 4}));
}

TEST(SubBlocks, MustExistAndFormATree) {
  for (const auto& [index, says] :
       {std::pair(0, "contains this op"), {1, "belongs to another"}, {7, "has 2 block(s)"}}) {
    TestProgram program;
    program.Fill("go", {1}, 1, DataType::kBool);
    If(program, "go", [&] { Assign(program, "go", "go"); });
    program.Op("while", {{"Condition", "go"}}, {{"Out", "go"}}, {{"sub_block", index}});
    ExpectRefusal(program, "go", says);
  }
}

TEST(SubBlocks, NestToAStatedDepth) {
  for (const int depth : {64, 65}) {
    TestProgram program;
    program.Fill("go", {1}, 1, DataType::kBool);
    program.Fill("v", {1}, 1);
    const std::function<void(int)> nest = [&](int levels) {
      levels == 0 ? Add(program, "v", "v", "v") : If(program, "go", [&] { nest(levels - 1); });
    };
    nest(depth);
    if (depth == 64) {
      ExpectResults(program, {{"v", F32({1}, {2})}});
    } else {
      ExpectRefusal(program, "v", "more than 64 deep");
    }
  }
}

}  // namespace
}  // namespace oar::testing
