#include "oar/op_proto_maker.h"

#include "framework/core/attr_binder.h"
#include "framework/core/op_info.h"
#include "framework/core/traits.h"

namespace oar {
namespace {

using Text = std::string_view;

// Members are found again, in every copy of the op, by their distance from its start.
size_t OffsetOf(const OpSchema& schema, const void* member) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(member) - reinterpret_cast<uintptr_t>(schema.prototype);
  OAR_ENFORCE(offset < schema.prototype_size, "Make names a member that is not part of the op");
  return offset;
}

template <class Schema>
size_t Append(std::vector<Schema>& schemas, Schema schema) {
  OAR_ENFORCE(IndexOf(schemas, schema.name) == kNoSlot, "Make declares '", schema.name, "' twice");
  schemas.push_back(std::move(schema));
  return schemas.size() - 1;
}

SlotSchema Slot(size_t offset, Text name, Text comment, bool is_list) {
  return {.name = std::string(name),
          .comment = std::string(comment),
          .offset = offset,
          .is_list = is_list};
}

size_t AddMember(OpSchema& schema, AttrKind kind, const void* member, Text name, Text comment,
                 Attribute initial) {
  return Append(schema.attrs, {std::string(name), std::string(comment), kind,
                               OffsetOf(schema, member), std::move(initial)});
}

int InputOf(const OpSchema& schema, const In& member) {
  for (size_t i = 0; i < schema.inputs.size(); ++i) {
    const SlotSchema& slot = schema.inputs[i];
    if (slot.attr == kNoSlot && slot.offset == OffsetOf(schema, &member))
      return static_cast<int>(i);
  }
  Fail(ErrorCode::kInvalidArgument, "Make must add an input before an output refers to it");
}

}  // namespace

#define OAR_SETTER(Maker, Name, slots, statement) \
  Maker& Maker::Name() {                          \
    schema_.slots[slot_].statement;               \
    return *this;                                 \
  }
OAR_SETTER(InputMaker, Optional, inputs, optional = true)
OAR_SETTER(InputMaker, ShapeOnly, inputs, access = Access::kShape)
OAR_SETTER(InputMaker, OnHost, inputs, access = Access::kOnHost)
OAR_SETTER(InputMaker, DecidesShape, inputs, access = Access::kDecidesShape)
OAR_SETTER(InputMaker, SelectsKernel, inputs, selects_kernel = true)
OAR_SETTER(InputMaker, MayBeUnset, inputs, may_be_unset = true)
OAR_SETTER(InputMaker, MayBeArray, inputs, may_be_array = true)
OAR_SETTER(OutputMaker, Optional, outputs, optional = true)
OAR_SETTER(OutputMaker, SizedByKernel, outputs, sized_by_kernel = true)
OAR_SETTER(OutputMaker, SelectsKernel, outputs, selects_kernel = true)
OAR_SETTER(OutputMaker, MayBeArray, outputs, may_be_array = true)
#undef OAR_SETTER

OutputMaker& OutputMaker::Intermediate() {
  schema_.outputs[slot_].intermediate = true;
  return Optional();
}

OutputMaker& OutputMaker::ViewOf(const In& input) {
  schema_.outputs[slot_].view_of = InputOf(schema_, input);
  return *this;
}

OutputMaker& OutputMaker::MayOverwrite(const In& input) {
  schema_.outputs[slot_].may_overwrite.push_back(InputOf(schema_, input));
  return *this;
}

AttrMaker& AttrMaker::Required() {
  schema_.attrs[attr_].default_value.reset();
  return *this;
}

AttrMaker& AttrMaker::InRange(double lowest, double highest) {
  schema_.attrs[attr_].range = {lowest, highest};
  return *this;
}

AttrMaker& AttrMaker::OrInput(Text slot) {
  const AttrSchema& attr = schema_.attrs[attr_];
  OAR_ENFORCE(AttrBinder::TakesTensors(attr),
              "only an IntList or a Scalar can come from an input, not '", attr.name, "'");
  SlotSchema input = Slot(0, slot, StrCat("Overrides the attribute ", attr.name, "."),
                          attr.kind == AttrKind::kIntList);
  input.optional = true;
  input.access = Access::kDecidesShape;
  input.attr = static_cast<int>(attr_);
  Append(schema_.inputs, std::move(input));
  return *this;
}

