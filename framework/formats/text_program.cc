// Reads a ProgramDesc in protobuf's text format.
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <cctype>
#include <vector>

#include "framework/formats/program_file.h"
#include "framework/formats/text.h"
#include "proto/oar_framework.pb.h"

namespace oar {
namespace {

namespace protobuf = google::protobuf;
using proto::OpDesc;

// Paddle 3 renamed these fields. The schema's names are padded, so that columns keep their numbers.
constexpr std::pair<std::string_view, std::string_view> kRenamedFields[] = {
    {"dense_tensor", "lod_tensor  "}, {"legacy_lod_level", "lod_level       "}};

// The field that holds an attribute's value, for each AttrType.
constexpr std::string_view kValueFields[] = {
    "i",        "f",        "s",         "ints",    "floats",     "strings",
    "b",        "bools",    "block_idx", "l",       "blocks_idx", "longs",
    "float64s", "var_name", "vars_name", "float64", "scalar",     "scalars"};
static_assert(std::size(kValueFields) == proto::AttrType_ARRAYSIZE);

bool IsInWord(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Where the comment, string, word or other character at `start` ends.
size_t EndOfToken(std::string_view text, size_t start) {
  const char first = text[start];
  if (first == '#') return std::min(text.find('\n', start), text.size());
  size_t end = start + 1;
  if (first == '"' || first == '\'') {
    while (end < text.size() && text[end] != first) end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
  }
  while (IsInWord(first) && end < text.size() && IsInWord(text[end])) ++end;
  return end;
}

// Gives renamed fields the schema's spelling, and counts messages before they are allocated.
void Prepare(std::string& text) {
  size_t messages = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    end = EndOfToken(text, start);
    const std::string_view token(&text[start], end - start);
    if (token == "{" || token == "<") CheckPartCount(++messages);
    for (const auto& [renamed, original] : kRenamedFields) {
      if (token == renamed) original.copy(&text[start], original.size());
    }
  }
}

// Without a collector, protobuf logs its errors. Its lines and columns count from 0.
struct FirstError final : protobuf::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (text.empty()) text = StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  std::string text;
};

// A value in another field than its type's, as `type: FLOAT i: 3`, would be read as 0.
void CheckValueField(const OpDesc& op, const OpDesc::Attr& attr,
                     std::vector<const protobuf::FieldDescriptor*>& fields) {
  OpDesc::Attr::GetReflection()->ListFields(attr, &fields);
  const std::string_view expected = kValueFields[attr.type()];
  for (const protobuf::FieldDescriptor* field : fields) {
    if (field->number() <= OpDesc::Attr::kTypeFieldNumber || field->name() == expected) continue;
    Fail(ErrorCode::kBadFile, "attribute ", Quote(attr.name()), " of op ", Quote(op.type()),
         " has the type ", proto::AttrType_Name(attr.type()), ", so its value belongs in '",
         expected, "', not in '", field->name(), "'");
  }
}

}  // namespace

void ParseTextProgram(std::string text, proto::ProgramDesc& program) {
  constexpr int kDeepestMessage = 16;
  Prepare(text);
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kDeepestMessage);
  if (!parser.ParseFromString(text, &program)) Fail(ErrorCode::kBadFile, error.text);

  std::vector<const protobuf::FieldDescriptor*> fields;
  for (const proto::BlockDesc& block : program.blocks()) {
    for (const OpDesc& op : block.ops()) {
      for (const OpDesc::Attr& attr : op.attrs()) {
        if (attr.has_type()) CheckValueField(op, attr, fields);
      }
    }
  }
}

}  // namespace oar
