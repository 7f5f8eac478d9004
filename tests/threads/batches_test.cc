// Batches that run in groups of samples, and those that must not. The expected values come from the
// program as it is written, which always runs whole. These also run under ThreadSanitizer.
#include <gmock/gmock.h>

#include <cstring>
#include <set>
#include <thread>

#include "tests/support/environment.h"
#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr int64_t kLongRow = 1 << 15;  // Enough floats for a sample to be a group of its own.

// Checks each result, and returns the plan of the optimised run.
std::string CompareWithWhole(const TestProgram& program, const std::vector<std::string>& fetch,
                             int threads = 2) {
  const std::vector<Tensor> expected = program.Run({.fetch = fetch, .optimize = false});
  Session session(program.Load({.fetch = fetch}), {.threads = threads});
  for (int run = 0; run < 2; ++run) {
    const std::vector<Tensor>& results = session.Run(program.feeds);
    for (size_t i = 0; i < expected.size(); ++i) ExpectTensor(results[i], expected[i], 1e-3);
  }
  return session.DescribePlan();
}

Tensor RepeatedSample(const Dims& dims) {
  Tensor batch = RandomTensor(dims);
  const std::span<float> values = batch.mutable_span<float>();
  const size_t size = values.size() / dims[0];
  for (size_t i = size; i < values.size(); ++i) values[i] = values[i - size];
  return batch;
}

void ExpectEqualSamples(const Tensor& batch) {
  const size_t size = batch.bytes() / batch.dims()[0];
  const auto* bytes = static_cast<const char*>(batch.raw());
  EXPECT_EQ(std::memcmp(bytes, bytes + size, batch.bytes() - size), 0) << ToString(batch.dims());
}

// Writes "size", the number of samples in "x".
void WriteBatchSize(TestProgram& program) {
  program.Op("shape", {{"Input", "x"}}, {{"Out", "dims"}});
  program.Op("slice", {{"Input", "dims"}}, {{"Out", "size"}},
             {{"axes", {0}}, {"starts", {0}}, {"ends", {1}}});
}

// Convolutions, a gate, and a reshape that states the batch size before layers on tokens.
void WriteLineReader(TestProgram& program, const Tensor& images) {
  const auto conv = [&](const std::string& in, const std::string& out, const Dims& dims,
                        int groups) {
    const int padding = static_cast<int>(dims[2] / 2);
    program.Weight(out + ".w", RandomTensor(dims));
    program.Op("conv2d", {{"Input", in}, {"Filter", out + ".w"}}, {{"Output", out}},
               {{"paddings", {padding, padding}}, {"groups", groups}});
  };
  program.Feed("x", images);
  conv("x", "stem", {16, 3, 3, 3}, 1);
  conv("stem", "deep", {16, 1, 3, 3}, 16);
  program.Op("pool2d", {{"X", "deep"}}, {{"Out", "mean"}},
             {{"pooling_type", "avg"}, {"ksize", {1, 1}}, {"global_pooling", true}});
  conv("mean", "gate", {16, 16, 1, 1}, 1);
  program.Op("elementwise_mul", {{"X", "deep"}, {"Y", "gate"}}, {{"Out", "v"}});
  conv("v", "wide", {24, 16, 1, 1}, 1);
  program.Op("tanh", {{"X", "wide"}}, {{"Out", "features"}});
  WriteBatchSize(program);
  program.Fill("channels", {1}, 24, DataType::kInt32);
  program.Fill("rest", {1}, -1, DataType::kInt32);
  program.Op("reshape2",
             {{"X", "features"},
              {"ShapeTensor", "size"},
              {"ShapeTensor", "channels"},
              {"ShapeTensor", "rest"}},
             {{"Out", "v"}});
  program.Op("transpose2", {{"X", "v"}}, {{"Out", "v"}}, {{"axis", {0, 2, 1}}});
  program.Op("layer_norm", {{"X", "v"}}, {{"Y", "v"}}, {{"begin_norm_axis", 2}});
  program.Weight("head", RandomTensor({24, 37}));
  program.Op("matmul_v2", {{"X", "v"}, {"Y", "head"}}, {{"Out", "v"}});
  program.Op("elementwise_max", {{"X", "v"}, {"Y", "v"}}, {{"Out", "v"}});
  program.Op("softmax", {{"X", "v"}}, {{"Out", "y"}});
}

