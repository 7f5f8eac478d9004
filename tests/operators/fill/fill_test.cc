#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::HasSubstr;

template <class T>
void ExpectEachFillOf(T seven) {
  const DataType dtype = kDataTypeOf<T>;
  const LoD lod{{0, 1, 2}, {0, 0, 3}};
  const Tensor sevens = Tensor::From<T>({3, 1}, {seven, seven, seven});
  const Tensor zeros = Tensor::From<T>({3, 1}, {T{}, T{}, T{}}, lod);
  const Tensor floats = F32({3, 1}, {1, NAN, 3}, lod);
  const Attributes listed{{"shape", {3, 1}}, {"dtype", dtype}, {"value", {7, 7, 7}}};
  ExpectOps({
      {"fill_constant", {}, {{"shape", {3, 1}}, {"dtype", dtype}, {"value", 7}}, {{"Out", sevens}}},
      {"fill_constant",
       {{"ValueTensor", Tensor::From<T>({1}, {seven})}},
       {{"shape", {3, 1}}, {"dtype", dtype}},
       {{"Out", sevens}}},
      {"fill_zeros_like", {{"X", sevens.WithLoD(lod)}}, {}, {{"Out", zeros}}},
      {"fill_zeros_like2", {{"X", floats}}, {{"dtype", dtype}}, {{"Out", zeros}}},
      {"fill_any_like", {{"X", zeros}}, {{"value", 7}}, {{"Out", sevens.WithLoD(lod)}}},
      {"fill_constant_batch_size_like",
       {{"Input", floats.WithLoD({})}},
       {{"shape", {-1, 1}}, {"dtype", dtype}, {"value", 7}},
       {{"Out", sevens}}},
      {"fill", {}, listed, {{"Out", sevens}}},
      {"assign_value",
       {},
       {{"shape", {3, 1}}, {"dtype", dtype}, {"values", {7, 7, 7}}},
       {{"Out", sevens}}},
  });
  TestProgram program;
  program.State("w", dtype, {3, 1});
  program.Op("zero_initializer", {{"Ref", "w"}}, {{"Out", "w"}});
  for (const ModelOptions& mode : EachMode()) ExpectTensor(program.Run(mode)[0], zeros.WithLoD({}));
}

TEST(Fills, ServeEveryType) {
  ExpectEachFillOf(true);
  ExpectEachFillOf<int8_t>(7);
  ExpectEachFillOf<int16_t>(7);
  ExpectEachFillOf<int32_t>(7);
  ExpectEachFillOf<int64_t>(7);
  ExpectEachFillOf<uint8_t>(7);
  ExpectEachFillOf<uint16_t>(7);
  ExpectEachFillOf<uint32_t>(7);
  ExpectEachFillOf<uint64_t>(7);
  ExpectEachFillOf(Float16(7));
  ExpectEachFillOf(BFloat16(7));
  ExpectEachFillOf(7.0F);
  ExpectEachFillOf(7.0);
  ExpectEachFillOf(Complex64{7});
  ExpectEachFillOf(Complex128{7});
}

TEST(FillConstant, TakesTheShapeAndValueThatRankHighest) {
  const Attributes stated{{"shape", {1}}, {"value", 1}, {"str_value", "2"}};
  const NamedTensor first{"ShapeTensorList", I64({1}, {2})};
  const NamedTensor second{"ShapeTensorList", I32({}, {1})};
  ExpectOps({
      {"fill_constant", {}, {}, {{"Out", F32({}, {0})}}},
      {"fill_constant", {}, {{"shape", {2, 0}}}, {{"Out", F32({2, 0}, {})}}},
      {"fill_constant", {}, stated, {{"Out", F32({1}, {2})}}},
      {"fill_constant", {{"ValueTensor", F32({1}, {3})}}, stated, {{"Out", F32({1}, {3})}}},
      {"fill_constant", {first, second}, stated, {{"Out", F32({2, 1}, {2, 2})}}},
      {"fill_constant",
       {first, {"ShapeTensor", I32({1}, {3})}},
       stated,
       {{"Out", F32({3}, {2, 2, 2})}}},
      {"fill_constant",
       {},
       {{"str_value", "9007199254740993"}, {"dtype", DataType::kInt64}},
       {{"Out", I64({}, {9007199254740993})}}},
      {"fill_constant", {}, {{"str_value", "-inf"}}, {{"Out", F32({}, {-INFINITY})}}},
  });
}

TEST(Fills, RefuseWhatCannotBe) {
  ExpectOpFails({"fill_constant", {}, {{"shape", {2, -1}}}}, "negative dim -1");
  ExpectOpFails({"fill_constant", {{"ShapeTensor", I64({1}, {-3})}}}, "negative dim -3");
  ExpectOpFails({"fill_constant", {}, {{"shape", {1LL << 32, 1LL << 32}}}}, "too large");
  ExpectOpFails({"fill_constant", {}, {{"shape", {1 << 22, 1 << 22}}}}, "out of memory");
  ExpectOpFails({"fill_constant", {}, {{"value", 300}, {"dtype", DataType::kUInt8}}},
                "300 does not fit in uint8");
  ExpectOpFails(
      {"fill_constant", {{"ValueTensor", F32({1}, {NAN})}}, {{"dtype", DataType::kInt32}}},
      "nan does not fit");
  ExpectOpFails({"fill_constant", {{"ValueTensor", F32({2}, {1, 2})}}}, "one element");
  ExpectOpFails({"fill_constant", {}, {{"str_value", "1.5abc"}}}, "'1.5abc' is not a number");
  ExpectOpFails({"fill_constant", {}, {{"dtype", DataType::kString}}}, "string");
  ExpectOpFails({"fill_constant", {}, {{"place_type", 4}}}, "place_type");
  ExpectOpFails({"fill_any_like", {{"X", I32({1}, {0})}}, {{"value", INFINITY}}},
                "inf does not fit");
  ExpectOpFails({"fill", {}, {{"shape", {7, 3}}, {"value", {1, 2}}}},
                "needs 21 values, but there are 2");
  ExpectOpFails({"fill_constant_batch_size_like",
                 {{"Input", F32({1}, {0})}},
                 {{"shape", {1}}, {"input_dim_idx", 1}}},
                "axis 1");
}

