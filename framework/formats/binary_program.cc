// Reads a binary ProgramDesc one variable and one op at a time, so that the file is never in
// memory as a whole, and its parts are counted before protobuf allocates them.
#include "framework/formats/file_limits.h"
#include "framework/formats/program_file.h"
#include "framework/formats/wire.h"
#include "proto/oar_framework.pb.h"

namespace oar {
namespace {

using proto::BlockDesc;
using proto::OpDesc;
using proto::ProgramDesc;
using proto::VarDesc;

// How an Attr message starts if its `name` is op_callstack.
constexpr std::string_view kCallStack = "\n\14op_callstack";

class BinaryProgramReader {
 public:
  // With `only_count`, no block, variable or op is kept.
  BinaryProgramReader(ByteReader& reader, bool only_count)
      : reader_(reader), only_count_(only_count) {}

  void Read(ProgramDesc& program) {
    while (reader_.remaining() > 0) {
      const WireField field = ReadWireField(reader_);
      if (Is(field, ProgramDesc::kBlocksFieldNumber)) {
        ReadBlock(reader_.remaining() - field.length, *program.add_blocks());
        if (only_count_) program.mutable_blocks()->RemoveLast();
      } else if (Is(field, ProgramDesc::kVersionFieldNumber)) {
        Parse(reader_.Take(field.length), *program.mutable_version());
      } else if (Is(field, ProgramDesc::kOpVersionMapFieldNumber)) {
        const std::string_view bytes = reader_.Take(field.length);
        CountAtMost(bytes);
        Parse(bytes, *program.mutable_op_version_map());
      } else {
        reader_.Skip(field.length);
      }
    }
  }

 private:
  static bool Is(const WireField& field, uint64_t number) {
    return field.is_bytes && field.number == number;
  }

  static void Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
    if (!message.ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      Fail(ErrorCode::kBadFile, "the file is damaged: a part of it is not valid protobuf");
    }
  }

  // For a message that is short in any real file: no field takes less than two bytes.
  void CountAtMost(std::string_view bytes) const { CheckPartCount(parts_ + bytes.size() / 2); }

  // A slot or an attribute has a name and a value. Each further string or message is a part too.
  void CountListItems(std::string_view bytes) {
    size_t items = 0;
    for (ByteReader fields(bytes); fields.remaining() > 0;) {
      const WireField field = ReadWireField(fields);
      fields.Take(field.length);
      if (field.is_bytes && ++items > 2) CheckPartCount(++parts_);
    }
  }

  // The block ends where the reader has `end` bytes left.
  void ReadBlock(uint64_t end, BlockDesc& block) {
    CheckPartCount(++parts_);
    while (reader_.remaining() > end) {
      const WireField field = ReadWireField(reader_);
      if (reader_.remaining() - field.length < end) {
        Fail(ErrorCode::kBadFile, "the file is damaged: a field runs past the end of its block");
      }
      const std::string_view bytes = reader_.Take(field.length);
      const auto value = static_cast<int32_t>(field.value);
      if (Is(field, BlockDesc::kVarsFieldNumber)) {
        ReadVariable(bytes, *block.add_vars());
        if (only_count_) block.mutable_vars()->RemoveLast();
      } else if (Is(field, BlockDesc::kOpsFieldNumber)) {
        ReadOp(bytes, *block.add_ops());
        if (only_count_) block.mutable_ops()->RemoveLast();
      } else if (field.is_varint) {
        if (field.number == BlockDesc::kIdxFieldNumber) block.set_idx(value);
        if (field.number == BlockDesc::kParentIdxFieldNumber) block.set_parent_idx(value);
        if (field.number == BlockDesc::kForwardBlockIdxFieldNumber) {
          block.set_forward_block_idx(value);
        }
      }
    }
  }

  void ReadVariable(std::string_view bytes, VarDesc& var) {
    CountAtMost(bytes);
    Parse(bytes, var);
    parts_ += 1 + var.attrs_size();
    if (var.has_type()) return;
    for (ByteReader fields(bytes); fields.remaining() > 0;) {
      const WireField field = ReadWireField(fields);
      if (field.number == VarDesc::kTypeFieldNumber && field.is_varint) {
        Fail(ErrorCode::kUnsupported,
             "this program is in the format of 2017 (Paddle 0.11.0 and earlier), which no later "
             "Paddle reads either. oar reads programs saved since February 2018");
      }
      fields.Skip(field.length);
    }
  }

  void ReadOp(std::string_view bytes, OpDesc& op) {
    kept_.clear();
    size_t start = 0;  // Of the fields that are neither kept nor dropped yet.
    for (ByteReader fields(bytes); fields.remaining() > 0; ++parts_) {
      const size_t field_start = bytes.size() - fields.remaining();
      const WireField field = ReadWireField(fields);
      const std::string_view payload = fields.Take(field.length);
      if (Is(field, OpDesc::kAttrsFieldNumber) && payload.starts_with(kCallStack)) {
        kept_ += bytes.substr(start, field_start - start);
        start = bytes.size() - fields.remaining();
      } else if (field.is_bytes && field.number <= OpDesc::kAttrsFieldNumber &&
                 field.number != OpDesc::kTypeFieldNumber) {
        CountListItems(payload);
      }
    }
    CheckPartCount(++parts_);
    if (only_count_) return;
    if (start > 0) bytes = kept_.append(bytes.substr(start));
    Parse(bytes, op);
  }

  ByteReader& reader_;
  bool only_count_;
  std::string kept_;
  size_t parts_ = 0;
};

}  // namespace

void ReadBinaryProgram(ByteReader& reader, ProgramDesc& program) {
  CheckFileSize("the program", reader.remaining(), kMaxProgramBytes);
  // A part takes at least two bytes, so a shorter file is within the limit.
  if (const uint64_t size = reader.remaining(); size > 2 * kMaxProgramParts) {
    ProgramDesc scratch;
    BinaryProgramReader(reader, true).Read(scratch);
    reader.Rewind(size);
  }
  BinaryProgramReader(reader, false).Read(program);
}

}  // namespace oar
