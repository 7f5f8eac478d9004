#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <thread>

#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

constexpr int64_t kDraws = 20'000;

// A thread reads the seed when it first draws.
void WithSeed(const char* seed, const std::function<void()>& body) {
  setenv("OAR_SEED", seed, 1);  // NOLINT(concurrency-mt-unsafe)
  std::thread(body).join();
  unsetenv("OAR_SEED");  // NOLINT(concurrency-mt-unsafe)
}

// Many rows, all alike.
Tensor Rows(std::initializer_list<double> row) {
  Tensor rows(DataType::kFloat64, {kDraws, std::ssize(row)});
  auto* elements = static_cast<double*>(rows.mutable_raw());
  for (int64_t i = 0; i < kDraws; ++i) elements = std::copy(row.begin(), row.end(), elements);
  return rows;
}

template <class T>
std::vector<double> ColumnMeans(const Tensor& rows) {
  std::vector<double> means(rows.dims()[1]);
  for (int64_t i = 0; i < rows.numel(); ++i) {
    means[i % means.size()] += static_cast<double>(rows.span<T>()[i]) / kDraws;
  }
  return means;
}

// The numbers are those of Paddle 2.6.2 and 3.3.1, which ran these ops after paddle.seed(2024).
TEST(Sampling, FollowsPaddleFromTheSameSeed) {
  WithSeed("2024", [] {
    const Tensor weights = F32({2, 4}, {1, 2, 3, 4, 5, 0, 1, 2});
    const LoD lod{{0, 1, 3}};
    const std::vector<OpCase> ops{
        {"multinomial",
         {{"X", weights}},
         {{"num_samples", 6}, {"replacement", true}},
         {{"Out", I64({2, 6}, {3, 1, 1, 0, 3, 2, 2, 0, 2, 3, 2, 0})}}},
        {"multinomial",
         {{"X", weights}},
         {{"num_samples", 3}},
         {{"Out", I64({2, 3}, {2, 3, 0, 3, 0, 2})}}},
        {"bernoulli",
         {{"X", F32({6}, {0.2, 0.5, 0.5, 0.5, 0.8, 0.8})}},
         {},
         {{"Out", F32({6}, {0, 0, 0, 1, 1, 1})}}},
        {"poisson", {{"X", F32({4}, {0, 0.5, 4, 100})}}, {}, {{"Out", F32({4}, {0, 0, 4, 89})}}},
        {"exponential",
         {{"X", F32({3}, {0, 0, 0}, lod)}},
         {{"lambda", 2}},
         {{"Out", F32({3}, {0.4946784, 0.1315274, 0.0530127}, lod)}}},
        {"randperm", {}, {{"n", 6}}, {{"Out", I64({6}, {3, 0, 4, 5, 2, 1})}}},
        {"gumbel_softmax",
         {{"X", F32({3}, {0, 1, 2})}},
         {{"temperature", 2}},
         {{"Out", F32({3}, {0.1797277, 0.1907929, 0.6294795})}}},
    };
    for (const OpCase& op : ops) {
      SCOPED_TRACE(op.type);
      ExpectTensor(RunOp(op)[0], op.outputs[0].tensor, 1e-6);
    }
  });
}

TEST(Sampling, DiffersFromRunToRunWithoutASeed) {
  WithSeed("", [] {
    TestProgram program;
    program.Op("randperm", {}, {{"Out", "order"}}, {{"n", 100}});
    Session session(program.Load({.fetch = {"order"}}));
    const Tensor first = session.Run({})[0].Clone();
    EXPECT_NE(std::memcmp(first.raw(), session.Run({})[0].raw(), first.bytes()), 0);
  });
}

TEST(Sampling, RefusesASeedThatIsNoNumber) {
  WithSeed("7x", [] { ExpectOpFails({"randperm", {}, {{"n", 2}}}, "OAR_SEED is '7x'"); });
}