void OpProtoMaker::AddComment(Text comment) { schema_.comment = comment; }

InputMaker OpProtoMaker::AddInput(In& member, Text name, Text comment) {
  return {schema_, Append(schema_.inputs, Slot(OffsetOf(schema_, &member), name, comment, false))};
}

InputMaker OpProtoMaker::AddInput(std::vector<In>& member, Text name, Text comment) {
  return {schema_, Append(schema_.inputs, Slot(OffsetOf(schema_, &member), name, comment, true))};
}

OutputMaker OpProtoMaker::AddOutput(Out& member, Text name, Text comment) {
  return {schema_, Append(schema_.outputs, Slot(OffsetOf(schema_, &member), name, comment, false))};
}

OutputMaker OpProtoMaker::AddOutput(std::vector<Out>& member, Text name, Text comment) {
  return {schema_, Append(schema_.outputs, Slot(OffsetOf(schema_, &member), name, comment, true))};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define OAR_ADD_ATTR(Type, kind, initial)                                                  \
  AttrMaker OpProtoMaker::AddAttr(Type& member, Text name, Text comment) {                 \
    return {schema_, AddMember(schema_, AttrKind::kind, &member, name, comment, initial)}; \
  }
// NOLINTEND(bugprone-macro-parentheses)
OAR_ADD_ATTR(bool, kBool, member)
OAR_ADD_ATTR(int, kInt, member)
OAR_ADD_ATTR(int64_t, kInt64, member)
OAR_ADD_ATTR(float, kFloat, member)
OAR_ADD_ATTR(double, kDouble, member)
OAR_ADD_ATTR(std::string, kString, member)
OAR_ADD_ATTR(DataType, kDataType, member)
OAR_ADD_ATTR(std::vector<int64_t>, kInts, member)
OAR_ADD_ATTR(std::vector<double>, kDoubles, member)
OAR_ADD_ATTR(std::vector<Number>, kNumbers, member)
OAR_ADD_ATTR(std::vector<std::string>, kStrings, member)
OAR_ADD_ATTR(IntList, kIntList, std::vector(member.values().begin(), member.values().end()))
OAR_ADD_ATTR(Scalar, kScalar, member.value())
#undef OAR_ADD_ATTR

void OpProtoMaker::AddAttr(SubBlock& member, Text name, Text comment) {
  AttrMaker(schema_, AddMember(schema_, AttrKind::kBlock, &member, name, comment, {})).Required();
}

AttrMaker OpProtoMaker::AddChoice(void* member, Text name, Text comment, Names choices) {
  int initial = 0;
  std::memcpy(&initial, member, sizeof initial);
  OAR_ENFORCE(initial >= 0 && initial < std::ssize(choices), "the default of '", name,
              "' is not among its choices");
  const Text spellings = std::data(choices)[initial];
  const size_t attr = AddMember(schema_, AttrKind::kEnum, member, name, comment,
                                std::string(spellings.substr(0, spellings.find('|'))));
  schema_.attrs[attr].choices.assign(choices.begin(), choices.end());
  return {schema_, attr};
}

void OpProtoMaker::IgnoreInputs(Names slots) {
  schema_.ignored_inputs.insert(schema_.ignored_inputs.end(), slots.begin(), slots.end());
}

void OpProtoMaker::IgnoreOutputs(Names slots) {
  schema_.ignored_outputs.insert(schema_.ignored_outputs.end(), slots.begin(), slots.end());
}

void OpProtoMaker::IgnoreAttrs(Names attrs) {
  schema_.ignored_attrs.insert(schema_.ignored_attrs.end(), attrs.begin(), attrs.end());
}

void OpProtoMaker::FixAttr(Text name, const Attribute& value) {
  Append(schema_.attrs,
         {std::string(name), "No other value is implemented.", AttrKind::kFixed, 0, value});
}

void OpProtoMaker::Impure() { schema_.impure = true; }

void AddTrait(OpProtoMaker& maker, const void* tag, const void* member) {
  maker.schema_.traits.emplace_back(tag, OffsetOf(maker.schema_, member));
}

}  // namespace oar
