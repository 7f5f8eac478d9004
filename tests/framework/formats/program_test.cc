#include <google/protobuf/text_format.h>

#include <random>

#include "framework/core/op_info.h"
#include "framework/formats/file_limits.h"
#include "framework/formats/stored_model.h"
#include "framework/formats/wire.h"
#include "proto/oar_framework.pb.h"
#include "tests/framework/formats/formats_testing.h"

namespace oar::testing {
namespace {

using ProgramFile = FolderTest;

proto::ProgramDesc Read(std::string_view contents, const Registry& registry = Registry()) {
  return StoredModel::FromMemory(contents, "", registry).program();
}

std::string Field(int number, const std::string& payload) {
  std::string bytes;
  AppendVarint(number << 3 | 2, bytes);
  AppendVarint(payload.size(), bytes);
  return bytes + payload;
}

constexpr std::string_view kText = R"(# A comment.
blocks {
  idx: 0 parent_idx: -1 forward_block_idx: 3
  vars { name: "x" type { type: LOD_TENSOR lod_tensor { tensor { data_type: FP32 } lod_level: 2 } } }
  ops { type: "relu" inputs { parameter: "X" arguments: "x" } attrs { name: "a" type: INT i: -4 } }
}
version { version: 2006002 }
op_version_map { pair { op_name: "relu" op_version { version: 1 } } }
)";

TEST(Program, BinaryAndTextAgree) {
  const proto::ProgramDesc program = Read(kText);
  EXPECT_EQ(program.blocks(0).ops(0).attrs(0).i(), -4);
  const std::string binary = program.SerializeAsString();
  EXPECT_EQ(Read(binary).SerializeAsString(), binary);
  // The version of Fluid 1.0, the compatibility map of 1.6, and a field yet to come.
  EXPECT_EQ(
      Read(binary + Field(2, "\x08\0"s) + Field(3, "\x12\1x") + Field(99, "x")).SerializeAsString(),
      binary);
}

TEST(Program, BinaryThatStartsLikeJsonIsBinary) {
  const std::string start = "\x08\0"s;
  const std::string binary = Field(1, start + Field(9, std::string('{' - 4, ' ')));
  ASSERT_TRUE(binary.starts_with("\n{"));
  EXPECT_EQ(Read(binary).blocks_size(), 1);
}

TEST(Program, CallStacksAreDropped) {
  const auto attr = [](const std::string& name) { return Field(4, Field(1, name) + "\x10\5"); };
  const std::string op = attr("before") + attr("op_callstack") + Field(3, "relu") + attr("after");
  const proto::OpDesc read = Read(Field(1, Field(4, op))).blocks(0).ops(0);
  EXPECT_EQ(read.type(), "relu");
  ASSERT_EQ(read.attrs_size(), 2);
  EXPECT_EQ(read.attrs(0).name() + read.attrs(1).name(), "beforeafter");
}

TEST(Program, RenamedFieldsAreReadButNotInStrings) {
  const proto::VarDesc var = Read(R"(blocks { vars {  # dense_tensor isn't a string
      name: "\" dense_tensor" type { type: DENSE_TENSOR dense_tensor { legacy_lod_level: 2 } } } })")
                                 .blocks(0)
                                 .vars(0);
  EXPECT_EQ(var.name(), "\" dense_tensor");
  EXPECT_EQ(var.type().lod_tensor().lod_level(), 2);
}

TEST(Program, TextOfFluid16HasItsCompatibilityMapSkipped) {
  EXPECT_EQ(
      Read(R"(blocks {} op_compatible_map { pair { op_name: "a" } } blocks {})").blocks_size(), 2);
}

TEST(Program, TextMayBeSavedAsEditorsSaveIt) {
  const std::string utf8 = "# \u5907\rblocks {\r\n\tops { type: '\u00e9\u6a21\U0001F6F6' } }";
  const std::u16string utf16 = u"# \u5907\rblocks {\r\n\tops { type: '\u00e9\u6a21\U0001F6F6' } }";
  for (const std::string& text : {utf8, "\xef\xbb\xbf" + utf8, Utf16(utf16), Utf16(utf16, true)}) {
    EXPECT_EQ(Read(text).blocks(0).ops(0).type(), "\u00e9\u6a21\U0001F6F6");
  }
}

TEST(Program, JsonGoesToTheTranslator) {
  EXPECT_THAT(ERROR_OF(Read(Utf16(u"\n{}"))), HasSubstr("Paddle 3"));
}

