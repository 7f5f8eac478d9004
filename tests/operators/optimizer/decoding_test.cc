// Attention in a loop, and the caches that it reads. The oracle is the program, run as written.
#include "tests/operators/control/programs.h"

namespace oar::testing {
namespace {

using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Each iteration attends from x to a cache of all earlier x, and takes the result as the next x.
class Decoder {
 public:
  // The caches are [batch, tokens, heads, depth] if `axis` is 1, and else [batch, heads, ...].
  Decoder(int axis, int64_t batch, int64_t cached, int64_t iterations = 11) : axis_(axis) {
    Dims dims{batch, 2, 2, 5};
    dims[axis] = 1;
    program.Feed("x", RandomTensor(dims, 1));
    dims[axis] = cached;
    program.Feed("k", RandomTensor(dims, 2));
    program.Feed("v", RandomTensor(dims, 3));
    program.Feed("n", I64({1}, {iterations}));
  }

  // `more` adds ops to the end of the body. The new caches are "all k" and "all v" there.
  void AddLoop(const std::function<void()>& more = [] {}) {
    Loop(program, "i", "n", [&] {
      program.Op("sin", {{"X", "x"}}, {{"Out", "new v"}});
      program.Op("concat", {{"X", "k"}, {"X", "x"}}, {{"Out", "all k"}}, {{"axis", axis_}});
      program.Op("concat", {{"X", "v"}, {"X", "new v"}}, {{"Out", "all v"}}, {{"axis", axis_}});
      program.Op("matmul_v2", {{"X", Swapped("x")}, {"Y", Swapped("all k")}}, {{"Out", "scores"}},
                 {{"trans_y", true}});
      program.Op("softmax", {{"X", "scores"}}, {{"Out", "shares"}}, {{"axis", -1}});
      program.Op("matmul_v2", {{"X", "shares"}, {"Y", Swapped("all v")}}, {{"Out", "weighed"}});
      program.Op("shape", {{"Input", "k"}}, {{"Out", "dims"}});
      program.Op("fill_constant", {{"ShapeTensor", "dims"}}, {{"Out", "ones"}}, {{"value", 0.01}});
      program.Op("reduce_sum", {{"X", "ones"}}, {{"Out", "size"}}, {{"reduce_all", true}});
      Add(program, "x", Swapped("weighed"), "size");
      Assign(program, "k", "all k");
      Assign(program, "v", "all v");
      more();
    });
  }

  // Returns the optimised plan on the CPU.
  std::string Compare(const std::vector<std::string>& fetch = {"x"}) const {
    const std::vector<Tensor> expected = program.Run({.fetch = fetch, .optimize = false});
    for (const ModelOptions& mode : EachMode(fetch)) {
      SCOPED_TRACE(Describe(mode));
      Session session(program.Load(mode));
      for (int run = 0; run < 2; ++run) {
        const std::vector<Tensor>& actual = session.Run(program.feeds);
        for (size_t i = 0; i < fetch.size(); ++i) ExpectTensor(actual[i], expected[i], 2e-4);
      }
    }
    return Session(program.Load({.fetch = fetch})).DescribePlan();
  }

  TestProgram program;

 private:
  std::string Swapped(const std::string& name) {
    if (axis_ == 2) return name;
    program.Op("transpose2", {{"X", name}}, {{"Out", name + ".T"}}, {{"axis", {0, 2, 1, 3}}});
    return name + ".T";
  }

