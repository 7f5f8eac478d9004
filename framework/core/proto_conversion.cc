#include "framework/core/proto_conversion.h"

#include "framework/core/attr_binder.h"

namespace oar {
namespace {

Number NumberOf(const proto::Scalar& scalar) {
  if (scalar.type() == proto::Scalar::BOOLEAN) return scalar.b();
  if (scalar.type() == proto::Scalar::LONG) return scalar.i();
  if (scalar.type() == proto::Scalar::FLOAT64) return scalar.r();
  return Number(Complex128{scalar.c().r(), scalar.c().i()});
}

template <class Repeated>
Attribute ListOf(const Repeated& items) {
  return std::vector<Number>(items.begin(), items.end());
}

proto::AttrType TypeOf(AttrKind kind, const Attribute& value) {
  const auto all = [&value](const auto& holds) {
    return std::all_of(value.numbers.begin(), value.numbers.end(), holds);
  };
  const bool integral = all([](const Number& number) { return number.is_integer(); });
  const bool narrow =
      all([](const Number& number) { return std::abs(number.as<double>()) <= INT32_MAX; });
  switch (kind) {
    case AttrKind::kBool:
      return proto::BOOLEAN;
    case AttrKind::kInt:
    case AttrKind::kDataType:
      return proto::INT;
    // Paddle widens an integer attribute that is stored too narrow, but never narrows one.
    case AttrKind::kInt64:
      return narrow ? proto::INT : proto::LONG;
    case AttrKind::kInts:
    case AttrKind::kIntList:
      return narrow ? proto::INTS : proto::LONGS;
    case AttrKind::kFloat:
    case AttrKind::kDouble:
      return proto::FLOAT;
    case AttrKind::kDoubles:
      return proto::FLOATS;
    case AttrKind::kString:
    case AttrKind::kEnum:
      return proto::STRING;
    case AttrKind::kStrings:
      return proto::STRINGS;
    case AttrKind::kBlock:
      return proto::BLOCK;
    case AttrKind::kNumbers:
    case AttrKind::kScalar:
    case AttrKind::kFixed:
      break;
  }
  const bool list = kind == AttrKind::kNumbers || (kind == AttrKind::kFixed && value.is_list);
  if (!value.strings.empty()) return list ? proto::STRINGS : proto::STRING;
  if (integral) return TypeOf(list ? AttrKind::kInts : AttrKind::kInt64, value);
  if (all([](const Number& number) { return number == Number(number.as<float>()); })) {
    return list ? proto::FLOATS : proto::FLOAT;
  }
  return list ? proto::FLOAT64S : proto::FLOAT64;
}

void ToProto(const SlotSchema& slot, proto::OpProto::Var& var) {
  var.set_name(slot.name);
  var.set_comment(slot.comment);
  var.set_duplicable(slot.is_list);
  var.set_dispensable(slot.optional);
  var.set_intermediate(slot.intermediate);
}

}  // namespace

Attribute AttributeOf(const proto::OpDesc::Attr& attr) {
  switch (attr.type()) {
    case proto::INT:
      return attr.i();
    case proto::FLOAT:
      return attr.f();
    case proto::STRING:
      return attr.s();
    case proto::BOOLEAN:
      return attr.b();
    case proto::BLOCK:
      return attr.block_idx();
    case proto::LONG:
      return attr.l();
    case proto::FLOAT64:
      return attr.float64();
    case proto::SCALAR:
      return NumberOf(attr.scalar());
    case proto::INTS:
      return ListOf(attr.ints());
    case proto::FLOATS:
      return ListOf(attr.floats());
    case proto::BOOLEANS:
      return ListOf(attr.bools());
    case proto::BLOCKS:
      return ListOf(attr.blocks_idx());
    case proto::LONGS:
      return ListOf(attr.longs());
    case proto::FLOAT64S:
      return ListOf(attr.float64s());
    case proto::STRINGS:
      return std::vector<std::string>(attr.strings().begin(), attr.strings().end());
    default:
      Attribute list;
      for (const proto::Scalar& scalar : attr.scalars()) list.numbers.push_back(NumberOf(scalar));
      return list;
  }
}

void WriteAttribute(const AttrSchema& schema, const Attribute& value, proto::OpDesc::Attr& attr) {
  attr.set_name(schema.name);
  attr.set_type(TypeOf(schema.kind, value));
  for (const std::string& text : value.strings) {
    attr.type() == proto::STRING ? attr.set_s(text) : attr.add_strings(text);
  }
  for (const Number& number : value.numbers) {
    if (attr.type() == proto::BOOLEAN) attr.set_b(number.as<bool>());
    if (attr.type() == proto::INT) attr.set_i(number.as<int32_t>());
    if (attr.type() == proto::LONG) attr.set_l(number.as<int64_t>());
    if (attr.type() == proto::FLOAT) attr.set_f(number.as<float>());
    if (attr.type() == proto::FLOAT64) attr.set_float64(number.as<double>());
    if (attr.type() == proto::INTS) attr.add_ints(number.as<int32_t>());
    if (attr.type() == proto::LONGS) attr.add_longs(number.as<int64_t>());
    if (attr.type() == proto::FLOATS) attr.add_floats(number.as<float>());
    if (attr.type() == proto::FLOAT64S) attr.add_float64s(number.as<double>());
  }
}

VariableInfo DeclarationOf(const proto::VarDesc& var) {
  const proto::VarType& type = var.type();
  const auto& holder = type.has_tensor_array() ? type.tensor_array() : type.lod_tensor();
  const auto& tensor = type.has_selected_rows() ? type.selected_rows() : holder.tensor();
  VariableInfo info{.name = var.name(), .dims_bind = var.need_check_feed()};
  const auto dtype = static_cast<DataType>(tensor.data_type());
  if (!tensor.has_data_type() || SizeOf(dtype) == 0 || tensor.dims_size() > Dims::kMaxRank)
    return info;
  double elements = 1;
  for (const int64_t dim : tensor.dims()) {
    elements *= static_cast<double>(std::max<int64_t>(dim, 1));
    // A size that nothing could have says nothing.
    info.dims.push_back(elements < 0x1p58 ? std::max(dim, kUnknown) : kUnknown);
  }
  info.dtype = dtype;
  info.lod_level = std::clamp(holder.lod_level(), 0, LoD::kMaxLevels);
  return info;
}

void OpInfo::ToProto(proto::OpProto& proto) const {
  const OpSchema& op = schema();
  proto.set_type(type);
  proto.set_comment(op.comment);
  for (const SlotSchema& slot : op.inputs) {
    if (!slot.is_var_attr) oar::ToProto(slot, *proto.add_inputs());
  }
  for (const SlotSchema& slot : op.outputs) oar::ToProto(slot, *proto.add_outputs());
  for (const AttrSchema& attr : op.attrs) {
    proto::OpProto::Attr& described = *proto.add_attrs();
    const Attribute value = attr.default_value.value_or(Attribute());
    described.set_name(attr.name);
    described.set_comment(attr.comment);
    described.set_type(attr.kind == AttrKind::kScalar  ? proto::SCALAR
                       : attr.kind == AttrKind::kInt64 ? proto::LONG
                                                       : TypeOf(attr.kind, value));
    described.set_support_tensor(AttrBinder::TakesTensors(attr));
    if (!attr.default_value) continue;
    const bool is_bool = attr.kind == AttrKind::kBool;
    described.set_default_value(is_bool ? (value == Attribute(0) ? "false" : "true")
                                        : ToString(value));
  }
}

}  // namespace oar
