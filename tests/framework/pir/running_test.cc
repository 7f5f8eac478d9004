#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "framework/formats/stored_model.h"
#include "oar/registry.h"
#include "tests/framework/pir/pir_text.h"
#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kBool = TensorOf("bool", "1");
const std::string kIndex = TensorOf("i64", "1");
const std::string kArray = TensorOf("f32", "-1", "1.t_dense_tensor_array");

std::string ListOf(int items) {
  return Tagged("0.t_vec", List(Texts(items, TensorOf("f32", "-1"))));
}

// With passes off and on, and twice over, since a run must leave nothing behind.
void ExpectResults(const std::string& program, const std::vector<NamedTensor>& feeds,
                   const std::vector<Tensor>& expected, const std::string& params = "") {
  for (const bool optimize : {false, true}) {
    Session session(Model::FromMemory(program, params, {.optimize = optimize}));
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor>& results = session.Run(feeds);
      ASSERT_EQ(results.size(), expected.size());
      for (size_t i = 0; i < results.size(); ++i) ExpectTensor(results[i], expected[i]);
    }
  }
}

TEST(PirRunning, KeepsTheNamesAndOrderOfInputsAndResults) {
  const std::string program = Program({Data({1}, "feed"), Data({2}, "b"),
                                       Op("1.subtract", {1, 2}, {{3}}), Fetch(2, 1), Fetch(3, 0)});
  const Model model = Model::FromMemory(program, "");
  EXPECT_EQ(model.inputs()[0].name, "feed");
  EXPECT_EQ(model.inputs()[1].name, "b");
  EXPECT_EQ(model.outputs()[0].name, "out0");
  EXPECT_EQ(model.outputs()[1].name, "out1");
  ExpectResults(program, {{"feed", F32({1}, {5})}, {"b", F32({1}, {2})}},
                {F32({1}, {3}), F32({1}, {2})});
}

TEST(PirRunning, TakesAFeedOfOtherDimsThanItDeclares) {
  const Tensor three = F32({3}, {1, 2, 3});
  for (const char* source : {"1.data", "1.feed"}) {
    ExpectResults(
        Program({Op(source, {}, {{1, TensorOf("f32", "2")}}, {Text("name", "x")}), Fetch(1)}),
        {{"x", three}}, {three});
  }
}

TEST(PirRunning, ReadsParametersAndPersistableData) {
  const std::string weight = StrCat(R"({"#":"p","A":[0,1,1,"w"],"OA":[1,0,1],"O":{"%":1,"TT":)",
                                    TensorOf("f32", "2"), "}}");
  std::string buffer = Data({2, TensorOf("f32", "2")}, "b");
  buffer.insert(1, R"("OA":[)" + Array("persistable", "0.a_bool", {"true"}) + "],");
  ExpectResults(Program({weight, buffer, Op("1.subtract", {1, 2}, {{3}}), Fetch(3)}), {},
                {F32({2}, {9, 18})},
                SerializeWeights({{"b", F32({2}, {1, 2})}, {"w", F32({2}, {10, 20})}}));
}

TEST(PirRunning, ReadsAnAttributeOfAnyWidthInEveryVersion) {
  for (int version = 1; version <= 4; ++version) {
    const std::string slope = Attr("negative_slope", version < 4 ? "0.a_f32" : "0.a_f64", "0.5");
    ExpectResults(
        Program({Data({1}, "x"), Op("1.leaky_relu", {1}, {{2}}, {slope}), Fetch(2)}, version),
        {{"x", F32({2}, {-4, 4})}}, {F32({2}, {-2, 4})});
  }
}

TEST(PirRunning, ReadsNumbersThatAreNotFinite) {
  const std::string full =
      Op("1.full", {}, {{1}},
         {Attr("shape", "1.a_intarray", "[2]"), R"({"N":"value","AT":{"#":"0.a_f64","VD":"-INF"}})",
          Text("dtype", "float32", "1.a_dtype")});
  ExpectResults(Program({full, Fetch(1)}), {}, {F32({2}, {-INFINITY, -INFINITY})});
}

TEST(PirRunning, TakesAnAttributeFromAConstantOrFromAnyOtherValue) {
  ExpectResults(Program({Data({1}, "x"), Data({2, kIndex}, "rows"), IntArray(3, {"-1", "1"}),
                         Op("1.reshape", {1, 3}, {{4}, {5}}), Full(6, -1, "int64"),
                         Op("0.combine", {2, 6}, {{7, ListOf(2)}}), Op("1.reshape", {1, 7}, {{8}}),
                         Fetch(4, 0), Fetch(8, 1), Fetch(3, 2)}),
                {{"x", F32({4}, {1, 2, 3, 4})}, {"rows", I64({1}, {2})}},
                {F32({4, 1}, {1, 2, 3, 4}), F32({2, 2}, {1, 2, 3, 4}), I64({2}, {-1, 1})});
}

