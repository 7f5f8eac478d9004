#include "framework/formats/pir/program_writer.h"

#include <algorithm>

#include "proto/oar_framework.pb.h"

namespace oar::pir {
namespace {

using Attr = proto::OpDesc::Attr;

void WriteSlots(const Slots& slots, google::protobuf::RepeatedPtrField<proto::OpDesc::Var>& to) {
  for (const auto& [slot, names] : slots) {
    proto::OpDesc::Var& var = *to.Add();
    var.set_parameter(slot);
    for (const std::string& name : names) var.add_arguments(name);
  }
}

void WriteComplex(const Number& number, proto::Scalar& scalar) {
  scalar.set_type(proto::Scalar::COMPLEX128);
  scalar.mutable_c()->set_r(number.as<Complex128>().real);
  scalar.mutable_c()->set_i(number.as<Complex128>().imag);
}

// The widest type of the value's kind: an op narrows what it reads.
proto::AttrType TypeOf(const Attribute& value) {
  const auto all = [&value](bool (*holds)(const Number&)) {
    return std::all_of(value.numbers.begin(), value.numbers.end(), holds);
  };
  if (!value.strings.empty()) return value.is_list ? proto::STRINGS : proto::STRING;
  if (all([](const Number& number) { return number.is_integer(); })) {
    return value.is_list ? proto::LONGS : proto::LONG;
  }
  if (all([](const Number& number) { return number.as<Complex128>().imag == 0; })) {
    return value.is_list ? proto::FLOAT64S : proto::FLOAT64;
  }
  return value.is_list ? proto::SCALARS : proto::SCALAR;
}

Attr& AddAttr(proto::OpDesc& op, const std::string& name, proto::AttrType type) {
  Attr& attr = *op.add_attrs();
  attr.set_name(name);
  attr.set_type(type);
  return attr;
}

void WriteValue(const Attribute& value, Attr& attr) {
  for (const std::string& text : value.strings) {
    value.is_list ? attr.add_strings(text) : attr.set_s(text);
  }
  for (const Number& number : value.numbers) {
    if (attr.type() == proto::LONG) attr.set_l(number.as<int64_t>());
    if (attr.type() == proto::LONGS) attr.add_longs(number.as<int64_t>());
    if (attr.type() == proto::FLOAT64) attr.set_float64(number.as<double>());
    if (attr.type() == proto::FLOAT64S) attr.add_float64s(number.as<double>());
    if (attr.type() == proto::SCALAR) WriteComplex(number, *attr.mutable_scalar());
    if (attr.type() == proto::SCALARS) WriteComplex(number, *attr.add_scalars());
  }
}

void WriteType(const Type& type, proto::VarType& to) {
  if (type.kind == Type::kOther) return to.set_type(proto::VarType::RAW);
  const bool is_array = type.kind == Type::kTensorArray;
  to.set_type(is_array ? proto::VarType::LOD_TENSOR_ARRAY : proto::VarType::LOD_TENSOR);
  auto& tensor =
      *(is_array ? to.mutable_tensor_array() : to.mutable_lod_tensor())->mutable_tensor();
  if (type.dtype != DataType::kUndefined) {
    tensor.set_data_type(static_cast<proto::VarType::Type>(type.dtype));
  }
  for (const int64_t dim : type.dims) tensor.add_dims(dim);
}

}  // namespace

ProgramWriter::ProgramWriter(proto::ProgramDesc& program) : program_(program) {
  proto::BlockDesc& top = *program_.mutable_blocks(AddBlock(-1));
  for (const auto kind : {proto::VarType::FEED_MINIBATCH, proto::VarType::FETCH_LIST}) {
    proto::VarDesc& holder = *top.add_vars();
    holder.set_name(kind == proto::VarType::FETCH_LIST ? kFetchHolder : kFeedHolder);
    holder.mutable_type()->set_type(kind);
    holder.set_persistable(true);
  }
}

int ProgramWriter::AddBlock(int parent) {
  proto::BlockDesc& block = *program_.add_blocks();
  block.set_idx(program_.blocks_size() - 1);
  block.set_parent_idx(parent);
  return block.idx();
}

void ProgramWriter::Declare(int block, const std::string& name, const Type& type, bool is_weight) {
  proto::VarDesc& var = *program_.mutable_blocks(block)->add_vars();
  var.set_name(name);
  WriteType(type, *var.mutable_type());
  if (is_weight) var.set_persistable(true);
}

void ProgramWriter::Append(int block, const LegacyOp& op) {
  proto::OpDesc& desc = *program_.mutable_blocks(block)->add_ops();
  desc.set_type(op.type);
  WriteSlots(op.inputs, *desc.mutable_inputs());
  WriteSlots(op.outputs, *desc.mutable_outputs());
  for (const auto& [name, value] : op.attrs) WriteValue(value, AddAttr(desc, name, TypeOf(value)));
  for (const auto& [name, variables] : op.attrs_from_variables) {
    Attr& attr = AddAttr(desc, name, variables.size() == 1 ? proto::VAR : proto::VARS);
    for (const std::string& variable : variables) {
      variables.size() == 1 ? attr.set_var_name(variable) : attr.add_vars_name(variable);
    }
  }
  if (op.sub_block >= 0) AddAttr(desc, "sub_block", proto::BLOCK).set_block_idx(op.sub_block);
}

}  // namespace oar::pir
