// Paddle 3's control flow, which no row can describe.
#include "framework/formats/pir/translator.h"

namespace oar::pir {
namespace {

// Legacy programs can only slice an array, which serves to pop either end.
void ArrayPop(Translator& translator, const Op& op) {
  ExpectArity(op, 1, 2);
  const auto index = NumberAttr(op, "index").as<int64_t>();
  if (index != 0 && index != -1) return translator.ByPosition(op);
  Value& array = translator.Operand(op, 0);
  const auto slice = [&](int64_t start, int64_t end, Value& out) {
    translator.Append({"slice",
                       {{"Input", {translator.values().Variable(array)}}},
                       {{"Out", {translator.values().Variable(out)}}},
                       {{"axes", {0}}, {"starts", {start}}, {"ends", {end}}}});
  };
  slice(index, INT32_MAX, translator.values().Define(op.results[1]));
  Value& rest = translator.values().NewTemporary(*array.type);
  slice(index + 1, index == 0 ? INT32_MAX : -1, rest);
  translator.Assign(rest, array);
  translator.values().Bind(op.results[0].id, array);
}

// Each branch is a conditional_block that writes the results.
void If(Translator& translator, const Op& op) {
  ExpectCount(op.operands.size(), 1, "operand");
  ExpectCount(op.regions.size(), 2, "region");
  Value& condition = translator.Operand(op, 0);
  Value& opposite = translator.Apply("logical_not", {&condition}, *condition.type);
  std::vector<Value*> results;
  results.reserve(op.results.size());
  for (const Definition& result : op.results)
    results.push_back(&translator.values().Define(result));
  for (const bool is_then : {true, false}) {
    translator.Append(
        {.type = "conditional_block",
         .inputs = {{"Cond", {translator.values().Variable(is_then ? condition : opposite)}}},
         .attrs = {{"is_scalar_condition", true}},
         .sub_block = translator.Region(op.regions[is_then ? 0 : 1], {}, results)});
  }
}

// The results are the loop's variables: they start as the operands, and are the body's arguments.
void While(Translator& translator, const Op& op) {
  ExpectCount(op.operands.size(), op.results.size() + 1, "operand");
  ExpectCount(op.regions.size(), 1, "region");
  std::vector<Value*> state{&translator.values().NewTemporary(*translator.Operand(op, 0).type)};
  for (const Definition& result : op.results) state.push_back(&translator.values().Define(result));
  for (size_t i = 0; i < state.size(); ++i) translator.Assign(translator.Operand(op, i), *state[i]);
  translator.Append(
      {.type = "while",
       .inputs = {{"Condition", {state[0]->name}}},
       .sub_block = translator.Region(op.regions[0], std::span(state).subspan(1), state)});
}

}  // namespace

OAR_REGISTER(registry) {
  AddTranslation(registry, "pd_op.array_pop", ArrayPop);
  AddTranslation(registry, "pd_op.if", If);
  AddTranslation(registry, "pd_op.while", While);
}

}  // namespace oar::pir
