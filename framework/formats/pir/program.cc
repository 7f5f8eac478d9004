#include "framework/formats/pir/program.h"

#include <algorithm>
#include <array>
#include <limits>

#include "framework/formats/json.h"
#include "framework/formats/text.h"

namespace oar::pir {
namespace {

// By the version of the format, the release that writes it.
constexpr std::array<int64_t, 5> kReleases{3'000'000, 3'000'000, 3'001'000, 3'002'000, 3'003'000};
constexpr int64_t kNewestVersion = kReleases.size() - 1;

// By the number that an op's name starts with.
constexpr std::array<std::string_view, 4> kDialects{"builtin", "pd_op", "cf", "custom_op"};

constexpr std::array<std::string_view, 9> kBookkeeping{
    "struct_name", "place",    "stop_gradient", "persistable",  "trainable",
    "origin_id",   "chunk_id", "op_dist_attr",  "sym_shape_str"};

constexpr std::array<std::pair<std::string_view, DataType>, 13> kElementTypes{{
    {"0.t_f32", DataType::kFloat32},
    {"0.t_i64", DataType::kInt64},
    {"0.t_i32", DataType::kInt32},
    {"0.t_bool", DataType::kBool},
    {"0.t_f64", DataType::kFloat64},
    {"0.t_f16", DataType::kFloat16},
    {"0.t_bf16", DataType::kBFloat16},
    {"0.t_i8", DataType::kInt8},
    {"0.t_ui8", DataType::kUInt8},
    {"0.t_i16", DataType::kInt16},
    {"0.t_index", DataType::kInt64},
    {"0.t_c64", DataType::kComplex64},
    {"0.t_c128", DataType::kComplex128},
}};

[[noreturn]] void FailExpecting(std::string_view what, std::string_view wanted,
                                const JsonValue& given) {
  Fail(ErrorCode::kBadFile, what, " must be ", wanted, ", not ", JsonText(given));
}

const JsonValue& Member(const JsonValue& object, std::string_view key) {
  const JsonValue* member = FindMember(object, key);
  if (member != nullptr) return *member;
  Fail(ErrorCode::kBadFile, "expected an object with the key \"", key, "\", but found ",
       object.IsObject() ? "one without" : JsonText(object));
}

JsonValue::ConstArray List(const JsonValue& value, std::string_view what, size_t at_least = 0) {
  if (!value.IsArray()) FailExpecting(what, "a list", value);
  if (value.Size() < at_least) {
    Fail(ErrorCode::kBadFile, what, " must have at least ", at_least, " item(s), not ",
         value.Size());
  }
  return value.GetArray();
}

// An absent list is an empty one.
JsonValue::ConstArray ListMember(const JsonValue& object, std::string_view key) {
  static const JsonValue kEmpty(oar_rapidjson::kArrayType);
  const JsonValue* member = FindMember(object, key);
  return List(member != nullptr ? *member : kEmpty, key);
}

std::string_view String(const JsonValue& value, std::string_view what) {
  if (!value.IsString()) FailExpecting(what, "a string", value);
  return StringOf(value);
}

int64_t Integer(const JsonValue& value, std::string_view what) {
  if (!value.IsInt64()) FailExpecting(what, "an integer", value);
  return value.GetInt64();
}

std::string_view KindOf(const JsonValue& object) { return String(Member(object, "#"), "\"#\""); }

Type ReadType(const JsonValue& json) {
  Type type;
  const std::string_view kind = KindOf(json);
  if (kind == "0.t_vec") {
    type.kind = Type::kList;
    for (const JsonValue& item : List(Member(json, "D"), "a list type")) {
      if (KindOf(item) == kind) Fail(ErrorCode::kUnsupported, "a list type holds another list");
      type.items.push_back(ReadType(item));
    }
  } else if (kind == "0.t_dtensor" || kind == "1.t_dense_tensor_array") {
    type.kind = kind == "0.t_dtensor" ? Type::kTensor : Type::kTensorArray;
    const auto parts = List(Member(json, "D"), "a tensor type", 2);
    const std::string_view element = KindOf(parts[0]);
    for (const auto& [name, dtype] : kElementTypes) {
      if (name == element) type.dtype = dtype;
    }
    for (const JsonValue& dim : List(parts[1], "a shape")) {
      type.dims.push_back(Integer(dim, "a dim"));
    }
  }
  return type;
}

Definition ReadDefinition(const JsonValue& json, std::string_view id_key) {
  return {Integer(Member(json, id_key), "a value's id"), ReadType(Member(json, "TT"))};
}

// Format versions differ in how wide an attribute is, so any numeric kind serves for any other.
Number ReadNumber(const JsonValue& json) {
  if (json.IsBool()) return json.GetBool();
  if (json.IsInt64()) return json.GetInt64();
  if (!json.IsNumber()) FailExpecting("the value", "a number", json);
  return json.GetDouble();
}

Number ReadComplex(const JsonValue& real, const JsonValue& imaginary) {
  return Number(Complex128{ReadNumber(real).as<double>(), ReadNumber(imaginary).as<double>()});
}

Number ReadNonFinite(const JsonValue& json) {
  const std::string_view text = String(json, "\"VD\"");
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text != "INF" && text != "-INF") FailExpecting("\"VD\"", "NaN, INF or -INF", json);
  return (text == "INF" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

// One that oar lacks stays text, for the op to refuse.
Attribute ReadDataType(std::string_view name) {
  if (name.starts_with("Undefined")) return DataType::kUndefined;
  for (int number = 0; number <= static_cast<int>(DataType::kUInt64); ++number) {
    const auto dtype = static_cast<DataType>(number);
    if (SizeOf(dtype) > 0 && ToString(dtype) == name) return dtype;
  }
  return std::string(name);
}

Attribute ReadAttribute(const JsonValue& json) {
  const std::string_view kind = KindOf(json);
  if (const JsonValue* special = FindMember(json, "VD")) return ReadNonFinite(*special);
  const JsonValue& data = Member(json, "D");
  if (kind == "1.a_dtype") return ReadDataType(String(data, "a dtype"));
  if (kind == "0.a_str" || kind == "0.a_tensorname" || kind == "1.a_layout") {
    return std::string(String(data, "the value"));
  }
  if (kind == "0.a_bool" || kind.starts_with("0.a_i") || kind.starts_with("0.a_f")) {
    return ReadNumber(data);
  }
  if (kind == "0.a_c64" || kind == "0.a_c128") {
    const auto parts = List(data, "a complex number", 2);
    return ReadComplex(parts[0], parts[1]);
  }
  if (kind == "1.a_scalar") {
    const auto parts = List(data, "a scalar", 2);
    return parts.Size() == 2 ? ReadNumber(parts[1]) : ReadComplex(parts[1], parts[2]);
  }
  // No op of oar's takes the other kinds, and an op reports text that it has no use for.
  if (kind != "0.a_array" && kind != "1.a_intarray") return StrCat('<', kind, '>');
  Attribute list;
  for (const JsonValue& element : List(data, "the value")) {
    const Attribute item = kind == "0.a_array" ? ReadAttribute(element) : ReadNumber(element);
    if (item.is_list) return "<a list of lists>";
    list.numbers.insert(list.numbers.end(), item.numbers.begin(), item.numbers.end());
    list.strings.insert(list.strings.end(), item.strings.begin(), item.strings.end());
  }
  if (!list.numbers.empty() && !list.strings.empty()) return "<a list of numbers and strings>";
  return list;
}

void ReadAttributes(const JsonValue& json, Op& op) {
  for (const JsonValue& attr : ListMember(json, "A")) {
    const std::string_view name = String(Member(attr, "N"), "an attribute's name");
    if (std::find(kBookkeeping.begin(), kBookkeeping.end(), name) != kBookkeeping.end()) continue;
    try {
      op.attrs.emplace(name, ReadAttribute(Member(attr, "AT")));
    } catch (const Error& error) {
      Fail(error.code(), "the attribute ", Quote(name), ": ", error.what());
    }
  }
  for (const JsonValue& flag : ListMember(json, "OA")) {
    if (String(Member(flag, "N"), "a flag's name") != "persistable") continue;
    op.persistable = ReadAttribute(Member(flag, "AT")) == Attribute(true);
  }
}

// Weights are so many that they have a short form of their own.
Op ReadParameter(const JsonValue& json) {
  constexpr size_t kNamePosition = 3;
  const auto details = List(Member(json, "A"), "a parameter's \"A\"", kNamePosition + 1);
  const auto flags = ListMember(json, "OA");
  return {
      .name = "builtin.parameter",
      .results = {ReadDefinition(Member(json, "O"), "%")},
      .attrs = {{"name", std::string(String(details[kNamePosition], "a parameter's name"))}},
      .persistable = flags.Empty() || ReadNumber(flags[0]).as<bool>(),
  };
}

std::string WithDialect(std::string_view name) {
  const bool numbered = name.size() > 2 && name[1] == '.';
  const size_t dialect = numbered ? name[0] - '0' : kDialects.size();
  return dialect < kDialects.size() ? StrCat(kDialects[dialect], name.substr(1)) : StrCat(name);
}

Block ReadRegion(const JsonValue& json, int depth);

Op ReadOp(const JsonValue& json, int depth) {
  if (KindOf(json) == "p") return ReadParameter(json);
  Op op{.name = WithDialect(KindOf(json))};
  for (const JsonValue& operand : ListMember(json, "I")) {
    op.operands.push_back(Integer(Member(operand, "%"), "an operand's id"));
  }
  for (const JsonValue& result : ListMember(json, "O")) {
    op.results.push_back(ReadDefinition(result, "%"));
  }
  ReadAttributes(json, op);
  for (const JsonValue& region : ListMember(json, "regions")) {
    op.regions.push_back(ReadRegion(region, depth + 1));
  }
  return op;
}

Block ReadRegion(const JsonValue& json, int depth) {
  if (depth > kMaxRegionDepth) {
    Fail(ErrorCode::kBadFile, "regions are nested more than ", kMaxRegionDepth, " deep");
  }
  const auto blocks = List(Member(json, "blocks"), "\"blocks\"");
  if (blocks.Size() > 1) Fail(ErrorCode::kUnsupported, "a region has ", blocks.Size(), " blocks");
  Block block;
  if (blocks.Empty()) return block;
  for (const JsonValue& argument : ListMember(blocks[0], "args")) {
    block.arguments.push_back(ReadDefinition(argument, "#"));
  }
  for (const JsonValue& op : List(Member(blocks[0], "ops"), "\"ops\"")) {
    try {
      block.ops.push_back(ReadOp(op, depth));
    } catch (const Error& error) {
      Fail(error.code(), "op ", block.ops.size(), ": ", error.what());
    }
  }
  return block;
}

}  // namespace

Program ReadProgram(std::string_view json) {
  const JsonDocument file = ParseJson(json);
  const JsonValue* header = FindMember(file, "base_code");
  if (header == nullptr || String(Member(*header, "magic"), "\"magic\"") != "pir") {
    Fail(ErrorCode::kBadFile,
         R"(this JSON is not a Paddle 3 program, which has "base_code": {"magic": "pir"})");
  }
  const int64_t version = Integer(Member(*header, "version"), "the version");
  if (version < 0 || version > kNewestVersion) {
    Fail(ErrorCode::kUnsupported, "the program has format version ", version,
         ", but oar reads versions up to ", kNewestVersion);
  }
  const auto regions = List(Member(Member(file, "program"), "regions"), "\"regions\"", 1);
  return {kReleases[version], ReadRegion(regions[0], 0)};
}

}  // namespace oar::pir
