#include "framework/executor/compiled_model.h"

#include "framework/graph/graph_builder.h"
#include "framework/graph/shape_inference.h"
#include "platform/allocator.h"
#include "platform/cuda/stream.h"
#include "platform/log.h"

namespace oar {
namespace {

// The persistable variables that the graph reads, and that only a stored weight can supply.
std::set<std::string> RequiredWeights(Graph& graph, const ModelOptions& options) {
  std::vector<bool> is_read(graph.vars.size());
  ForEachNode(graph.main, [&is_read](const Node& node) {
    for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.info != nullptr && node.schema().inputs[slot].may_be_unset) continue;
      for (const Var* var : node.inputs[slot]) is_read[var->id] = true;
    }
  });
  for (const Var* result : graph.main.results) is_read[result->id] = true;
  std::set<std::string> required;
  for (const Graph::Persistable& persistable : graph.persistables) {
    if (is_read[persistable.initial->id]) required.insert(persistable.name);
  }
  for (const std::string& name : options.provided) required.erase(name);
  return required;
}

void CheckWeightsFit(const Graph& graph, size_t max_memory) {
  double bytes = 0;
  for (const Graph::Persistable& weight : graph.persistables) {
    if (weight.result < 0 && weight.initial->numel > 0)
      bytes += static_cast<double>(In(weight.initial).bytes());
  }
  if (max_memory > 0 && bytes > static_cast<double>(max_memory)) {
    Fail(ErrorCode::kOutOfMemory, "out of memory: the weights take ",
         FormatBytes(static_cast<size_t>(std::min(bytes, 0x1p63))), ", and the limit is ",
         FormatBytes(max_memory));
  }
}

// Returns the weights that did not become constants.
Weights BindWeights(Weights weights, Graph& graph) {
  Weights state;
  std::erase_if(graph.persistables, [&](const Graph::Persistable& persistable) {
    const auto stored = weights.find(persistable.name);
    if (stored != weights.end() && persistable.result < 0) {
      persistable.initial->SetConstant(std::move(stored->second));
      return true;
    }
    if (stored != weights.end()) state.insert(*stored);
    persistable.initial->guessed = true;
    return false;
  });
  return state;
}

void RunPasses(Graph& graph, bool optimize) {
  for (const Pass& pass : graph.registry.contents().passes) {
    if (pass.is_optimization && !optimize) continue;
    pass.run(graph);
    graph.RemoveDeadCode();
    if (!IsLogged(LogLevel::kPlan)) continue;
    int nodes = 0;
    ForEachNode(graph.main, [&nodes](const Node&) { ++nodes; });
    Log(LogLevel::kPlan, "after ", pass.name, ": ", nodes, " ops");
  }
}

// Null if the dtype is not certain yet, and has no kernel: the run will tell.
const KernelInfo* KernelFor(const Node& node, PlaceKind place) {
  const Var* key = node.KernelKey();
  const DataType dtype = key != nullptr ? key->dtype : DataType::kUndefined;
  if (key != nullptr && dtype == DataType::kUndefined) return nullptr;
  if (key != nullptr && key->guessed) return node.info->FindKernel(place, dtype);
  try {
    return &node.info->Kernel(place, dtype);
  } catch (const Error& error) {
    throw InContext(error, node);
  }
}

void UploadConstants(CompiledModel& model, CudaDevice* gpu) {
  for (Var& var : model.graph.vars) {
    if (!var.is_constant || var.data == nullptr) continue;
    const size_t bytes = var.constant.bytes();
    if (var.place == PlaceKind::kCpu) {
      model.host_bytes += bytes;
      continue;
    }
    var.uploaded = std::make_shared<Buffer>(gpu->allocator());
    gpu->Upload(var.uploaded->Reserve(bytes), var.data, bytes);
    var.data = var.uploaded->data();
    var.constant = {};
  }
}

