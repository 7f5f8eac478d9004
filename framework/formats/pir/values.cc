#include "framework/formats/pir/values.h"

#include <algorithm>

#include "framework/formats/text.h"

namespace oar::pir {
namespace {

// Starts every name that is made up here, so `--fetch=%12` gives the value numbered 12.
constexpr char kMadeUp = '%';

}  // namespace

Value& Values::New(std::string name, const Type& type) {
  return values_.emplace_back(Value{std::move(name), &type, block()});
}

Value& Values::NewVariable(std::string name, const Type& type) {
  Value& value = New(std::move(name), type);
  if (type.kind != Type::kList) {
    Spend(type.dims.size());
    writer_.Declare(block(), value.name, type);
  }
  for (const Type& item : type.items) {
    value.items.push_back(&NewVariable(StrCat(value.name, '.', value.items.size()), item));
  }
  return value;
}

Value& Values::Define(const Definition& definition) {
  if (definition.id == kNoValue) return NewTemporary(definition.type);
  Value& value = NewVariable(StrCat(kMadeUp, definition.id), definition.type);
  Bind(definition.id, value);
  return value;
}

void Values::DefineConstant(const Definition& definition, Attribute constant, LegacyOp maker) {
  Value& value = New(StrCat(kMadeUp, definition.id), definition.type);
  value.constant = std::move(constant);
  value.waiting = std::move(maker);
  value.waiting->outputs["Out"] = {value.name};
  Bind(definition.id, value);
}

void Values::DefineList(ValueId id, std::vector<Value*> items) {
  static const Type kList{Type::kList};
  Value& list = New(StrCat(kMadeUp, id), kList);
  list.items = std::move(items);
  Bind(id, list);
}

Value& Values::NewTemporary(const Type& type) {
  return NewVariable(StrCat(kMadeUp, 't', values_.size()), type);
}

Value* Values::NewNamed(const std::string& name, const Type& type, bool is_weight) {
  OAR_ENFORCE(!name.empty() && name[0] != kMadeUp, "the name ", Quote(name),
              " is empty or starts with ", kMadeUp);
  OAR_ENFORCE(type.kind != Type::kList, Quote(name), " is a list, not a tensor");
  if (!user_names_.insert(name).second) return nullptr;
  Spend(type.dims.size());
  writer_.Declare(0, name, type, is_weight);
  return &New(name, type);
}

void Values::Bind(ValueId id, Value& value) {
  if (id == kNoValue) return;
  OAR_ENFORCE(by_id_.try_emplace(id, &value, block()).second, "value ", id, " is defined twice");
  if (value.constant && overwritten_.contains(id)) {
    Variable(value);
    value.constant.reset();
  }
}

Value& Values::Find(ValueId id) const {
  const auto found = by_id_.find(id);
  OAR_ENFORCE(found != by_id_.end(), "value ", id, " is used before anything defines it");
  OAR_ENFORCE(std::binary_search(open_blocks_.begin(), open_blocks_.end(), found->second.second),
              "value ", id, " is used outside its region");
  return *found->second.first;
}

const std::string& Values::Variable(Value& value) {
  OAR_ENFORCE(value.type->kind != Type::kList, value.name, " is a list, where a tensor must be");
  Spend(value.name.size());
  if (value.waiting) {
    // An op that owns a block is appended after the block's own ops, so this comes before it.
    writer_.Declare(value.block, value.name, *value.type);
    writer_.Append(value.block, *value.waiting);
    value.waiting.reset();
  }
  return value.name;
}

void Values::AppendVariables(Value& value, std::vector<std::string>& names) {
  if (value.type->kind != Type::kList) names.push_back(Variable(value));
  for (Value* item : value.items) names.push_back(Variable(*item));
}

std::optional<Attribute> Values::Constant(const Value& value) {
  if (value.constant) Spend(value.constant->numbers.size());
  return value.constant;
}

void Values::Spend(size_t bytes) {
  if (bytes > budget_) {
    Fail(ErrorCode::kBadFile, "the program uses long lists or names so often that it would grow ",
         "to many times the size of its file");
  }
  budget_ -= bytes;
}

}  // namespace oar::pir
