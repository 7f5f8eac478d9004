// Operators and their kernels. This is the one header that an op file needs.
//
// An op is a copyable struct with:
//   void Make(OpProtoMaker&)   declares its slots and attributes;
//   void InferShape()          describes each output, before a run and again when shapes change;
//                              it may also keep what it worked out in members, for the kernels;
//   bool RunsOnHost() const    optional: true keeps it on the CPU in a GPU run.
//
// A kernel is a copyable struct whose functions take (const Op&, CpuDevice& or CudaDevice&):
//   Pack      optional, once for each model, to rearrange constant inputs; each session then gets
//             a copy of the kernel, so keep large results behind a shared_ptr;
//   Prepare   optional, after each InferShape of a run, before the inputs have elements;
//   Compute   in each run, unless every output is empty. It allocates nothing: see Scratch.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oar/cuda_device.h"
#include "oar/op_proto_maker.h"
#include "oar/runtime.h"

namespace oar {

class Registry;
struct OpInfo;
struct RegistryContents;

// The places that a kernel is registered for.
template <class... Devices>
struct Places {};
inline constexpr Places<CpuDevice> kCpu;
#if defined(OAR_WITH_CUDA) || defined(OAR_WITH_TEST_DEVICE) || defined(__CUDACC__)
inline constexpr Places<CudaDevice> kCuda;
inline constexpr Places<CpuDevice, CudaDevice> kAllPlaces;
#else
inline constexpr Places<> kCuda;
inline constexpr Places<CpuDevice> kAllPlaces;
#endif

namespace internal {

// Makes, copies and destroys objects whose type is forgotten.
struct Lifecycle {
  size_t size;
  void* (*create)(const void* original);  // A copy, or a new one from null.
  void (*destroy)(void* object);
};

template <class T>
inline constexpr Lifecycle kLifecycle{
    sizeof(T),
    [](const void* from) -> void* { return from ? new T(*static_cast<const T*>(from)) : new T(); },
    [](void* object) { delete static_cast<T*>(object); }};

struct OpFunctions {
  const Lifecycle* lifecycle;
  void (*make)(void* op, OpProtoMaker& maker);
  void (*infer_shape)(void* op);
  bool (*runs_on_host)(const void* op);
};

using KernelFunction = void (*)(void* kernel, const void* op, Device& device);

struct KernelFunctions {
  const Lifecycle* lifecycle;  // Null for a kernel with no state.
  KernelFunction pack;
  KernelFunction prepare;
  KernelFunction compute;
};

template <class Op, class Kernel, class D>
KernelFunctions FunctionsOf() {
#define OAR_CALL(Function)                                                     \
  [](void* kernel, const void* op, Device& device) {                           \
    if constexpr (std::is_empty_v<Kernel>) {                                   \
      Kernel().Function(*static_cast<const Op*>(op), static_cast<D&>(device)); \
    } else {                                                                   \
      static_cast<Kernel*>(kernel)->Function(*static_cast<const Op*>(op),      \
                                             static_cast<D&>(device));         \
    }                                                                          \
  }
  KernelFunctions functions{nullptr, nullptr, nullptr, OAR_CALL(Compute)};
  if constexpr (!std::is_empty_v<Kernel>) functions.lifecycle = &kLifecycle<Kernel>;
  if constexpr (requires(Kernel k, const Op& op, D& d) { k.Pack(op, d); }) {
    functions.pack = OAR_CALL(Pack);
  }
  if constexpr (requires(Kernel k, const Op& op, D& d) { k.Prepare(op, d); }) {
    functions.prepare = OAR_CALL(Prepare);
  }
#undef OAR_CALL
  return functions;
}

OAR_API void AddKernel(OpInfo& op, PlaceKind place, DataType dtype, const KernelFunctions& kernel);

}  // namespace internal

// Adds kernels to the op that was just registered. A second one for a place and dtype throws.
template <class Op>
class KernelAdder {
 public:
  explicit KernelAdder(OpInfo& op) : op_(op) {}

  // K<T> for each of the types.
  template <template <class> class K, class... Devices, class... Ts>
  KernelAdder& Kernels([[maybe_unused]] Places<Devices...> places, Types<Ts...> /*types*/) {
    (Add<K<Ts>>(places, kDataTypeOf<Ts>), ...);
    return *this;
  }

