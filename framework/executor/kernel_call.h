#pragma once

#include "oar/registry.h"

namespace oar {

// A step as a run sees it: a function pointer and its arguments, resolved while planning.
struct KernelCall {
  internal::KernelFunction function;
  void* state;
  const void* op;
  Device* device;
  int step;
  bool is_steady;  // It queues the same GPU work, on the same memory, until the next plan.

  void operator()() const { function(state, op, *device); }
};

}  // namespace oar
