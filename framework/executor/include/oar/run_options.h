// What one run of a session takes, and what it reports.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oar/place.h"
#include "oar/tensor.h"

namespace oar {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A step that has just run. Valid during the observer's call.
struct StepEvent {
  std::string_view type;  // An op of the program, or an "oar." one that passes made of several.
  int block;              // With `op_index`, the last op of the program that it stands for.
  int op_index;
  Place place;
  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
  bool has_sub_block;  // Its time then includes that of steps already reported.
  // Host copies of the step's outputs, named after their variables.
  std::function<std::vector<NamedTensor>()> outputs;
};

struct RunOptions {
  // Past it, the run throws kCancelled, even inside a step. Zero is no limit.
  std::chrono::duration<double> timeout{0};
  // Called after each step. A GPU is then waited for at every step.
  std::function<void(const StepEvent&)> observer;
  // Asked about every 20 ms, on the thread that called Run. If true, the run throws kCancelled. It
  // must not throw.
  std::function<bool()> should_stop;
};

}  // namespace oar