TEST(Sampling, HasTheMeansOfItsDistributions) {
  WithSeed("1", [] {
    const Tensor shapes = Rows({0.5, 1.5, 2}).WithLoD(LoD{{0, kDraws}});
    const Tensor gammas = RunOp({"standard_gamma", {{"x", shapes}}})[0];
    EXPECT_THAT(ColumnMeans<double>(gammas), Pointwise(DoubleNear(0.05), {0.5, 1.5, 2.0}));
    EXPECT_TRUE(gammas.lod() == shapes.lod());
    EXPECT_THAT(ColumnMeans<double>(RunOp({"dirichlet", {{"Alpha", shapes}}})[0]),
                Pointwise(DoubleNear(0.01), {0.125, 0.375, 0.5}));
    const OpCase binomial{"binomial", {{"count", Rows({4, 100})}, {"prob", Rows({0.25, 0.9})}}};
    EXPECT_THAT(ColumnMeans<int64_t>(RunOp(binomial)[0]), Pointwise(DoubleNear(0.1), {1.0, 90.0}));
  });
}

TEST(Sampling, RefusesWhatIsNoDistribution) {
  const Tensor sparse = F32({3}, {1, 0, 1});
  ExpectOpFails({"multinomial", {{"X", sparse}}, {{"num_samples", 3}}}, "has 2 weights above 0");
  ExpectOpFails({"multinomial", {{"X", sparse}}, {{"num_samples", 0}}}, "must be above 0");
  ExpectOpFails({"multinomial", {{"X", F32({0}, {})}}}, "has 0 weights above 0");
  ExpectOpFails({"multinomial", {{"X", F32({2}, {1, NAN})}}}, "finite and not negative");
  ExpectOpFails({"bernoulli", {{"X", F32({1}, {1.5})}}}, "from 0 to 1");
  ExpectOpFails({"poisson", {{"X", F32({1}, {INFINITY})}}}, "a mean must be");
  ExpectOpFails({"gumbel_softmax", {{"X", sparse}}, {{"temperature", 0}}}, "must be above 0");
}

TEST(Sampling, AnEmptyAxisOfClassesGivesAnEmptyResult) {
  ExpectOp({"gumbel_softmax", {{"X", F32({4, 0}, {})}}, {}, {{"Out", F32({4, 0}, {})}}});
}

// How often each of four classes is drawn.
std::vector<double> Frequencies(const OpCase& op) {
  const Tensor ids = RunOp(op)[0];
  std::vector<double> frequencies(4);
  for (int64_t i = 0; i < kDraws; ++i) frequencies.at(ids.span<int64_t>()[i]) += 1.0 / kDraws;
  return frequencies;
}

TEST(SamplingId, DrawsByProbability) {
  EXPECT_THAT(Frequencies({"sampling_id", {{"X", Rows({0.1, 0.5, 0, 0.4})}}, {{"seed", 1}}}),
              Pointwise(DoubleNear(0.015), {0.1, 0.5, 0.0, 0.4}));
}

TEST(TopPSampling, DrawsFromTheLikeliest) {
  OpCase op{"top_p_sampling",
            {{"x", Rows({0.15, 0.5, 0.05, 0.3})}, {"ps", Rows({0.6})}},
            {{"seed", 1}},
            {{"ids", {}}}};
  EXPECT_THAT(Frequencies(op), Pointwise(DoubleNear(0.015), {0.0, 0.5 / 0.6, 0.0, 0.1 / 0.6}));
  op.attrs["mode"] = "non-truncated";
  EXPECT_THAT(Frequencies(op), Pointwise(DoubleNear(0.015), {0.0, 0.5 / 0.8, 0.0, 0.3 / 0.8}));
  op.inputs.push_back({"threshold", Rows({0.4})});
  EXPECT_THAT(Frequencies(op), Pointwise(DoubleNear(1e-9), {0.0, 1.0, 0.0, 0.0}));
}

TEST(TopPSampling, ListsTheLikeliest) {
  const std::vector<NamedTensor> inputs{{"x", F32({2, 3}, {0.25, 0.5, 0.25, 0, 0.125, 0.875})},
                                        {"ps", F32({2}, {0, 0.5})},
                                        {"topp_seed", I64({2, 1}, {3, 4})}};
  ExpectOp({"top_p_sampling",
            inputs,
            {{"k", 2}},
            {{"out", F32({2, 1}, {0.5, 0.875})},
             {"ids", I64({2, 1}, {1, 2})},
             {"topk_scores", F32({2, 2}, {0.5, 0.25, 0.875, 0.125})},
             {"topk_ids", I64({2, 2}, {1, 0, 2, 1})}}});
  ExpectOpFails({"top_p_sampling", inputs, {{"k", 4}}}, "only 3 classes");
}

}  // namespace
}  // namespace oar::testing
