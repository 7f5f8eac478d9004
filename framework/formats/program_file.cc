#include "framework/formats/program_file.h"

#include "framework/formats/file_limits.h"
#include "framework/formats/file_signatures.h"
#include "framework/formats/pir/translator.h"
#include "framework/formats/text.h"
#include "proto/oar_framework.pb.h"

namespace oar {
namespace {

// Protobuf takes an enum value that it does not know for an absent field, so the two are one case.
constexpr std::string_view kNoType = " has no type, or one that oar does not know";

constexpr std::string_view kNoProgram = "this is not a Paddle program";

void CheckVariable(const proto::VarDesc& var, int block) {
  const auto fail = [&](std::string_view problem) {
    Fail(ErrorCode::kBadFile, "block ", block, ": variable ", Quote(var.name()), problem);
  };
  if (!var.has_name()) fail(" has no name");
  if (!var.type().has_type()) fail(kNoType);
  for (const auto* desc : {&var.type().lod_tensor(), &var.type().tensor_array()}) {
    if (desc->has_tensor() && !desc->tensor().has_data_type()) {
      fail(" has no data_type, or one that oar does not know");
    }
  }
}

void CheckOp(const proto::OpDesc& op, int block, int index) {
  if (op.type().empty()) Fail(ErrorCode::kBadFile, "block ", block, ", op ", index, " has no type");
  const auto fail = [&](const std::string& problem) {
    Fail(ErrorCode::kBadFile, "block ", block, ", op ", index, " (", op.type(), "): ", problem);
  };
  for (const auto* slots : {&op.inputs(), &op.outputs()}) {
    for (const proto::OpDesc::Var& slot : *slots) {
      if (!slot.has_parameter()) fail("an input or output has no 'parameter' to name its slot");
    }
  }
  for (const proto::OpDesc::Attr& attr : op.attrs()) {
    if (!attr.has_name()) fail("an attribute has no name");
    if (!attr.has_type()) fail(StrCat("attribute ", Quote(attr.name()), kNoType));
  }
}

void CheckStructure(const proto::ProgramDesc& program) {
  if (program.blocks().empty()) Fail(ErrorCode::kBadFile, "the program is empty: it has no blocks");
  for (int index = 0; index < program.blocks_size(); ++index) {
    const proto::BlockDesc& block = program.blocks(index);
    for (const proto::VarDesc& var : block.vars()) CheckVariable(var, index);
    for (int op = 0; op < block.ops_size(); ++op) CheckOp(block.ops(op), index, op);
  }
}

void ReadTextOrJson(ByteReader& reader, const Registry& registry, proto::ProgramDesc& program) {
  std::string text = ReadText(reader);
  if (SkipSpace(text).starts_with('{')) return pir::Translate(text, registry, program);
  if (!SkipSpace(text).empty() && text.find("blocks") == std::string::npos) {
    Fail(ErrorCode::kBadFile, kNoProgram, ": it has no 'blocks', and starts with ",
         Quote(SkipSpace(text).substr(0, 40)));
  }
  ParseTextProgram(std::move(text), program);
}

}  // namespace

void CheckPartCount(size_t parts) {
  if (parts <= kMaxProgramParts) return;
  Fail(ErrorCode::kBadFile, "the program is past the limit of ", kMaxProgramParts,
       " blocks, variables, ops, slots and attributes");
}

void ReadProgram(ByteReader& reader, const Registry& registry, proto::ProgramDesc& program) {
  const std::string head(reader.Peek(kHeadBytes));
  if (!StartsBinaryProgram(head)) RefuseForeignFile(head, "a program");
  if (StartsTensorRecord(head)) {
    Fail(ErrorCode::kBadFile,
         head.find_first_not_of('\0') == std::string::npos
             ? "the file starts with nothing but zeros, as an unfinished download does"
             : "this is a weights or tensor file, not a program. Give the .pdmodel, .json or "
               "__model__ file, and if need be this one as --params");
  }
  if (head.starts_with('\r') && StartsBinaryProgram(head.substr(1))) {
    Fail(ErrorCode::kBadFile,
         "this binary program is damaged: its line endings were converted as if it were text, as "
         "Git's core.autocrlf can do");
  }
  if (IsText(head)) {
    ReadTextOrJson(reader, registry, program);
  } else if (StartsBinaryProgram(head)) {
    ReadBinaryProgram(reader, program);
  } else {
    Naming(kNoProgram, [&] { ReadBinaryProgram(reader, program); });
  }
  CheckStructure(program);
}

}  // namespace oar