TEST(Batches, RunASampleAtATimeWithTheSameBitsOnAnyThreads) {
  TestProgram program;
  WriteLineReader(program, RandomTensor({3, 3, 15, 41}));
  EXPECT_THAT(CompareWithWhole(program, {"y", "features"}),
              StartsWith("The batch of 3 runs in 3 groups of 1, 2 at a time"));
  const Model model = program.Load({.fetch = {"y"}});
  const Tensor expected = Session(model, {.threads = 1}).Run(program.feeds)[0].Clone();
  for (const int threads : {2, 3, 16}) {
    ExpectTensor(Session(model, {.threads = threads}).Run(program.feeds)[0], expected);
  }
}

TEST(Batches, EqualSamplesGetEqualBitsInGroupsOrNot) {
  for (const Dims& dims :
       {Dims{2, 3, 1, 3}, {3, 3, 3, 3}, {5, 3, 1, 1}, {6, 3, 5, 5}, {7, 3, 3, 5}, {3, 3, 15, 41}}) {
    TestProgram program;
    WriteLineReader(program, RepeatedSample(dims));
    for (const bool optimize : {true, false}) {
      for (const Tensor& result : program.Run({.fetch = {"y", "features"}, .optimize = optimize})) {
        ExpectEqualSamples(result);
      }
    }
  }
}

TEST(Batches, SmallSamplesFormGroupsOfWhichTheLastOverlaps) {
  TestProgram program;
  program.Feed("x", RandomTensor({67, 3000}));
  program.Feed("bias", RandomTensor({3000}));
  program.Op("elementwise_add", {{"X", "x"}, {"Y", "bias"}}, {{"Out", "sum"}});
  program.Op("abs", {{"X", "sum"}}, {{"Out", "y"}});
  EXPECT_THAT(CompareWithWhole(program, {"y", "sum"}, 3), HasSubstr("34 groups of 2"));
}

TEST(Batches, AResultMayBeAViewOrAFeed) {
  TestProgram program;
  program.Feed("x", RandomTensor({3, 2 * kLongRow}));
  program.Op("abs", {{"X", "x"}}, {{"Out", "y"}});
  program.Op("reshape2", {{"X", "y"}}, {{"Out", "pairs"}}, {{"shape", {-1, 2}}});
  program.Op("assign", {{"X", "y"}}, {{"Out", "copy"}});
  EXPECT_THAT(CompareWithWhole(program, {"pairs", "y", "copy", "x"}), HasSubstr("3 groups of 1"));
}

TEST(Batches, AFillMayStateTheBatchSize) {
  TestProgram program;
  program.Feed("x", RandomTensor({3, 2 * kLongRow}));
  program.Op("shape", {{"Input", "x"}}, {{"Out", "dims"}});
  program.Op("fill_constant", {{"ShapeTensor", "dims"}}, {{"Out", "twos"}}, {{"value", 2.0}});
  program.Op("fill_any_like", {{"X", "x"}}, {{"Out", "threes"}}, {{"value", 3.0}});
  program.Op("concat", {{"X", "twos"}, {"X", "x"}, {"X", "threes"}}, {{"Out", "y"}}, {{"axis", 1}});
  EXPECT_THAT(CompareWithWhole(program, {"y"}), HasSubstr("3 groups of 1"));
}