TEST(FillConstantBatchSizeLike, CountsSequencesAlongDimZero) {
  const NamedTensor input{"Input", F32({3, 1}, {0, 0, 0}, {{0, 1, 3}})};
  ExpectOps({
      {"fill_constant_batch_size_like",
       {input},
       {{"shape", {-1}}, {"value", 5}},
       {{"Out", F32({2}, {5, 5})}}},
      {"fill_constant_batch_size_like",
       {input},
       {{"shape", {2, -1}}, {"input_dim_idx", 1}, {"output_dim_idx", 1}},
       {{"Out", F32({2, 1}, {0, 0})}}},
  });
}

TEST(FillConstant, StaysOnTheHostWhenAsked) {
  const std::vector<std::pair<Attributes, const char*>> cases{
      {{}, "on cuda"},
      {{{"force_cpu", true}}, "on cpu"},
      {{{"place_type", 0}}, "on cpu"},
      {{{"place_type", 2}}, "on cpu"},
      {{{"force_cpu", true}, {"place_type", 1}}, "on cuda"}};
  for (auto [attrs, place] : cases) {
    attrs.insert({{"shape", {2}}, {"value", 4}});
    ExpectOp({"fill_constant", {}, attrs, {{"Out", F32({2}, {4, 4})}}});
    TestProgram program;
    program.Op("fill_constant", {}, {{"Out", "y"}}, attrs);
    EXPECT_THAT(Session(program.Load({.place = kGpu, .optimize = false})).DescribePlan(),
                HasSubstr(StrCat("fill_constant (op 0) ", place)));
  }
}

TEST(ZeroInitializer, LeavesTheVariableAsItWasWhenItFails) {
  const auto attempt = [](const Dims& dims, const Scope& scope) {
    TestProgram program;
    program.State("w", DataType::kFloat32, dims);
    program.Op("zero_initializer", {{"Ref", "w"}}, {{"Out", "w"}});
    return ErrorOf([&] { Session(program.Load({.max_memory = 1 << 20}), {.scope = scope}).Run(); });
  };
  Scope scope;
  EXPECT_THAT(attempt({65536, 65536}, scope), HasSubstr("16 GiB"));
  EXPECT_THAT(attempt({0}, scope), HasSubstr("already initialised"));
  EXPECT_THAT(attempt({kUnknown}, scope), HasSubstr("all its dims"));
  EXPECT_TRUE(scope.names().empty());
  scope.Set("w", F32({1}, {5}));
  EXPECT_THAT(attempt({1}, scope), HasSubstr("already initialised"));
  ExpectTensor(scope.Get("w"), F32({1}, {5}));
  ExpectOpFails({"zero_initializer", {{"Ref", F32({1}, {0})}}}, "persistable");
}

std::vector<float> Draw(const std::string& type, Attributes attrs) {
  attrs.insert({"shape", {20'000}});
  const Tensor drawn = RunOp({type, {}, attrs})[0];
  return {drawn.span<float>().begin(), drawn.span<float>().end()};
}

void ExpectMoments(const std::vector<float>& numbers, double mean, double deviation) {
  const auto count = static_cast<double>(numbers.size());
  const double seen = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
  const double squares =
      std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0) / count;
  EXPECT_NEAR(seen, mean, 0.05);
  EXPECT_NEAR(std::sqrt(squares - seen * seen), deviation, 0.05);
}

TEST(RandomFills, FollowTheirDistributionsAndSeeds) {
  ExpectMoments(Draw("uniform_random", {{"seed", 1}, {"min", 2}, {"max", 8}}), 5, std::sqrt(3));
  ExpectMoments(Draw("gaussian_random", {{"seed", 1}, {"mean", -3}, {"std", 2}}), -3, 2);
  ExpectMoments(Draw("truncated_gaussian_random", {{"seed", 1}}), 0, 0.8796);
  EXPECT_EQ(Draw("uniform_random", {{"seed", 5}}), Draw("uniform_random", {{"seed", 5}}));
  EXPECT_NE(Draw("uniform_random", {}), Draw("uniform_random", {}));
  ExpectOps({
      {"uniform_random",
       {},
       {{"shape", {2, 2}}, {"min", 3}, {"max", 3}, {"diag_num", 2}, {"diag_step", 2}},
       {{"Out", F32({2, 2}, {1, 3, 3, 1})}}},
      {"randint", {}, {{"shape", {2}}, {"low", 4}, {"high", 5}}, {{"Out", I64({2}, {4, 4})}}},
  });
  ExpectOpFails({"uniform_random", {}, {{"shape", {2}}, {"diag_num", 3}}}, "does not fit");
  ExpectOpFails({"uniform_random", {}, {{"min", 2}}}, "not a finite range");
}

TEST(Random, GaussianTakesItsBatchSizeFromAnInput) {
  ExpectOp({"gaussian_random_batch_size_like",
            {{"Input", RandomTensor({2, 5})}},
            {{"shape", {-1, 1}}, {"mean", 3}, {"std", 0}},
            {{"Out", F32({2, 1}, {3, 3})}}});
}

}  // namespace
}  // namespace oar::testing
