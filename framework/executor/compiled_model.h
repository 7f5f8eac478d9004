// What a Model holds. Nothing here changes after loading.
#pragma once

#include <set>

#include "framework/executor/schedule.h"
#include "framework/formats/stored_model.h"
#include "framework/graph/graph.h"

namespace oar {

struct CompiledModel {
  explicit CompiledModel(const ModelOptions& options);

  // A device for one user of the model, or null if its place is the CPU.
  std::unique_ptr<CudaDevice> OpenGpu() const;

  Graph graph;  // Its `persistables` are those that live in a Scope.
  Schedules schedules;
  std::vector<VariableInfo> inputs;
  std::vector<VariableInfo> outputs;

  std::set<std::string> persistable_names;
  Weights stored;  // Those that the program writes, or all with ModelOptions::keep_weights.

  bool allow_tf32;
  size_t max_memory;
  // The weights' part of `max_memory` on each place.
  size_t host_bytes = 0;
  size_t gpu_bytes = 0;
};

// From a stored model: builds the graph, runs the passes, chooses kernels and packs weights.
std::shared_ptr<const CompiledModel> Compile(const StoredModel& source,
                                             const ModelOptions& options);
// The same as far as shape inference, but going on after each problem.
CheckReport Diagnose(const StoredModel& source, const ModelOptions& options);

const Registry& RegistryOf(const ModelOptions& options);

}  // namespace oar