// In each of these "y" has the dims of "x" or scales with them, and yet depends on other samples.
TEST(Batches, RunWholeWhereSamplesMix) {
  using Writer = void (*)(TestProgram&);
  const std::pair<const char*, Writer> cases[] = {
      {"a softmax across them",
       [](TestProgram& p) {
         p.Op("softmax", {{"X", "x"}}, {{"Out", "y"}}, {{"axis", 0}});
       }},
      {"a layer norm of all",
       [](TestProgram& p) {
         p.Op("layer_norm", {{"X", "x"}}, {{"Y", "y"}}, {{"begin_norm_axis", 0}});
       }},
      {"their mean",
       [](TestProgram& p) {
         p.Op("reduce_mean", {{"X", "x"}}, {{"Out", "mean"}}, {{"dim", {0}}, {"keep_dim", true}});
         p.Op("elementwise_sub", {{"X", "x"}, {"Y", "mean"}}, {{"Out", "y"}});
       }},
      {"an op that states nothing",
       [](TestProgram& p) {
         p.Op("flip", {{"X", "x"}}, {{"Out", "y"}}, {{"axis", {0}}});
       }},
      {"the batch twice",
       [](TestProgram& p) {
         p.Op("concat", {{"X", "x"}, {"X", "x"}}, {{"Out", "y"}});
       }},
      {"a shift by a sample",
       [](TestProgram& p) {
         p.Op("pad", {{"X", "x"}}, {{"Out", "y"}}, {{"paddings", {1, -1, 0, 0, 0, 0}}});
       }},
      {"a constant for each place",
       [](TestProgram& p) {
         p.Weight("w", RandomTensor({4, 1, 1}));
         p.Op("elementwise_add", {{"X", "x"}, {"Y", "w"}}, {{"Out", "y"}});
       }},
      {"the samples along another axis",
       [](TestProgram& p) {
         p.Op("reduce_max", {{"X", "x"}}, {{"Out", "top"}}, {{"dim", {2}}});
         p.Op("slice", {{"Input", "top"}}, {{"Out", "top"}},
              {{"axes", {1}}, {"starts", {0}}, {"ends", {1}}});
         p.Op("elementwise_add", {{"X", "x"}, {"Y", "top"}}, {{"Out", "y"}});
       }},
      {"a reshape that pairs them",
       [](TestProgram& p) {
         p.Op("reshape2", {{"X", "x"}}, {{"Out", "v"}}, {{"shape", {-1, 2 * kLongRow}}});
         p.Op("softmax", {{"X", "v"}}, {{"Out", "y"}});
       }},
      {"the batch size as a number",
       [](TestProgram& p) {
         WriteBatchSize(p);
         p.Op("cast", {{"X", "size"}}, {{"Out", "n"}},
              {{"out_dtype", static_cast<int>(DataType::kFloat32)}});
         p.Op("elementwise_div", {{"X", "x"}, {"Y", "n"}}, {{"Out", "y"}});
       }},
      {"the batch size as a position",
       [](TestProgram& p) {
         WriteBatchSize(p);
         p.Op("scale", {{"X", "size"}}, {{"Out", "end"}}, {{"bias", 8000.0}});
         p.Op("slice", {{"Input", "x"}, {"StartsTensor", "size"}, {"EndsTensor", "end"}},
              {{"Out", "y"}}, {{"axes", {2}}});
       }},
      {"the batch's own statistics", [](TestProgram& p) {
         p.Fill("ones", {4}, 1);
         p.Op("batch_norm",
              {{"X", "x"},
               {"Scale", "ones"},
               {"Bias", "ones"},
               {"Mean", "ones"},
               {"Variance", "ones"}},
              {{"Y", "y"}});
       }}};
  for (const auto& [name, write] : cases) {
    SCOPED_TRACE(name);
    TestProgram program;
    program.Feed("x", RandomTensor({4, 4, kLongRow / 4}));
    write(program);
    EXPECT_THAT(CompareWithWhole(program, {"y"}), Not(HasSubstr("groups")));
  }
}

