// From a stored model to a compiled one.
#pragma once

#include "framework/executor/compiled_model.h"
#include "framework/formats/stored_model.h"
#include "oar/model.h"

namespace oar {

// Builds the graph, reads the weights, runs the passes, chooses kernels and packs weights.
std::shared_ptr<const CompiledModel> Compile(const StoredModel& source,
                                             const ModelOptions& options);
// The same steps, until the passes. It goes on after each problem, takes in the ops that no result
// needs, and reads only the headers of large weights.
CheckReport Diagnose(const StoredModel& source, const ModelOptions& options);

// The results as inference finds them, which may differ from their declarations. It needs no
// weights, and leaves out what it cannot tell.
std::vector<VariableInfo> InferOutputs(const StoredModel& source, const Registry& registry);

const Registry& RegistryOf(const ModelOptions& options);

}  // namespace oar
