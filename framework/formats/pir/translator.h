// Turns a Paddle 3 program into one of legacy ops.
#pragma once

#include <span>

#include "framework/formats/pir/op_table.h"
#include "framework/formats/pir/values.h"

namespace oar {
class Registry;
}

namespace oar::pir {

class Translator {
 public:
  // `budget` is that of Values.
  Translator(const Block& top, size_t budget, const Registry& registry,
             proto::ProgramDesc& program);

  void Translate(std::span<const Op> ops);

 private:
  void Translate(const Op& op);
  void ByRule(const Op& op, const Rule& rule);
  void AddOperand(ValueId id, std::string_view word, LegacyOp& legacy);
  void ByPosition(const Op& op);

  // special_ops.cc: the ops that no rule can describe.
  using Special = void (Translator::*)(const Op&);
  static Special FindSpecial(std::string_view name);
  void Source(const Op& op);
  void Fetch(const Op& op);
  void Full(const Op& op);
  void FullIntArray(const Op& op);
  void Combine(const Op& op);
  void Split(const Op& op);
  void Slice(const Op& op);
  void ArrayPop(const Op& op);
  void Linear(const Op& op);
  void Variance(const Op& op);
  void If(const Op& op);
  void While(const Op& op);
  // Makes a sub-block that ends by giving what it yields to `targets`, and returns its number.
  int Region(const Block& region, std::span<Value* const> arguments,
             std::span<Value* const> targets);

  void Append(const LegacyOp& op) { writer_.Append(values_.block(), op); }
  // Appends an op from X, and perhaps Y, to a new temporary Out that is declared as `type`.
  Value& Apply(const char* legacy, std::initializer_list<Value*> inputs, const Type& type,
               Attributes attrs = {});
  void Assign(Value& from, Value& to);
  Value& Operand(const Op& op, size_t position) { return values_.Find(op.operands[position]); }

  const Registry& registry_;
  ProgramWriter writer_;
  Values values_;
  int feeds_ = 0;
};

// Throws unless an op has `wanted` of `what`, such as its operands.
void ExpectCount(size_t count, size_t wanted, std::string_view what);

}  // namespace oar::pir