TEST(Program, WhatIsNoProgramIsNamedAndNothingIsPrinted) {
  const std::string binary = Read(kText).SerializeAsString();
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"# Nothing.\n", "no 'blocks'"},
      {binary.substr(0, 20), "truncated"},
      {Field(1, "\x08\0\x1a\5"s) + "12345", "past the end of its block"},
      {Field(1, "\x08\0"s + Field(3, "\x0a\7x")), "not valid protobuf"},
      {"\7\7\7", "not a Paddle program"},
      {Field(1, Field(3, Field(1, "x") + "\x10\1")), "2017"},
      {std::string(16, '\0') + "\2", "--params"},
      {std::string(1000, '\0'), "zeros"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\n\n<!DOCTYPE html>", "HTML"},
      {"\r" + binary, "line endings"},
      {"PK\3\4", "zip"},
      {"\x1f\x8b\x08", "gzip"},
      {std::string("model/").append(251, '\0') + "ustar\0"s, "tar"},
      {"\x80\4\x95", "pickle"},
      {"(dp1\nS'program_desc_str'\n", "pickle"},
      {"\x08\x09\x12\7pytorch", "ONNX"},
      {"blocks {\n idx: 0\n opps { }\n}", "line 3"},
      {"blocks {}" + std::string(64, ' ') + "\n# \0\nblocks {}"s, "line 2"},
      {"blocks { ops { } }", "block 0, op 0 has no type"},
      {"blocks { ops { type: 'a' inputs { } } }", "'parameter'"},
      {"blocks { ops { type: 'a' attrs { type: INT } } }", "no name"},
      {"blocks { ops { type: 'a' attrs { name: 'b' i: 1 } } }", "'b' has no type"},
      {"blocks { ops { type: 'a' attrs { name: 'b' type: FLOAT i: 1 } } }", "belongs in 'f'"},
      {Field(1, Field(4, Field(3, "a") + Field(4, Field(1, "b") + "\x10\x63"))), "does not know"},
      {"blocks { vars { name: 'x' } }", "'x' has no type"},
      {"blocks { vars { name: 'x' type { type: LOD_TENSOR lod_tensor { tensor {} } } } }",
       "data_type"},
  };
  ::testing::internal::CaptureStderr();
  for (const auto& test : cases) EXPECT_THAT(ERROR_OF(Read(test.first)), HasSubstr(test.second));
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Program, PartsAreCountedBeforeTheyAreAllocated) {
  std::string arguments = Field(2, "");
  while (arguments.size() < 2 * kMaxProgramParts) arguments += arguments;
  EXPECT_THAT(ERROR_OF(Read(Field(1, Field(4, Field(1, arguments))))),
              HasSubstr("limit of 8000000"));
  EXPECT_THAT(
      ERROR_OF(Read(std::string(kMaxProgramParts + 1, '<').replace(0, 6, "blocks") + "<<<<<<")),
      HasSubstr("limit of 8000000"));
  EXPECT_THAT(ERROR_OF(Read(Field(1, Field(3, std::string(2 * kMaxProgramParts, 'x'))))),
              HasSubstr("limit of 8000000"));
}

TEST_F(ProgramFile, HugeFilesAreRefusedUnread) {
  std::filesystem::resize_file(Put("binary", "\n\2\x08\0"s), kMaxProgramBytes + 1);
  std::filesystem::resize_file(Put("text", std::string(1000, ' ')), kMaxTextBytes + 1);
  EXPECT_THAT(ERROR_OF(StoredModel::Open(Path("binary"), "", Registry())),
              HasSubstr("limit of 1 GiB"));
  EXPECT_THAT(ERROR_OF(StoredModel::Open(Path("text"), "", Registry())),
              HasSubstr("limit of 256 MiB"));
}

TEST_F(ProgramFile, RandomProgramsRoundTripAsProtobufWritesThem) {
  std::mt19937 random(1);
  const auto any_bytes = [&] {
    std::string bytes(1 + random() % (2 << random() % 16), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    return bytes;
  };
  for (int trial = 0; trial < 20; ++trial) {
    proto::ProgramDesc program;
    for (int index = 0; index <= trial % 3; ++index) {
      proto::BlockDesc& block = *program.add_blocks();
      block.set_idx(index);
      block.set_parent_idx(index - 1);
      while (random() % 8 != 0) {
        proto::OpDesc& op = *block.add_ops();
        op.set_type(any_bytes());
        proto::OpDesc::Attr& attr = *op.add_attrs();
        attr.set_name(any_bytes());
        attr.set_type(proto::FLOAT64S);
        attr.add_float64s(1.0 / static_cast<double>(random()));
      }
    }
    const std::string binary = program.SerializeAsString();
    std::string text;
    ASSERT_TRUE(google::protobuf::TextFormat::PrintToString(program, &text));
    for (const std::string& contents : {binary, text}) {
      const StoredModel stored = StoredModel::Open(Put("program", contents), "", Registry());
      EXPECT_TRUE(stored.program().SerializeAsString() == binary) << trial;
    }
  }
}

}  // namespace
}  // namespace oar::testing