// A constant is freed as soon as every kernel that reads it has packed it.
void PackKernels(Graph& graph, CpuDevice& cpu, CudaDevice* gpu) {
  const Uses uses(graph);
  std::vector<size_t> releases(graph.vars.size());
  ForEachNode(graph.main, [&](Node& node) {
    node.kernel = KernelFor(node, node.place);
    if (node.kernel == nullptr) return;
    Log(LogLevel::kPlan, "block ", node.origin.block, ", op ", node.origin.index, ": ", node.type(),
        " on ", node.place,
        node.kernel->dtype == DataType::kUndefined ? "" : StrCat(", ", node.kernel->dtype));
    const auto pack = node.kernel->functions.pack;
    if (pack != nullptr && !node.inferred) {
      node.kernel = nullptr;  // Its shapes have not been checked, so each session packs for itself.
      return;
    }
    node.kernel_state = TypeErased(node.kernel->functions.lifecycle);
    if (pack == nullptr) return;
    node.ForEachRead([](Var* var, Access) { var->released = false; });
    try {
      pack(node.kernel_state.get(), node.op.get(),
           node.place == PlaceKind::kCpu ? static_cast<Device&>(cpu) : *gpu);
    } catch (const Error& error) {
      throw InContext(error, node);
    }
    node.ForEachRead([&](Var* var, Access) {
      if (!std::exchange(var->released, false) || ++releases[var->id] < uses.Readers(var).size())
        return;
      var->constant = {};
      var->uploaded = nullptr;
      var->data = nullptr;
    });
  });
}

void ListInputsAndOutputs(CompiledModel& model) {
  const Graph& graph = model.graph;
  for (const Graph::Input& input : graph.inputs) model.inputs.push_back(input.info);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const In result(graph.main.results[i]);
    model.outputs.push_back(
        {graph.outputs[i], result.dtype(), result.dims(), result.lod().levels()});
  }
}

template <class Item>
void AddOnce(std::vector<Item>& items, const Item& item) {
  const auto at = std::lower_bound(items.begin(), items.end(), item);
  if (at == items.end() || *at != item) items.insert(at, item);
}

}  // namespace

const Registry& RegistryOf(const ModelOptions& options) {
  return options.registry != nullptr ? *options.registry : Registry::BuiltIn();
}

CompiledModel::CompiledModel(const ModelOptions& options)
    : graph(RegistryOf(options), options.place),
      allow_tf32(options.allow_tf32),
      max_memory(options.max_memory) {}

std::unique_ptr<CudaDevice> CompiledModel::OpenGpu() const {
  if (graph.place.kind == PlaceKind::kCpu) return nullptr;
  auto gpu = std::make_unique<CudaDevice>(graph.place.index,
                                          max_memory > 0 ? max_memory - gpu_bytes : SIZE_MAX);
  gpu->stream().AllowTf32(allow_tf32);
  return gpu;
}

std::shared_ptr<const CompiledModel> Compile(const StoredModel& source,
                                             const ModelOptions& options) {
  auto model = std::make_shared<CompiledModel>(options);
  const std::unique_ptr<CudaDevice> gpu = model->OpenGpu();
  Graph& graph = model->graph;
  BuildGraph(source.program(), options.fetch, graph);
  graph.RemoveDeadCode();
  ForEachNode(graph.main, [](const Node& node) {
    if (node.problem) throw InContext(*node.problem, node);
  });

  CheckWeightsFit(graph, options.max_memory);
  model->persistable_names = PersistableNames(source.program());
  Weights weights = source.ReadWeights(RequiredWeights(graph, options));
  if (options.keep_weights) model->stored = weights;
  model->stored.merge(BindWeights(std::move(weights), graph));

  ForEachNode(graph.main, Infer);
  RunPasses(graph, options.optimize);
  ForEachNode(graph.main, Infer);
  ListInputsAndOutputs(*model);

  CpuDevice cpu(1);
  UploadConstants(*model, gpu.get());
  PackKernels(graph, cpu, gpu.get());
  if (gpu) {
    gpu->Synchronize();
    model->gpu_bytes = gpu->allocator()->used();
  }
  model->schedules = ScheduleBlocks(graph, options.optimize);
  return model;
}

CheckReport Diagnose(const StoredModel& source, const ModelOptions& options) {
  CheckReport report;
  const auto attempt = [&report](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      report.problems.emplace_back(error.what());
    }
  };
  CompiledModel model(options);
  Graph& graph = model.graph;
  attempt([&] { model.OpenGpu(); });
  attempt([&] { BuildGraph(source.program(), options.fetch, graph); });
  attempt([&] { BindWeights(source.ReadWeights(RequiredWeights(graph, options)), graph); });
  ForEachNode(graph.main, [&](Node& node) {
    if (graph.registry.contents().Find(node.type()) == nullptr)
      AddOnce(report.missing_ops, node.type());
    attempt([&] {
      Infer(node);
      const Var* key = node.KernelKey();
      const DataType dtype = key != nullptr ? key->dtype : DataType::kUndefined;
      if (node.info->FindKernel(options.place.kind, dtype) != nullptr) return;
      KernelFor(node, PlaceKind::kCpu);
      if (options.place.kind != PlaceKind::kCpu && !node.RunsOnHost())
        AddOnce(report.host_ops, node.type());
    });
  });
  return report;
}

}  // namespace oar
