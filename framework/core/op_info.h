// What the registry holds: for each op, its schema and its kernel map.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "oar/registry.h"

namespace oar {

class Graph;
namespace proto {
class OpProto;
class ProgramDesc;
}  // namespace proto

// What a kernel needs of an input, from the least.
enum class Access { kShape, kElements, kOnHost, kDecidesShape };

inline constexpr int kNoSlot = -1;

struct SlotSchema {
  std::string name;
  std::string comment;
  size_t offset = 0;  // Of its member, within the op.
  bool is_list = false;
  bool optional = false;
  bool may_be_array = false;
  bool selects_kernel = false;

  Access access = Access::kElements;
  bool may_be_unset = false;
  int attr = kNoSlot;  // The attribute that this input overrides. It then has no member.

  bool intermediate = false;
  bool sized_by_kernel = false;
  int view_of = kNoSlot;
  std::vector<int> may_overwrite;
};

// The C++ type of an attribute's member.
enum class AttrKind {
  kBool,
  kInt,
  kInt64,
  kFloat,
  kDouble,
  kString,
  kDataType,
  kEnum,
  kInts,
  kDoubles,
  kNumbers,
  kStrings,
  kIntList,
  kScalar,
  kBlock,
  kFixed,  // No member: it may only have its default.
};

struct AttrSchema {
  std::string name;
  std::string comment;
  AttrKind kind;
  size_t offset = 0;
  std::optional<Attribute> default_value;  // None if it is required.
  std::optional<std::pair<double, double>> range;
  std::vector<std::string> choices;
};

// All that an op's Make declares.
struct OpSchema {
  std::string comment;
  // An IntList or Scalar attribute also has an input of its own name, for Paddle's VAR attributes.
  std::vector<SlotSchema> inputs;
  std::vector<SlotSchema> outputs;
  std::vector<AttrSchema> attrs;
  std::vector<std::string> ignored_inputs;
  std::vector<std::string> ignored_outputs;
  std::vector<std::string> ignored_attrs;
  bool impure = false;

  // The op that Make is being called on, which members are measured from.
  const std::byte* prototype = nullptr;
  size_t prototype_size = 0;
};

// The position of the slot or attribute called `name`, or kNoSlot.
template <class Schema>
int IndexOf(const std::vector<Schema>& schemas, std::string_view name) {
  for (size_t i = 0; i < schemas.size(); ++i) {
    if (schemas[i].name == name) return static_cast<int>(i);
  }
  return kNoSlot;
}

struct KernelInfo {
  PlaceKind place;
  DataType dtype;  // kUndefined serves every dtype.
  internal::KernelFunctions functions;
};

struct OpInfo {
  std::string type;
  internal::OpFunctions functions;
  std::vector<KernelInfo> kernels;

  // Make runs on first use, so that start-up pays only for the ops that a model has.
  const OpSchema& schema() const;
  void ToProto(proto::OpProto& proto) const;

  // Null if there is none. An undefined dtype matches any kernel on the place.
  const KernelInfo* FindKernel(PlaceKind place, DataType dtype) const;
  // Throws kUnsupported, listing the kernels that do exist.
  const KernelInfo& Kernel(PlaceKind place, DataType dtype) const;

 private:
  mutable std::mutex making_;
  mutable std::atomic<bool> made_ = false;
  mutable OpSchema schema_;
};

// A rewrite of a model's graph. Passes run in the order they were added.
struct Pass {
  std::string name;
  std::function<void(Graph&)> run;
  bool is_optimization = true;  // If so, ModelOptions::optimize can turn it off.
};

struct RegistryContents {
  std::map<std::string, std::shared_ptr<OpInfo>, std::less<>> ops;
  std::vector<Pass> passes;
  // Whether an attribute that an op does not declare is known not to matter. Throws if it does.
  bool (*is_harmless_attr)(std::string_view name, const Attribute& value) = nullptr;
  // Turns the text of a Paddle 3 program into a ProgramDesc.
  std::function<void(std::string_view json, const Registry&, proto::ProgramDesc&)> translate_pir;

  // Null for an unknown type.
  const OpInfo* Find(std::string_view type) const;
};

}  // namespace oar
