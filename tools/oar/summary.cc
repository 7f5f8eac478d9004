#include <algorithm>

#include "oar/registry.h"
#include "tools/oar/json.h"
#include "tools/oar/program_views.h"
#include "tools/oar/text.h"

namespace oar::cli {
namespace {

using Variable = ProgramDescription::Variable;

struct OpCount {
  std::string type;
  int64_t count;
  bool is_missing;
};

// Doubles, because a file may declare more than an integer can count.
struct WeightTotals {
  int64_t tensors = 0;
  double elements = 0;
  double bytes = 0;
};

std::vector<OpCount> CommonestOpsFirst(const ProgramDescription& program,
                                       const Registry& registry) {
  std::map<std::string, int64_t> counts;
  for (const ProgramDescription::Block& block : program.blocks) {
    for (const ProgramDescription::Op& op : block.ops) {
      if (op.type != "feed" && op.type != "fetch") ++counts[op.type];
    }
  }
  const std::vector<std::string> known = registry.types();
  std::vector<OpCount> ops;
  ops.reserve(counts.size());
  for (const auto& [type, count] : counts) {
    ops.push_back({type, count, !std::binary_search(known.begin(), known.end(), type)});
  }
  std::stable_sort(ops.begin(), ops.end(),
                   [](const OpCount& a, const OpCount& b) { return a.count > b.count; });
  return ops;
}

WeightTotals TotalWeights(const Declarations& declarations) {
  WeightTotals totals;
  for (const auto& [name, variable] : declarations.all()) {
    if (!variable->persistable) continue;
    double elements = 1;
    for (const int64_t dim : variable->dims) {
      elements = std::min(elements * static_cast<double>(std::max<int64_t>(dim, 0)), 0x1p63);
    }
    ++totals.tensors;
    totals.elements += elements;
    totals.bytes += elements * static_cast<double>(SizeOf(variable->dtype));
  }
  return totals;
}

std::string VariablesText(const std::vector<std::string>& names, const Declarations& declarations) {
  Table table;
  for (const std::string& name : names) {
    const Variable* variable = declarations.Find(name);
    table.Add({name, variable != nullptr ? ToString(variable->dtype) : "undeclared",
               declarations.ShapeText(name)});
  }
  return table.empty() ? " none\n" : '\n' + table.Text();
}

Json VariablesJson(const std::vector<std::string>& names, const Declarations& declarations) {
  return JsonList(names, [&declarations](const std::string& name) {
    const Variable* variable = declarations.Find(name);
    if (variable == nullptr) return JsonObject({{"name", name}});
    return JsonObject({{"name", name},
                       {"dtype", ToString(variable->dtype)},
                       {"shape", JsonList(variable->dims)},
                       {"lod_level", variable->lod_level}});
  });
}

}  // namespace

Declarations::Declarations(const ProgramDescription& program) {
  for (const ProgramDescription::Block& block : program.blocks) {
    for (const Variable& variable : block.variables) {
      if (variable.dtype != DataType::kUndefined) variables_.emplace(variable.name, &variable);
    }
  }
}

const Variable* Declarations::Find(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : found->second;
}

std::string Declarations::ShapeText(std::string_view name) const {
  const Variable* variable = Find(name);
  if (variable == nullptr) return "";
  return (variable->dims.empty() ? "scalar" : ToString(std::span(variable->dims))) +
         (variable->lod_level > 0 ? StrCat(" LoD level ", variable->lod_level) : "");
}

std::string SummaryText(const ProgramDescription& program, const Registry& registry) {
  const Declarations declarations(program);
  const WeightTotals weights = TotalWeights(declarations);
  Table ops("r");
  int64_t total = 0;
  for (const OpCount& op : CommonestOpsFirst(program, registry)) {
    ops.Add({StrCat(op.count), op.type, op.is_missing ? "(oar lacks it)" : ""});
    total += op.count;
  }
  return StrCat(program.saved_by.empty() ? "" : StrCat("Saved by Paddle ", program.saved_by, '\n'),
                "Inputs:", VariablesText(program.inputs, declarations),
                "Outputs:", VariablesText(program.outputs, declarations),
                "Weights: ", Count(weights.tensors, "tensor"), ", ", Fixed(weights.elements, 0),
                " elements, ", SizeText(weights.bytes), "\nOps: ", total, " in ",
                Count(std::ssize(program.blocks), "block"), '\n', ops.Text());
}

std::string SummaryJson(const ProgramDescription& program, const Registry& registry) {
  const Declarations declarations(program);
  const WeightTotals weights = TotalWeights(declarations);
  const auto op_json = [](const OpCount& op) {
    return JsonObject({{"type", op.type}, {"count", op.count}, {"missing", op.is_missing}});
  };
  return JsonLine(JsonObject({{"saved_by", program.saved_by.empty() ? Json() : program.saved_by},
                              {"inputs", VariablesJson(program.inputs, declarations)},
                              {"outputs", VariablesJson(program.outputs, declarations)},
                              {"weights", JsonObject({{"tensors", weights.tensors},
                                                      {"elements", JsonFixed(weights.elements, 0)},
                                                      {"bytes", JsonFixed(weights.bytes, 0)}})},
                              {"blocks", program.blocks.size()},
                              {"ops", JsonList(CommonestOpsFirst(program, registry), op_json)}}));
}

}  // namespace oar::cli