  // One kernel for every dtype that has none of its own, as suits an op that only moves bytes.
  template <class K, class... Devices>
  KernelAdder& Kernel(Places<Devices...> places) {
    Add<K>(places, DataType::kUndefined);
    return *this;
  }

 private:
  template <class K, class... Devices>
  void Add(Places<Devices...> /*places*/, [[maybe_unused]] DataType dtype) {
    (internal::AddKernel(op_,
                         std::is_same_v<Devices, CpuDevice> ? PlaceKind::kCpu : PlaceKind::kCuda,
                         dtype, internal::FunctionsOf<Op, K, Devices>()),
     ...);
  }

  OpInfo& op_;
};

// How Paddle 3's ops become one of the registry's. The items of each list are parted by spaces:
//   {"mean max min", "reduce_*", "X @axis", "Out", "axis>dim keepdim>keep_dim"}
// A row also serves each name with a trailing _, the form that overwrites its first operand.
struct Paddle3Row {
  std::string names;  // In the pd_op dialect, unless they name another, as in "custom_op.gap".
  std::string type;   // A * stands for the name.
  // In order: an input slot, "@name" for an operand that stands for an attribute, or "-" for one
  // that cannot change a result. A leading & marks the one that the first result overwrites.
  std::string operands = "X";
  // In order: an output slot, or "-". Any further results serve training alone.
  std::string results = "Out";
  // To the attributes: "old>new" renames one, "-name" drops one, and "name=1" adds one.
  std::string edits = {};
};

// The operators that a model is loaded against. Change one from one thread at a time; once it is
// no longer changed, any number may use it. A model keeps what it needs, so may outlive it.
class OAR_API Registry {
 public:
  Registry();  // Empty.
  Registry(const Registry& other);
  Registry& operator=(const Registry& other);
  ~Registry();

  // The operators that this build has. Copy it to add more.
  static const Registry& BuiltIn();

  // Throws if `type` is registered already. But an op that oar gained after version 0.1 gives way
  // to the caller's, so that a new release never takes a name from a plug-in or a host.
  template <class T>
  KernelAdder<T> Op(std::string_view type) {
    internal::OpFunctions functions{
        &internal::kLifecycle<T>,
        [](void* op, OpProtoMaker& maker) { static_cast<T*>(op)->Make(maker); },
        [](void* op) { static_cast<T*>(op)->InferShape(); }, nullptr};
    if constexpr (requires(const T& op) { op.RunsOnHost(); }) {
      functions.runs_on_host = [](const void* op) {
        return static_cast<const T*>(op)->RunsOnHost();
      };
    }
    return KernelAdder<T>(Add(type, functions));
  }

  // Of two rows for one name, the later holds.
  void AddPaddle3Rows(std::initializer_list<Paddle3Row> rows);

  // Adds the operators of a shared library that uses OAR_PLUGIN. It then stays loaded. A library
  // built for another OAR_ABI_VERSION is refused, and a failure leaves the registry as it was.
  void LoadPlugin(const std::string& path);

  // In alphabetical order.
  std::vector<std::string> types() const;

  // For oar's own use.
  RegistryContents& contents() { return *contents_; }
  const RegistryContents& contents() const { return *contents_; }

 private:
  OpInfo& Add(std::string_view type, const internal::OpFunctions& functions);

  std::unique_ptr<RegistryContents> contents_;
};

}  // namespace oar

// Opens a plug-in's entry point:  OAR_PLUGIN(registry) { registry.Op<Gap>("gap")...; }
// NOLINTBEGIN(bugprone-macro-parentheses)
#define OAR_PLUGIN(registry)                                                                  \
  extern "C" OAR_API const int oar_plugin_version[3] = {OAR_VERSION_MAJOR, OAR_VERSION_MINOR, \
                                                        OAR_ABI_VERSION};                     \
  extern "C" OAR_API void oar_plugin_register(::oar::Registry& registry)

#ifdef OAR_REGISTRAR
// The same for one of oar's own op files. The build names the function, and calls it.
#define OAR_REGISTER(registry) extern "C" void OAR_REGISTRAR(::oar::Registry& registry)
#endif
// NOLINTEND(bugprone-macro-parentheses)