TEST(Batches, RunWholeWithALoDOrAFixedSize) {
  const Tensor x = RandomTensor({3, kLongRow});
  for (const bool has_lod : {true, false}) {
    TestProgram program;
    program.Feed("x", has_lod ? x.WithLoD({{0, 1, 3}}) : x, !has_lod);
    program.Op("abs", {{"X", "x"}}, {{"Out", "y"}});
    EXPECT_THAT(CompareWithWhole(program, {"y"}), Not(HasSubstr("groups")));
  }
}

class BatchSession : public ::testing::Test {
 protected:
  BatchSession() {
    program_.Feed("ids", Tensor(DataType::kInt64, {3, 64}));
    program_.Weight("table", RandomTensor({5, 512}));
    program_.Op("lookup_table_v2", {{"W", "table"}, {"Ids", "ids"}}, {{"Out", "rows"}});
    program_.Op("abs", {{"X", "rows"}}, {{"Out", "rows"}});
    program_.Op("reduce_max", {{"X", "rows"}}, {{"Out", "y"}}, {{"dim", {1}}});
  }

  static std::vector<NamedTensor> Ids(int64_t samples) {
    std::vector<int64_t> ids(samples * 64);
    for (int64_t i = 0; i < std::ssize(ids); ++i) ids[i] = i / 64 % 5;
    return {{"ids", Tensor::From({samples, 64}, ids)}};
  }
  Tensor Expected(int64_t samples) const {
    return Session(program_.Load({.optimize = false})).Run(Ids(samples))[0].Clone();
  }

  TestProgram program_;
};

TEST_F(BatchSession, FollowsTheBatchFromRunToRun) {
  Session session(program_.Load(), {.threads = 4});
  for (const int64_t samples : {6, 1, 2, 0, 9, 6}) {
    if (samples == 0) {
      EXPECT_EQ(session.Run(Ids(0))[0].numel(), 0);
      continue;
    }
    ExpectTensor(session.Run(Ids(samples))[0], Expected(samples));
    EXPECT_EQ(session.DescribePlan().starts_with("The batch"), samples > 1);
  }
}

TEST(Batches, ThatFitAllocateNothingThoughTheirShapesChange) {
  TestProgram program;
  WriteLineReader(program, RandomTensor({3, 3, 15, 45}));
  const std::vector<NamedTensor> smaller = {{"x", RandomTensor({2, 3, 15, 41})}};
  Session session(program.Load({.fetch = {"y"}}), {.threads = 1});
  session.Run(program.feeds);
  const int64_t before = AllocationCount();
  session.Run(smaller);
  session.Run(program.feeds);
  EXPECT_EQ(AllocationCount(), before);
}

TEST(Batches, ShareTheirMemoryWithASampleThatRunsAlone) {
  TestProgram program;
  WriteLineReader(program, RandomTensor({3, 3, 15, 45}));
  const std::vector<NamedTensor> alone = {{"x", RandomTensor({1, 3, 15, 45})}};
  const Tensor expected = Session(program.Load({.fetch = {"y"}})).Run(alone)[0].Clone();
  Session session(program.Load({.fetch = {"y"}}), {.threads = 1});
  const Tensor batch = session.Run(program.feeds)[0].Clone();
  ASSERT_THAT(session.DescribePlan(), HasSubstr("3 groups of 1"));
  for (int round = 0; round < 2; ++round) {
    const int64_t before = AllocationCount();
    const Tensor& result = session.Run(alone)[0];
    EXPECT_EQ(AllocationCount(), before);
    ExpectTensor(result, expected);
    ExpectTensor(session.Run(program.feeds)[0], batch);
  }
}

