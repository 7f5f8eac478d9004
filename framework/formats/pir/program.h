// A Paddle 3 program as its JSON states it: blocks of ops, over values that have numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oar/attribute.h"

namespace oar::pir {

inline constexpr int kMaxRegionDepth = 64;

using ValueId = int64_t;
inline constexpr ValueId kNoValue = 0;  // An optional operand or result that is left out.

struct Type {
  enum Kind { kTensor, kTensorArray, kList, kOther };

  Kind kind = kOther;
  DataType dtype = DataType::kUndefined;
  std::vector<int64_t> dims;
  std::vector<Type> items;  // Of a list.
};

// An op's result, or a block's argument.
struct Definition {
  ValueId id;
  Type type;
};

struct Op;

struct Block {
  std::vector<Definition> arguments;
  std::vector<Op> ops;
};

struct Op {
  std::string name;  // With its dialect, as in "pd_op.relu".
  std::vector<ValueId> operands;
  std::vector<Definition> results;
  Attributes attrs;  // Without Paddle's bookkeeping. A dtype is its legacy number.
  std::vector<Block> regions;
  bool persistable = false;  // Whether its result is among the stored weights.
};

struct Program {
  // As far as the format's version tells, which is not the patch: 3'002'000 stands for any 3.2.
  int64_t release = 0;
  Block top;
};

// Checks the form of the file, but not that its ops and values fit together.
Program ReadProgram(std::string_view json);

}  // namespace oar::pir
