#include "framework/formats/json.h"

#include <cmath>
#include <random>

#include "tests/framework/formats/formats_testing.h"

namespace oar::testing {
namespace {

const VariableInfo kMatrix{"x", DataType::kFloat32, {kUnknown, 2}};
const VariableInfo kWords{"x", DataType::kInt64, {kUnknown, 1}, 1};
const VariableInfo kParagraphs{"x", DataType::kInt64, {kUnknown, 1}, 2};
const VariableInfo kComplex{"x", DataType::kComplex64, {kUnknown}};

TEST(Json, NumbersAreExact) {
  const JsonDocument list =
      ParseJson("[-9223372036854775808, 18446744073709551615, -0, -Infinity]");
  EXPECT_EQ(list[0].GetInt64(), INT64_MIN);
  EXPECT_EQ(list[1].GetUint64(), UINT64_MAX);
  EXPECT_TRUE(std::signbit(list[2].GetDouble()));
  EXPECT_EQ(list[3].GetDouble(), -INFINITY);

  EXPECT_EQ(ParseJson("1e-400").GetDouble(), 0);
  EXPECT_THAT(ERROR_OF(ParseJson("2e308")), HasSubstr("range of float64"));

  std::mt19937_64 random(1);
  for (int trial = 0; trial < 10000; ++trial) {
    const double value =
        std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 2040) - 1100);
    char text[32];
    snprintf(text, sizeof text, "%.16e", value);
    ASSERT_EQ(ParseJson(text).GetDouble(), value) << text;
  }
}