TEST(PirRunning, RoundsAConstantToItsOwnType) {
  ExpectResults(Program({Data({1, TensorOf("f64", "1")}, "x"), Full(2, 0.1),
                         Op("1.scale", {1, 2}, {{3}}), Fetch(3)}),
                {{"x", F64({1}, {1})}}, {F64({1}, {0.1F})});
}

TEST(PirRunning, ARangeHasItsOwnType) {
  ExpectResults(
      Program({Data({1}, "x"), Full(2, 1), Full(3, 3),
               Op("1.arange", {2, 3, 2}, {{4}}, {Text("dtype", "int64", "1.a_dtype")}), Fetch(4)}),
      {{"x", F32({2}, {1.5, 2.5})}}, {I64({2}, {1, 2})});
}

TEST(PirRunning, ALinearLayerFromAGpuBuildIsAProductAndASum) {
  const auto linear = [](int id, const char* transposed) {
    return Op("1.linear_v2", {1, 2, 1}, {{id}}, {Attr("transpose_weight", "0.a_bool", transposed)});
  };
  ExpectResults(Program({Data({1}, "x"), Data({2, TensorOf("f32", "2,2")}, "w"), linear(3, "false"),
                         linear(4, "true"), Fetch(3, 0), Fetch(4, 1)}),
                {{"x", F32({2}, {1, 10})}, {"w", F32({2, 2}, {1, 2, 3, 4})}},
                {F32({2}, {32, 52}), F32({2}, {22, 53})});
}

TEST(PirRunning, AVarianceFromAGpuBuildTakesItsCorrection) {
  const auto attrs = [](const Texts& axes, const char* correction) {
    return Texts{Array("axis", "0.a_i64", axes), Attr("keepdim", "0.a_bool", "false"),
                 Attr("correction", "0.a_f64", correction)};
  };
  ExpectResults(
      Program({Data({1, TensorOf("f32", "2,2")}, "x"), Op("1.var", {1}, {{2}}, attrs({"1"}, "1")),
               Op("1.std", {1}, {{3}}, attrs({}, "0")), Fetch(2, 0), Fetch(3, 1)}),
      {{"x", F32({2, 2}, {1, 5, 5, 1})}}, {F32({2}, {8, 8}), F32({}, {2})});
}

TEST(PirRunning, ANanSumFromAGpuBuildKeepsInfinities) {
  const Texts attrs{Array("axis", "0.a_i64", {"1"}), Attr("keepdim", "0.a_bool", "false")};
  ExpectResults(Program({Data({1, TensorOf("f32", "3,2")}, "x"), Op("1.nansum", {1}, {{2}}, attrs),
                         Fetch(2)}),
                {{"x", F32({3, 2}, {1, 5, NAN, 2, INFINITY, NAN})}}, {F32({3}, {6, 2, INFINITY})});
}

TEST(PirRunning, TakesAsAnAttributeWhatLaterBecameAnOperand) {
  const Texts attrs{Attr("p", "0.a_f32", "0.25"), Attr("is_test", "0.a_bool", "true"),
                    Text("mode", "downgrade_in_infer")};
  ExpectResults(Program({Data({1}, "x"), Op("1.dropout", {1, 0}, {{2}, {3}}, attrs), Fetch(2)}),
                {{"x", F32({1}, {8})}}, {F32({1}, {6})});
}

TEST(PirRunning, PacksAndUnpacksLists) {
  ExpectResults(
      Program({Data({1}, "x"), Full(2, 0, "int64"),
               Op("1.split_with_num", {1, 2}, {{3, ListOf(2)}}, {Attr("num", "0.a_i32", "2")}),
               Op("0.split", {3}, {{4}, {5}}),
               Op("0.slice", {3}, {{6}}, {Attr("index", "0.a_i32", "1")}),
               Op("0.combine", {6, 4, 5}, {{7, ListOf(3)}}), Op("1.concat", {7, 2}, {{8}}),
               Fetch(8)}),
      {{"x", F32({2}, {1, 2})}}, {F32({3}, {2, 1, 2})});
}

TEST(PirRunning, AnOpInPlaceChangesItsOperandEvenIfThatIsAConstant) {
  ExpectResults(Program({Data({1}, "x"), Full(2, 3), Op("1.scale", {1, 2}, {{3}}),
                         Op("1.add_", {2, 1}, {{4}}), Op("1.scale", {1, 2}, {{5}}), Fetch(3, 0),
                         Fetch(4, 1), Fetch(5, 2)}),
                {{"x", F32({1}, {2})}}, {F32({1}, {6}), F32({1}, {5}), F32({1}, {10})});
}

