#include "tests/tools/command_fixture.h"

#include <rapidjson/reader.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "oar/error.h"

namespace oar::testing {
namespace {

std::string Declare(const std::string& name, const std::string& dtype, const std::string& dims,
                    int lod_level, bool persistable) {
  return StrCat("vars { name: '", name, "' persistable: ", persistable ? "true" : "false",
                " type { type: LOD_TENSOR lod_tensor { lod_level: ", lod_level,
                " tensor { data_type: ", dtype, " dims: [", dims, "] } } } }\n");
}

}  // namespace

void CommandTest::SetUp() {
  folder_ = ::testing::TempDir() + "/oar_XXXXXX";
  ASSERT_NE(mkdtemp(folder_.data()), nullptr);
}

void CommandTest::TearDown() { std::filesystem::remove_all(folder_); }

Outcome CommandTest::Shell(const std::string& command) const {
  const std::string script = StrCat("cd '", folder_, "' && PATH='" OAR_PROGRAM_DIR "':$PATH ",
                                    "LIB='" OAR_BINARY_DIR "/lib' SOURCE='" OAR_SOURCE_DIR "' && (",
                                    command, "\n) </dev/null >.out 2>.err");
  const int status = std::system(script.c_str());  // NOLINT: a shell is what a user has.
  return {WEXITSTATUS(status), Read(".out"), Read(".err")};
}

std::string CommandTest::Succeed(const std::string& command) const {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.out;
  EXPECT_EQ(outcome.err, "") << command;
  return outcome.out;
}

void CommandTest::Refuse(const std::string& command, std::initializer_list<std::string> words,
                         int status) const {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.err;
  for (const std::string& word : words) {
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(word)) << command;
  }
}

void CommandTest::WriteProgram(const std::string& name, const std::string& contents,
                               const std::string& second_block) const {
  std::string text = StrCat("blocks { idx: 0 parent_idx: -1\n", contents, "}\n");
  if (!second_block.empty()) text += StrCat("blocks { idx: 1 parent_idx: 0\n", second_block, "}\n");
  Write(name, text);
}

void CommandTest::Write(const std::string& name, const std::string& contents) const {
  std::ofstream(folder_ + '/' + name) << contents;
}

std::string CommandTest::Read(const std::string& name) const {
  std::ostringstream contents;
  contents << std::ifstream(folder_ + '/' + name).rdbuf();
  return contents.str();
}

void CommandTest::WriteDoubler(int lod_level, const std::string& result) const {
  WriteProgram("double", Input("x", "FP32", "-1, 2", lod_level) +
                             Op("scale", {"X=x"}, "h", FloatAttr("scale", 2)) +
                             Op("relu", {"X=h"}, result));
}

void CommandTest::WriteLoop() const {
  const std::string compare = Op("less_than", {"X=i", "Y=n"}, "go");
  WriteProgram("loop",
               Input("n", "INT64", "1") + Fill("i", "1", "0", 3) + compare +
                   Op("while", {"X=i", "Condition=go"}, "i",
                      "attrs { name: 'sub_block' type: BLOCK block_idx: 1 }") +
                   Op("fetch", {"X=i"}, "fetch"),
               Op("increment", {"X=i"}, "i") + compare);
}

std::string Input(const std::string& name, const std::string& dtype, const std::string& dims,
                  int lod_level) {
  return Declare(name, dtype, dims, lod_level, false);
}

std::string Weight(const std::string& name, const std::string& dims) {
  return Declare(name, "FP32", dims, 0, true);
}

std::string Op(const std::string& type, std::initializer_list<std::string> inputs,
               const std::string& out, const std::string& attrs) {
  std::string text = StrCat("ops { type: '", type, "' ", attrs);
  for (const std::string& input : inputs) {
    const size_t equals = input.find('=');
    text += StrCat(" inputs { parameter: '", input.substr(0, equals), "' arguments: '",
                   input.substr(equals + 1), "' }");
  }
  return StrCat(text, " outputs { parameter: 'Out' arguments: '", out, "' } }\n");
}

std::string FloatAttr(const std::string& name, float value) {
  return StrCat("attrs { name: '", name, "' type: FLOAT f: ", value, " }");
}

std::string Fill(const std::string& out, const std::string& dims, const std::string& value,
                 int dtype) {
  return Op("fill_constant", {}, out,
            StrCat("attrs { name: 'shape' type: LONGS longs: [", dims, "] } ",
                   "attrs { name: 'str_value' type: STRING s: '", value, "' } ",
                   "attrs { name: 'dtype' type: INT i: ", dtype, " }"));
}

bool IsJson(const std::string& text) {
  rapidjson::StringStream stream(text.c_str());
  rapidjson::BaseReaderHandler<> ignore;
  return !rapidjson::Reader()
              .Parse<rapidjson::kParseValidateEncodingFlag>(stream, ignore)
              .IsError();
}

}  // namespace oar::testing