TEST(Json, ErrorsGiveThePlace) {
  EXPECT_THAT(ERROR_OF(ParseJson("[1,\n 2 3]")), HasSubstr("line 2, column 4, before '3]'"));
  EXPECT_THAT(ERROR_OF(ParseJson("[1, 2")), HasSubstr("truncated"));
  EXPECT_THAT(ERROR_OF(ParseJson("[1,\n]")), HasSubstr("no comma after the last"));
  EXPECT_THAT(ERROR_OF(ParseJson("// A note.\n1")), HasSubstr("no comments"));
  EXPECT_THAT(ERROR_OF(ParseJson(" ")), HasSubstr("empty"));
  EXPECT_THAT(ERROR_OF(ParseJson("[1]\0[2]"s)), HasSubstr("zero byte"));
  EXPECT_THAT(ERROR_OF(ParseJson("[1] [2]")), HasSubstr("column 5"));
  EXPECT_THAT(ERROR_OF(ParseJson("[1],[2]")), HasSubstr("column 4"));
  EXPECT_THAT(ERROR_OF(ParseJson(std::string(100'000, '['))), HasSubstr("limit of 512"));
}

TEST(Json, ReadingAValueAsAnotherTypeThrows) {
  const JsonDocument document = ParseJson(R"({"a": ["b"]})");
  EXPECT_THROW(document["a"][0].GetInt64(), Error);
  EXPECT_THROW(document["a"][1], Error);
  EXPECT_THROW(document["b"], Error);
  EXPECT_EQ(FindMember(document, "b"), nullptr);
  EXPECT_EQ(JsonText(*FindMember(document, "a")), "a list");
}

TEST(JsonTensor, NestingGivesTheShapeAndTheLoD) {
  const std::tuple<const char*, VariableInfo, const char*> cases[] = {
      {"[[1, 2], [3, 4], [5.0, 6e0]]", kMatrix, "float32 [3, 2] []"},
      {"[1, 2]", kMatrix, "float32 [2] []"},
      {"3", kMatrix, "float32 [1, 1] []"},
      {"3", {}, "float32 [] []"},
      {"[]", kMatrix, "float32 [0, 2] []"},
      {"[[], []]", kMatrix, "float32 [2, 0] []"},
      {"[[1], [2]]", kWords, "int64 [2, 1] []"},
      {"[[[1], [2]], [], [[3]]]", kWords, "int64 [3, 1] [[0, 2, 2, 3]]"},
      {"[[], []]", kWords, "int64 [0, 1] [[0, 0, 0]]"},
      {"[[[[1]], [[2], [3]]], [[[4]]]]", kParagraphs, "int64 [4, 1] [[0, 2, 3], [0, 1, 3, 4]]"},
      {"[[1, 2], [3, 4], [5, 6]]", kComplex, "complex64 [3] []"},
      {"[1, 2]", kComplex, "complex64 [2] []"},
      {R"({"name": "y", "dtype": "int8", "shape": [2, 1], "lod": [[0, 2]], "data": [1, 2]})",
       kMatrix, "int8 [2, 1] [[0, 2]]"},
      {R"({"dtype": "complex128", "shape": [], "lod": [], "data": [[1, 2]]})", kMatrix,
       "complex128 [] []"},
      {R"({"outputs": [{"data": [[1], [2]], "lod": [0, 1, 2]}]})", kWords,
       "int64 [2, 1] [[0, 1, 2]]"},
  };
  for (const auto& [json, declared, layout] : cases) {
    EXPECT_EQ(Layout(ParseTensor(json, declared)), layout) << json;
  }
}

TEST(JsonTensor, ValuesAreReadInTheDeclaredType) {
  EXPECT_THAT(Values<int64_t>(ParseTensor("[[[9007199254740993], [2.0]], [[true]]]", kWords)),
              ElementsAre(9007199254740993, 2, 1));
  EXPECT_THAT(Values<float>(ParseTensor(R"([0.1, "inf", "-inf", "nan", NaN])")),
              ElementsAre(0.1F, INFINITY, -INFINITY, ::testing::IsNan(), ::testing::IsNan()));
  EXPECT_EQ(ParseTensor("[[1, -2]]", kComplex).span<Complex64>()[0].imag, -2);
}

TEST(JsonTensor, MistakesAreExplained) {
  const std::tuple<const char*, VariableInfo, const char*> cases[] = {
      {"[[1, 2], [3]]", kMatrix, "differ in length: 2 and 1"},
      {"[[1, 2], 3]", kMatrix, "found 3 where there should be a list"},
      {"[[[1]], [2]]", kWords, "found 2 where there should be a list"},
      {"[[1, null]]", kMatrix, "element 1 should be a number, but is null"},
      {R"([["1"]])", kMatrix, "is '1'"},
      {"[[1e39]]", kMatrix, "1e+39, which float32 cannot hold"},
      {"[[1], [1.5]]", kWords, "element 1 is 1.5, which int64 cannot hold"},
      {"[[9007199254740993.0]]", kWords, "cannot hold"},
      {"[[9223372036854775808]]", kWords, "cannot hold"},
      {R"([[1, {"a": 2}]])", kMatrix, "but is an object"},
      {R"({"shape": [2], "data": [[1], [2]]})", kMatrix, "but is a list"},
      {R"({"name": {"data": [1, 2]}, "data": [1, 2]})", kMatrix, "more than one 'data'"},
      {"[[1, 2, 3]]", kComplex, "a pair"},
      {"[[[[[[[[[[1]]]]]]]]]]", kMatrix, "limit of 9"},
      {R"({"shape": [1000000000000], "data": [1]})", kMatrix, "but 'data' has 1"},
      {R"({"shape": [-1], "data": [1]})", kMatrix, "negative"},
      {R"({"dtype": "float", "data": 1})", kMatrix, "'float' is not a dtype"},
      {R"({"lods": [], "data": 1})", kMatrix, "'lods' is unknown"},
      {R"({"data": 1, "data": 2})", kMatrix, "repeated"},
      {R"({"shape": [1]})", kMatrix, "no 'data'"},
      {R"({"file": "y.npy"})", kMatrix, "'y.npy': give that file"},
      {R"({"data": [[[1]]], "lod": [0, 1]})", kWords, "twice"},
      {R"({"data": [[1], [2]], "lod": [1, 1]})", kWords, "lengths"},
      {R"({"outputs": []})", kMatrix, "one entry"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT(ERROR_OF(ParseTensor(std::get<0>(test), std::get<1>(test))),
                HasSubstr(std::get<2>(test)));
  }
}

TEST(JsonTensor, LoDIsOneLevelOrAListOfThem) {
  EXPECT_EQ(ParseLoD("[0, 2, 5]"), (LoD{{0, 2, 5}}));
  EXPECT_EQ(ParseLoD("[[0, 1], [0, 5]]"), (LoD{{0, 1}, {0, 5}}));
  EXPECT_TRUE(ParseLoD("[]").empty());
  EXPECT_THAT(ERROR_OF(ParseLoD("[0, 1.5]")), HasSubstr("LoD must hold integers, but found 1.5"));
  EXPECT_THAT(ERROR_OF(ParseLoD("[[0, 1], 2]")), HasSubstr("found 2"));
  EXPECT_THAT(ERROR_OF(ParseLoD("3")), HasSubstr("found 3"));
  EXPECT_THAT(ERROR_OF(ParseLoD("[0, 3.0]")), HasSubstr("found 3.0"));
}

using JsonFile = FolderTest;

TEST_F(JsonFile, MayBeSavedAsEditorsSaveIt) {
  for (const std::string& contents :
       {"[1,\r\n2]"s, "\xef\xbb\xbf[1, 2]"s, Utf16(u"[1, 2]"), Utf16(u"[1, 2]", true),
        "\xff\xfe\0\0[\0\0\0001\0\0\0,\0\0\0002\0\0\0]\0\0\0"s}) {
    EXPECT_THAT(Values<float>(LoadTensor(Put("x", contents))), ElementsAre(1, 2));
  }
  EXPECT_THAT(ERROR_OF(LoadTensor(Put("x", Utf16(u"[\xDC00]")))), HasSubstr("surrogate"));
}

}  // namespace
}  // namespace oar::testing
