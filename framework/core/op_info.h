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
namespace optimizer {
struct Fusion;
}
namespace pir {
struct Op;
class Translator;
}  // namespace pir
namespace proto {
class OpProto;
class ProgramDesc;
}  // namespace proto

// What a kernel needs of an input. Each asks for more than the one before.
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
  int attr = kNoSlot;        // The attribute that this input overrides. It then has no member.
  bool is_var_attr = false;  // No slot of Paddle's: it holds the variables of a VAR attribute.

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
  // Each trait's tag, and where the op holds it. See traits.h.
  std::vector<std::pair<const void*, size_t>> traits;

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
  std::string_view family;                 // Its folder in operators/; empty for a caller's op.
  bool is_reserved = false;                // If so, a caller's op may not take this type.
  std::shared_ptr<const OpInfo> replaced;  // The built-in op whose type this one has taken.

  bool is_built_in() const { return !family.empty(); }
  // Whether passes emit it. No program may use it, since its kernel relies on what they checked.
  bool is_internal() const { return type.starts_with("oar."); }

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
  std::vector<optimizer::Fusion (*)()> fusions;  // What the pass "fuse" looks for, in order.
  // Whether an attribute that an op does not declare is known not to matter. Throws if it does.
  bool (*is_harmless_attr)(std::string_view name, const Attribute& value) = nullptr;
  // Adds the attributes that make a built-in op compute what it does in one of Paddle's releases,
  // which are numbered as in a ProgramDesc: 2.6.2 is 2'006'002.
  void (*adapt_to_release)(int64_t release, std::string_view type, Attributes& attrs) = nullptr;

  std::vector<Paddle3Row> paddle3_rows;
  // By name, as in "pd_op.while": Paddle 3's ops that no row can describe. These come first.
  std::map<std::string_view, void (*)(pir::Translator&, const pir::Op&)> paddle3_translations;

  std::string_view family;  // Of the built-in ops that are being registered.

  // Null for an unknown type.
  const OpInfo* Find(std::string_view type) const;
  // The same, but oar's own op even where a caller's has taken its type.
  const OpInfo* FindBuiltIn(std::string_view type) const;
  // For an unknown type: names it, and one that a program may use and that it resembles.
  Error NoSuchOp(std::string_view type) const;
};

}  // namespace oar
