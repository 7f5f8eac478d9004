// The outer variables that a sub-block writes, as one session holds them.
#pragma once

#include <vector>

#include "framework/executor/workspace.h"

namespace oar {

// Each has two buffers, and new values go to the idle ones before any takes effect. So a result
// may be a view of any of the variables, and a loop's memory does not grow with its iterations.
class CarriedVariables {
 public:
  CarriedVariables(const Node* owner, Workspace& workspace);

  void Start();    // From the values they had before the owner.
  void Advance();  // From the block's results.

 private:
  struct Entry {
    const Var* initial;
    const Var* result;
    const Var* state;
    Buffer in_use;
    Buffer idle;
    bool reshaped = false;
    RunValue next{};  // If so, what the idle buffer holds.
  };

  void Take(const Var* Entry::*source);

  Workspace& workspace_;
  std::vector<Entry> entries_;
};

}  // namespace oar
