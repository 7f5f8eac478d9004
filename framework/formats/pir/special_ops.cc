// The ops that no rule can describe, such as inputs and results, constants, lists and control flow.
#include <algorithm>
#include <array>

#include "framework/formats/pir/translator.h"
#include "framework/formats/text.h"

namespace oar::pir {
namespace {

void ExpectArity(const Op& op, size_t operands, size_t results) {
  ExpectCount(op.operands.size(), operands, "operand");
  ExpectCount(op.results.size(), results, "result");
}

const Attribute& AttrOf(const Op& op, std::string_view name) {
  const auto found = op.attrs.find(name);
  OAR_ENFORCE(found != op.attrs.end(), "the attribute '", name, "' is missing");
  return found->second;
}

const std::string& StringAttr(const Op& op, std::string_view name) {
  const Attribute& attr = AttrOf(op, name);
  OAR_ENFORCE(attr.strings.size() == 1, "the attribute '", name, "' must be a string");
  return attr.strings[0];
}

Number NumberAttr(const Op& op, std::string_view name) {
  const Attribute& attr = AttrOf(op, name);
  OAR_ENFORCE(attr.numbers.size() == 1, "the attribute '", name, "' must be a number");
  return attr.numbers[0];
}

// What a `full` of one element holds, if it is of a kind that Paddle makes for attributes.
std::optional<Number> OnlyElement(const Op& full) {
  const std::vector<Number>& shape = AttrOf(full, "shape").numbers;
  if (!std::all_of(shape.begin(), shape.end(), [](const Number& dim) { return dim == 1; })) {
    return std::nullopt;
  }
  const Number value = NumberAttr(full, "value");
  const Attribute& dtype = AttrOf(full, "dtype");
  if (dtype == DataType::kFloat32) return value.as<float>();
  if (dtype == DataType::kFloat64) return value.as<double>();
  const bool is_integer = dtype == DataType::kInt32 || dtype == DataType::kInt64;
  if (is_integer && std::abs(value.as<double>()) <= INT32_MAX) return value.as<int64_t>();
  return std::nullopt;
}

const std::vector<Value*>& ItemsOf(const Value& list) {
  OAR_ENFORCE(list.type->kind == Type::kList, "its operand ", Quote(list.name), " is not a list");
  return list.items;
}

}  // namespace

Translator::Special Translator::FindSpecial(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, Special>, 15> kSpecials{{
      {"builtin.parameter", &Translator::Source},
      {"pd_op.data", &Translator::Source},
      {"pd_op.feed", &Translator::Source},
      {"pd_op.fetch", &Translator::Fetch},
      {"pd_op.full", &Translator::Full},
      {"pd_op.full_int_array", &Translator::FullIntArray},
      {"builtin.combine", &Translator::Combine},
      {"builtin.split", &Translator::Split},
      {"builtin.slice", &Translator::Slice},
      {"pd_op.array_pop", &Translator::ArrayPop},
      {"pd_op.linear_v2", &Translator::Linear},
      {"pd_op.var", &Translator::Variance},
      {"pd_op.std", &Translator::Variance},
      {"pd_op.if", &Translator::If},
      {"pd_op.while", &Translator::While},
  }};
  for (const auto& [special_name, special] : kSpecials) {
    if (special_name == name) return special;
  }
  return nullptr;
}

// A weight or an input. Paddle 3 runs a feed of other dims than declared, so these do not bind.
void Translator::Source(const Op& op) {
  ExpectArity(op, 0, 1);
  const std::string& name = StringAttr(op, "name");
  Value* value = values_.NewNamed(name, op.results[0].type, op.persistable);
  OAR_ENFORCE(value != nullptr, "the name ", Quote(name), " is used twice");
  values_.Bind(op.results[0].id, *value);
  if (op.persistable) return;
  writer_.Append(0, {"feed", {{"X", {kFeedHolder}}}, {{"Out", {name}}}, {{"col", feeds_++}}});
}

void Translator::Fetch(const Op& op) {
  ExpectCount(op.operands.size(), 1, "operand");
  OAR_ENFORCE(values_.block() == 0, "it must be in the top block");
  Value& value = Operand(op, 0);
  Value* named = values_.NewNamed(StringAttr(op, "name"), *value.type);
  Value& result = named != nullptr ? *named : value;
  Assign(value, result);
  Append({"fetch",
          {{"X", {values_.Variable(result)}}},
          {{"Out", {kFetchHolder}}},
          {{"col", NumberAttr(op, "col").as<int>()}}});
  for (const Definition& copy : op.results) values_.Bind(copy.id, value);
}

void Translator::Full(const Op& op) {
  ExpectArity(op, 0, 1);
  const std::optional<Number> element = OnlyElement(op);
  if (!element) return ByRule(op, *FindRule(op.name));
  values_.DefineConstant(op.results[0], *element, {.type = "fill_constant", .attrs = op.attrs});
}

void Translator::FullIntArray(const Op& op) {
  ExpectArity(op, 0, 1);
  const Attribute& list = AttrOf(op, "value");
  OAR_ENFORCE(list.strings.empty(), "the attribute 'value' must be a list of numbers");
  const Attributes attrs{
      {"shape", {list.numbers.size()}}, {"dtype", AttrOf(op, "dtype")}, {"values", list}};
  values_.DefineConstant(op.results[0], list, {.type = "assign_value", .attrs = attrs});
}

void Translator::Combine(const Op& op) {
  ExpectCount(op.results.size(), 1, "result");
  std::vector<Value*> items;
  items.reserve(op.operands.size());
  for (const ValueId id : op.operands) items.push_back(&values_.Find(id));
  values_.DefineList(op.results[0].id, std::move(items));
}

void Translator::Split(const Op& op) {
  ExpectCount(op.operands.size(), 1, "operand");
  const std::vector<Value*>& items = ItemsOf(Operand(op, 0));
  ExpectCount(op.results.size(), items.size(), "result");
  for (size_t i = 0; i < items.size(); ++i) values_.Bind(op.results[i].id, *items[i]);
}

void Translator::Slice(const Op& op) {
  ExpectArity(op, 1, 1);
  const std::vector<Value*>& items = ItemsOf(Operand(op, 0));
  const auto index = NumberAttr(op, "index").as<int64_t>();
  OAR_ENFORCE(index >= 0 && index < std::ssize(items), "the index is ", index,
              ", but the list has ", items.size(), " item(s)");
  values_.Bind(op.results[0].id, *items[index]);
}

// Legacy programs can only slice an array, which serves to pop either end.
void Translator::ArrayPop(const Op& op) {
  ExpectArity(op, 1, 2);
  const auto index = NumberAttr(op, "index").as<int64_t>();
  if (index != 0 && index != -1) return ByPosition(op);
  Value& array = Operand(op, 0);
  const auto slice = [&](int64_t start, int64_t end, Value& out) {
    Append({"slice",
            {{"Input", {values_.Variable(array)}}},
            {{"Out", {values_.Variable(out)}}},
            {{"axes", {0}}, {"starts", {start}}, {"ends", {end}}}});
  };
  slice(index, INT32_MAX, values_.Define(op.results[1]));
  Value& rest = values_.NewTemporary(*array.type);
  slice(index + 1, index == 0 ? INT32_MAX : -1, rest);
  Assign(rest, array);
  values_.Bind(op.results[0].id, array);
}

// Only a Paddle built for GPUs writes this op and the next. Others write what they become here.
void Translator::Linear(const Op& op) {
  ExpectArity(op, 3, 1);
  const Type& type = op.results[0].type;
  Value& product = Apply("matmul_v2", {&Operand(op, 0), &Operand(op, 1)}, type,
                         {{"trans_y", AttrOf(op, "transpose_weight")}});
  Assign(Apply("elementwise_add", {&product, &Operand(op, 2)}, type),
         values_.Define(op.results[0]));
}

// `correction` is what the count is lessened by, and already says what `unbiased` does.
void Translator::Variance(const Op& op) {
  ExpectArity(op, 1, 1);
  Value& x = Operand(op, 0);
  const Type& type = op.results[0].type;
  const Attribute& axes = AttrOf(op, "axis");
  const auto sum = [&](Value& terms) {
    return &Apply("reduce_sum", {&terms}, type,
                  {{"dim", axes}, {"keep_dim", AttrOf(op, "keepdim")}});
  };
  Value& mean = Apply("reduce_mean", {&x}, *x.type, {{"dim", axes}, {"keep_dim", true}});
  Value& squares = Apply("square", {&Apply("elementwise_sub", {&x, &mean}, *x.type)}, *x.type);
  Value* count = sum(Apply("fill_any_like", {&x}, *x.type, {{"value", 1}}));
  count = &Apply("scale", {count}, type, {{"bias", -NumberAttr(op, "correction").as<double>()}});
  Value& variance = Apply("elementwise_div", {sum(squares), &Apply("relu", {count}, type)}, type);
  Assign(op.name == "pd_op.std" ? Apply("sqrt", {&variance}, type) : variance,
         values_.Define(op.results[0]));
}

// Each branch is a conditional_block that writes the results.
void Translator::If(const Op& op) {
  ExpectCount(op.operands.size(), 1, "operand");
  ExpectCount(op.regions.size(), 2, "region");
  Value& condition = Operand(op, 0);
  Value& opposite = Apply("logical_not", {&condition}, *condition.type);
  std::vector<Value*> results;
  results.reserve(op.results.size());
  for (const Definition& result : op.results) results.push_back(&values_.Define(result));
  for (const bool is_then : {true, false}) {
    Append({.type = "conditional_block",
            .inputs = {{"Cond", {values_.Variable(is_then ? condition : opposite)}}},
            .attrs = {{"is_scalar_condition", true}},
            .sub_block = Region(op.regions[is_then ? 0 : 1], {}, results)});
  }
}

// The results are the loop's variables: they start as the operands, and are the body's arguments.
void Translator::While(const Op& op) {
  ExpectCount(op.operands.size(), op.results.size() + 1, "operand");
  ExpectCount(op.regions.size(), 1, "region");
  std::vector<Value*> state{&values_.NewTemporary(*Operand(op, 0).type)};
  for (const Definition& result : op.results) state.push_back(&values_.Define(result));
  for (size_t i = 0; i < state.size(); ++i) Assign(Operand(op, i), *state[i]);
  Append({.type = "while",
          .inputs = {{"Condition", {state[0]->name}}},
          .sub_block = Region(op.regions[0], std::span(state).subspan(1), state)});
}

int Translator::Region(const Block& region, std::span<Value* const> arguments,
                       std::span<Value* const> targets) {
  ExpectCount(region.arguments.size(), arguments.size(), "block argument");
  const bool yields = !region.ops.empty() && region.ops.back().name == "cf.yield";
  ExpectCount(yields ? region.ops.back().operands.size() : 0, targets.size(), "yielded value");

  values_.EnterNewBlock();
  const int block = values_.block();
  for (size_t i = 0; i < arguments.size(); ++i) values_.Bind(region.arguments[i].id, *arguments[i]);
  Translate(std::span(region.ops).first(region.ops.size() - (yields ? 1 : 0)));

  // All targets change at once, as in `a, b = b, a`, so one that feeds another is saved first.
  const std::set<const Value*> changing(targets.begin(), targets.end());
  std::vector<Value*> sources;
  for (size_t i = 0; i < targets.size(); ++i) {
    Value& yielded = Operand(region.ops.back(), i);
    const bool must_save = &yielded != targets[i] && changing.contains(&yielded);
    sources.push_back(must_save ? &values_.NewTemporary(*yielded.type) : &yielded);
    Assign(yielded, *sources[i]);
  }
  for (size_t i = 0; i < targets.size(); ++i) Assign(*sources[i], *targets[i]);
  values_.LeaveBlock();
  return block;
}

}  // namespace oar::pir