TEST(PirRunning, TakesOneBranch) {
  const std::string program =
      Program({Data({1}, "x"), Data({2, kBool}, "c"), Full(3, 7),
               Op("1.if", {2}, {{4}, {5}}, {},
                  {Region({Op("1.add", {1, 1}, {{6}}), Yield({6, 1})}), Region({Yield({3, 3})})}),
               Fetch(4, 0), Fetch(5, 1)});
  const Tensor x = F32({2}, {1, 2});
  ExpectResults(program, {{"x", x}, {"c", Bool({1}, {true})}}, {F32({2}, {2, 4}), x});
  ExpectResults(program, {{"x", x}, {"c", Bool({1}, {false})}}, {F32({1}, {7}), F32({1}, {7})});
}

TEST(PirRunning, LoopValuesChangeAllAtOnce) {
  // while a < limit: a, b = a + b, a
  const std::string body = Region(
      {Op("1.add", {-1, -2}, {{7}}), Op("1.less_than", {7, 1}, {{8, kBool}}), Yield({8, 7, -1})},
      {{-1}, {-2}});
  const std::string program =
      Program({Data({1}, "limit"), Full(2, 1), Op("1.less_than", {2, 1}, {{4, kBool}}),
               Op("1.while", {4, 2, 2}, {{5}, {6}}, {}, {body}), Fetch(5, 0), Fetch(6, 1)});
  ExpectResults(program, {{"limit", F32({1}, {20})}}, {F32({1}, {21}), F32({1}, {13})});
  ExpectResults(program, {{"limit", F32({1}, {0})}}, {F32({1}, {1}), F32({1}, {1})});
}

// As Paddle exports a recurrent cell: the loop has no values, and changes outer ones in place.
Texts LoopThatListsPowers() {
  const std::string body =
      Region({Op("1.array_write_", {5, 4, 3}, {{7, kArray}}), Op("1.multiply_", {4, 1}, {{8}}),
              Op("1.increment_", {3}, {{9, kIndex}}, {Attr("value", "0.a_f32", "1")}),
              Op("1.less_than", {3, 2}, {{10, kBool}}), Op("1.assign_out_", {10, 6}, {{11, kBool}}),
              Yield({6})});
  return {Data({1}, "x"),
          Full(2, 4, "int64"),
          Full(3, 0, "int64"),
          Full(4, 1),
          Op("1.create_array", {}, {{5, kArray}}),
          Op("1.less_than", {3, 2}, {{6, kBool}}),
          Op("1.while", {6}, {}, {}, {body})};
}

TEST(PirRunning, ALoopFillsAnArrayInPlace) {
  Texts ops = LoopThatListsPowers();
  ops.insert(ops.end(), {Op("1.array_to_tensor", {5}, {{12}, {13}}, {Attr("axis", "0.a_i32", "0")}),
                         Op("1.array_length", {5}, {{14, kIndex}}), Fetch(12, 0), Fetch(14, 1)});
  ExpectResults(Program(ops), {{"x", F32({1}, {3})}}, {F32({4}, {1, 3, 9, 27}), I64({1}, {4})});
}

TEST(PirRunning, PopsAndSlicesAnArray) {
  Texts ops = LoopThatListsPowers();
  ops.insert(ops.end(),
             {Op("1.array_pop", {5}, {{12, kArray}, {13}}, {Attr("index", "0.a_i32", "-1")}),
              Op("1.array_pop", {5}, {{14, kArray}, {15}}, {Attr("index", "0.a_i32", "0")}),
              IntArray(16, {"-1"}), Op("1.slice_array_dense", {5, 16}, {{17}}), IntArray(18, {"0"}),
              Op("1.slice_array", {5, 18, 16}, {{19, kArray}}),
              Op("1.array_to_tensor", {19}, {{20}, {21}}, {Attr("axis", "0.a_i32", "0")}),
              Fetch(13, 0), Fetch(15, 1), Fetch(17, 2), Fetch(20, 3)});
  ExpectResults(Program(ops), {{"x", F32({1}, {3})}},
                {F32({1}, {27}), F32({1}, {1}), F32({1}, {9}), F32({1}, {3})});
}

TEST(PirRunning, ACustomOpFillsTheSlotsOfItsRegisteredNamesakeInOrder) {
  ExpectResults(
      Program({Data({1}, "x"), Full(2, 1), Op("3.elementwise_sub", {1, 2}, {{3}}), Fetch(3)}),
      {{"x", F32({1}, {5})}}, {F32({1}, {4})});
}

TEST(PirRunning, AnAttributeThatIsNotImplementedIsRefused) {
  const std::string program = Program(
      {Data({1}, "x"), Full(2, 0.5),
       Op("1.dropout", {1, 0, 2}, {{3}}, {Attr("is_test", "0.a_bool", "false")}), Fetch(3)});
  EXPECT_THAT([&] { Model::FromMemory(program, ""); }, ThrowsMessage<Error>(HasSubstr("is_test")));
}

}  // namespace
}  // namespace oar::testing
