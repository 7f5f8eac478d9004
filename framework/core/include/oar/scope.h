// State that outlives a run.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oar/tensor.h"

namespace oar {

struct ScopeContents;

// Persistable variables that programs write, or that one program sets up for another. Copies of a
// Scope are handles to the same variables. Thread-safe: a run locks the variables it uses from
// start to end, and changes them only if it succeeds.
class OAR_API Scope {
 public:
  Scope();

  // A copy of the variable. Throws kNotFound if it has no value.
  Tensor Get(std::string_view name) const;
  // Stores a copy of `tensor`.
  void Set(std::string_view name, const Tensor& tensor);
  // The variables that have a value, in bytewise order.
  std::vector<std::string> names() const;

 private:
  friend class Session;
  std::shared_ptr<ScopeContents> contents_;
};

}  // namespace oar