class KeptResults : public ::testing::Test {
 protected:
  static Session Open() {
    TestProgram program;
    program.Feed("x", Tensor(DataType::kFloat32, {1, 4 * kLongRow}));
    program.Op("abs", {{"X", "x"}}, {{"Out", "y"}});
    return Session(program.Load({.fetch = {"y"}}), {.threads = 2});
  }
  // Returns a result whose elements must all be `value`.
  Tensor Keep(int64_t samples, float value) {
    Tensor x(DataType::kFloat32, {samples, 4 * kLongRow});
    std::ranges::fill(x.mutable_span<float>(), -value);
    session_.Run({{"x", x}});
    return session_.KeepOutput("y");
  }
  static bool Holds(const Tensor& result, float value) {
    return std::ranges::count(result.span<float>(), value) == result.numel();
  }

  Session session_ = Open();
};

TEST_F(KeptResults, OutlastLaterRunsAndTheSession) {
  std::vector<Tensor> kept;
  for (const int64_t samples : {3, 3, 3, 1, 5, 2}) {
    kept.push_back(Keep(samples, static_cast<float>(kept.size())));
    EXPECT_EQ(kept.back().dims()[0], samples);
    EXPECT_EQ(kept.back().raw() == session_.Output("y").raw(), samples > 1);
  }
  session_.Run({{"x", kept[4]}});
  session_ = Open();
  for (size_t i = 0; i < kept.size(); ++i) EXPECT_TRUE(Holds(kept[i], static_cast<float>(i))) << i;
}

TEST_F(KeptResults, TakeTurnsInTwoBuffersWhileAnotherThreadReadsTheLast) {
  std::set<const void*> buffers;
  Tensor last = Keep(3, 0);
  for (int run = 1; run < 8; ++run) {
    std::thread reader([result = std::exchange(last, {}), run]() mutable {
      EXPECT_TRUE(Holds(std::exchange(result, {}), static_cast<float>(run - 1)));
    });
    last = Keep(3, static_cast<float>(run));
    buffers.insert(last.raw());
    reader.join();
  }
  EXPECT_LE(buffers.size(), 2);
}

TEST_F(BatchSession, AFaultInOneSampleIsReportedForTheWholeBatch) {
  Session session(program_.Load(), {.threads = 3});
  std::vector<NamedTensor> feeds = Ids(4);
  feeds[0].tensor.mutable_span<int64_t>()[200] = 5;
  const std::string error = ErrorOf([&] { session.Run(feeds); });
  EXPECT_THAT(error, HasSubstr("Ids: 'ids' int64 [4, 64]"));
  ExpectTensor(session.Run(Ids(4))[0], Expected(4));
}

TEST_F(BatchSession, ABatchNeedsTheMemoryOfOneGroupOnAnyThreads) {
  const ModelOptions tight{.max_memory = 400 << 10};
  for (const int threads : {1, 8}) {
    ExpectTensor(Session(program_.Load(tight), {.threads = threads}).Run(Ids(16))[0], Expected(16));
  }
}

TEST_F(BatchSession, StopsWhenAskedAndAsksOnlyTheCaller) {
  Session session(program_.Load(), {.threads = 3});
  const std::vector<NamedTensor> feeds = Ids(20000);
  const auto should_stop = [caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return true;
  };
  EXPECT_THAT(ErrorOf([&] { session.Run(feeds, {.should_stop = should_stop}); }),
              HasSubstr("cancelled"));
  ExpectTensor(session.Run(Ids(4))[0], Expected(4));
}

TEST_F(BatchSession, AnObserverSeesTheWholeBatch) {
  Session session(program_.Load());
  session.Run(Ids(4));
  std::vector<int64_t> rows;
  const auto observer = [&rows](const StepEvent& step) {
    rows.push_back(step.outputs()[0].tensor.dims()[0]);
  };
  ExpectTensor(session.Run(Ids(4), {.observer = observer})[0], Expected(4));
  EXPECT_THAT(rows, ::testing::ElementsAre(4, 4, 4));
}

}  // namespace
}  // namespace oar::testing