  int axis_;
};

TEST(Decoding, AttentionReadsCachesThatGrowInPlace) {
  for (const int axis : {1, 2}) {
    for (const int batch : {1, 3}) {
      Decoder decoder(axis, batch, batch == 1 ? 4 : 0);
      decoder.AddLoop();
      const std::string plan = decoder.Compare();
      EXPECT_THAT(plan, AllOf(HasSubstr("oar.attention"), HasSubstr("oar.append_to_cache")));
      EXPECT_THAT(plan, Not(AnyOf(HasSubstr("concat"), HasSubstr("transpose2"),
                                  HasSubstr("oar.from_cache"))));
    }
  }
}

TEST(Decoding, ACacheIsRowMajorAfterItsLoop) {
  for (const int iterations : {0, 5}) {
    Decoder decoder(2, 2, 3, iterations);
    LoD lod;
    lod.AddLevel(std::vector<int64_t>{0, 0, 2});
    decoder.program.feeds[1].tensor = decoder.program.feeds[1].tensor.WithLoD(lod);
    decoder.AddLoop();
    decoder.AddLoop();
    EXPECT_THAT(decoder.Compare({"x", "k", "v"}), HasSubstr("oar.from_cache"));
  }
}

TEST(Decoding, ACacheThatOtherOpsReadStaysRowMajor) {
  enum { kSummed, kReordered, kCarriedTwice, kCount };
  for (int use = 0; use < kCount; ++use) {
    Decoder decoder(2, 3, 2);
    TestProgram& program = decoder.program;
    program.Feed("beams", I64({3}, {2, 0, 0}));
    Assign(program, "other", "k");
    decoder.AddLoop([&] {
      if (use == kSummed) program.Op("cumsum", {{"X", "all k"}}, {{"Out", "other"}});
      if (use == kReordered)
        program.Op("gather", {{"X", "all k"}, {"Index", "beams"}}, {{"Out", "k"}});
      if (use == kCarriedTwice) Assign(program, "other", "all k");
    });
    EXPECT_THAT(
        decoder.Compare({"x", "other"}),
        AllOf(HasSubstr("oar.attention"), HasSubstr("all v@cache"), Not(HasSubstr("all k@cache"))))
        << use;
  }
}

TEST(Decoding, ABranchMayChooseTheNextToken) {
  Decoder decoder(1, 2, 1);
  TestProgram& program = decoder.program;
  decoder.AddLoop([&] {
    program.Op("cast", {{"X", "i"}}, {{"Out", "later"}}, {{"out_dtype", 0}});
    program.Op("logical_not", {{"X", "later"}}, {{"Out", "first"}});
    for (const char* name : {"cosine", "sine"}) program.Declare(name);
    If(program, "first", [&] { program.Op("cos", {{"X", "x"}}, {{"Out", "cosine"}}); });
    If(program, "later", [&] { program.Op("sin", {{"X", "x"}}, {{"Out", "sine"}}); });
    program.Op("cast", {{"X", "later"}}, {{"Out", "which"}}, {{"out_dtype", 2}});
    program.Op("select_input", {{"X", "cosine"}, {"X", "sine"}, {"Mask", "which"}}, {{"Out", "x"}});
  });
  EXPECT_THAT(decoder.Compare(), HasSubstr("oar.append_to_cache"));
}

// The first iteration computes "kept", and the others hand it on.
TEST(Decoding, ABranchThatOnlyHandsOnAVariableGoes) {
  enum { kCopies, kComputes, kIsNotTheOpposite, kCount };
  for (int variant = 0; variant < kCount; ++variant) {
    TestProgram program;
    program.Feed("x", I64({2}, {-1, 2}));
    program.Feed("n", I64({1}, {4}));
    program.Fill("kept", {0}, 0, DataType::kInt64);
    program.Fill("total", {2}, 0, DataType::kInt64);
    Loop(program, "i", "n", [&] {
      program.Op("cast", {{"X", "i"}}, {{"Out", "later"}}, {{"out_dtype", 0}});
      program.Op("logical_not", {{"X", "later"}}, {{"Out", "first"}});
      program.Op("logical_and", {{"X", "first"}, {"Y", "first"}}, {{"Out", "both"}});
      program.Declare("now");
      If(program, "later", [&] {
        if (variant == kComputes) Add(program, "twice", "kept", "kept");
        Assign(program, "now", variant == kComputes ? "twice" : "kept");
      });
      If(program, variant == kIsNotTheOpposite ? "both" : "first", [&] {
        program.Op("abs", {{"X", "x"}}, {{"Out", "now"}});
      });
      Add(program, "total", "total", "now");
      Assign(program, "kept", "now");
    });
    const int64_t times = variant == kComputes ? 1 + 2 + 4 + 8 : 4;
    ExpectResults(program, {{"total", I64({2}, {times, 2 * times})}});
    const std::string plan = Session(program.Load({.fetch = {"total"}})).DescribePlan();
    EXPECT_EQ(plan.find("conditional_block") == plan.rfind("conditional_block"), variant == kCopies)
        << plan;
  }
}

TEST(Decoding, AFaultIsThatOfTheConcat) {
  Decoder decoder(2, 2, 3);
  decoder.program.feeds[1].tensor = RandomTensor({2, 2, 3, 4});
  decoder.AddLoop();
  ExpectRefusal(decoder.program, "x",
                "(concat): cannot join the shapes [2, 2, 3, 4] and [2, 2, 1,");
}

TEST(Decoding, AnEndlessCacheMeetsTheMemoryLimit) {
  Decoder decoder(2, 64, 0, 1 << 30);
  decoder.AddLoop();
  EXPECT_THAT(ErrorOf([&] { decoder.program.Run({.fetch = {"x"}, .max_memory = 200 << 10}); }),
              HasSubstr("the limit is 200 KiB"));
}

// In the second iteration, `softmax(axis=2)` is no longer along the rows.
TEST(ConfirmGuesses, AVariableThatChangesItsRankOrDtypeStaysGuessed) {
  enum { kKeeps, kGainsAxis, kWidens, kCount };
  for (int change = 0; change < kCount; ++change) {
    TestProgram program;
    program.Feed("x", RandomTensor({3, 3, 3}));
    program.Feed("n", I64({1}, {3}));
    Assign(program, "next", "x");
    Assign(program, "y", "x");
    Loop(program, "i", "n", [&] {
      program.Op("matmul_v2", {{"X", "x"}, {"Y", "x"}}, {{"Out", "scores"}});
      program.Op("softmax", {{"X", "scores"}}, {{"Out", "shares"}}, {{"axis", 2}});
      program.Op("matmul_v2", {{"X", "shares"}, {"Y", "x"}}, {{"Out", "y"}});
      Assign(program, "x", "next");  // So the doubt takes two rounds to arrive.
      if (change == kKeeps) Assign(program, "next", "y");
      if (change == kGainsAxis)
        program.Op("unsqueeze2", {{"X", "y"}}, {{"Out", "next"}}, {{"axes", {0}}});
      if (change == kWidens)
        program.Op("cast", {{"X", "y"}}, {{"Out", "next"}}, {{"out_dtype", 6}});
    });
    ExpectTensor(program.Run({.fetch = {"y"}})[0],
                 program.Run({.fetch = {"y"}, .optimize = false})[0], 2e-4);
    const std::string plan = Session(program.Load({.fetch = {"y"}})).DescribePlan();
    EXPECT_EQ(plan.find("oar.attention") != std::string::npos, change == kKeeps) << plan;
  }
}

TEST(ConfirmGuesses, OnlyADimThatNeverChangesIsFolded) {
  TestProgram program;
  program.Feed("n", I64({1}, {3}));
  program.Fill("x", {2, 1}, 0);
  program.Fill("total", {1}, 0, DataType::kInt32);
  Loop(program, "i", "n", [&] {
    program.Op("shape", {{"Input", "x"}}, {{"Out", "dims"}});
    for (const int axis : {0, 1}) {
      program.Op("slice", {{"Input", "dims"}}, {{"Out", "dim"}},
                 {{"axes", {0}}, {"starts", {axis}}, {"ends", {axis + 1}}});
      Add(program, "total", "total", "dim");
    }
    program.Op("concat", {{"X", "x"}, {"X", "x"}}, {{"Out", "x"}}, {{"axis", 1}});
  });
  ExpectResults(program, {{"total", I32({1}, {2 + 1 + 2 + 2 + 2 + 4})}});
}

TEST(ConfirmGuesses, ABranchThatIsNotTakenNeedsNoKernel) {
  TestProgram program;
  program.Feed("n", I64({1}, {2}));
  program.Feed("never", I64({1}, {0}));
  program.Fill("x", {1}, 3, DataType::kInt64);
  Loop(program, "i", "n", [&] {
    Loop(program, "j", "never", [&] { program.Op("softmax", {{"X", "x"}}, {{"Out", "x"}}); });
  });
  ExpectResults(program, {{"x", I64({1}, {3})}});
}

}  // namespace
}  // namespace oar::testing
