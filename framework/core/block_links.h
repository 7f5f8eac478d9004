#pragma once

#include <string_view>

namespace oar {

// A trait of an op that passes variables to and from its sub-block as a caller does to a function.
// They are the block's own, and hide any outer ones of the same names.
struct BlockLinks {
  struct Link {
    std::string_view names;  // The slot or attribute that lists the variables' names.
    std::string_view slot;   // A list, in the same order.
  };

  // The framework puts these in an output slot, for the op to write before each pass.
  Link arguments;
  // These start as the variables of an input slot. After each pass they take the values of those
  // that `next_states` lists.
  Link states;
  std::string_view next_states;
  // The framework puts these in an input slot, for the op to read after each pass.
  Link results;
};

}  // namespace oar
