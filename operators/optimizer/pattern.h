// Patterns of ops, and finding them in a graph. A pattern describes a variable by what computes it:
//
//   const Pattern x = Any(IsFloat32);
//   const Pattern silu = Mul(x, Op("sigmoid", {x}));
//
// A Pattern that occurs twice, as `x` does, stands for the same variable both times, and is how the
// Match is asked for it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operators/optimizer/queries.h"

namespace oar::optimizer {

class Pattern {
 public:
  struct Term;
  explicit Pattern(std::shared_ptr<const Term> term) : term_(std::move(term)) {}

  // Each of these returns a new pattern, so keep that one for asking the Match.
  // The variable, or the op that writes it, must also pass this test.
  Pattern Where(std::function<bool(const Var*)> test) const;
  Pattern Where(std::function<bool(const Node&)> test) const;
  // An op's result must be read by the pattern's ops alone, and so is never a fetched variable,
  // unless this says that others may read it too. The op then stays, for them.
  Pattern Shared() const;
  // The op may be absent. Its first operand then takes its place.
  Pattern Optional() const;

  const Term* term() const { return term_.get(); }

 private:
  std::shared_ptr<const Term> term_;
};

using Patterns = std::vector<Pattern>;

// Any variable, or one that passes a test such as IsWeight.
Pattern Any(std::function<bool(const Var*)> test = {});
// A float32 constant of one element: any, or one that equals `value` to six digits.
Pattern Constant(std::optional<float> value = {});

// The first output of an op. `operands` are for its first input slots, in the order of its Make.
Pattern Op(std::function<bool(const Node&)> test, Patterns operands);
Pattern Op(std::string type, Patterns operands);
template <class Trait>
Pattern Op(Patterns operands) {
  return Op([](const Node& node) { return node.As<Trait>() != nullptr; }, std::move(operands));
}

// Elementwise ops that broadcast as NumPy does. Add and Mul take their operands in either order.
Pattern Add(const Pattern& x, const Pattern& y);
Pattern Sub(const Pattern& x, const Pattern& y);
Pattern Mul(const Pattern& x, const Pattern& y);
Pattern Div(const Pattern& x, const Pattern& y);

// x * scale + shift, however one op spells it, with numbers that equal these to five digits.
Pattern Affine(const Pattern& x, std::optional<float> scale, std::optional<float> shift);
// The same with no shift, and by any factor unless one is given.
inline Pattern Scaled(const Pattern& x, std::optional<float> factor = {}) {
  return Affine(x, factor, 0);
}

// `x` squared or cubed, by one op or by products.
Pattern Square(const Pattern& x);
Pattern Cube(const Pattern& x);

// `x`, after any number of ops that only relabel it, such as reshapes.
Pattern Relabelling(const Pattern& x);
// The first of them with which the whole pattern matches.
Pattern OneOf(Patterns choices);

// Where a pattern lies in a graph. All its ops are in one block.
class Match {
 public:
  // Of the pattern whose last op is `root`.
  static std::optional<Match> Find(const Pattern& pattern, const Node& root, const Uses& uses);

  // Null for a choice that was not taken.
  Var* operator[](const Pattern& pattern) const;
  // Null also for an absent op.
  const Node* node(const Pattern& pattern) const;
  // Each op once, the root first.
  Nodes nodes() const;

 private:
  friend class Matcher;
  struct Binding {
    const Pattern::Term* term;
    Var* var;
    const Node* node;
  };
  std::vector<Binding> bindings_;
};

}  // namespace oar::optimizer
