#include "operators/built_in.h"

#include "framework/core/op_info.h"
#include "framework/core/words.h"
#include "operators/optimizer/passes.h"
#include "operators/reserved_types.h"

// The build lists the files that end with OAR_REGISTER.
#define OAR_OP_FILE(family, file) extern "C" void oar_register_##family##_##file(oar::Registry&);
#include "operators/op_files.inc"
#undef OAR_OP_FILE

namespace oar {
namespace {

void ReserveTypes(RegistryContents& contents) {
  for (const std::string_view type : Words(kReservedTypes)) {
    const auto op = contents.ops.find(type);
    if (op != contents.ops.end()) op->second->is_reserved = true;
  }
}

Registry MakeBuiltInRegistry() {
  Registry registry;
  RegistryContents& contents = registry.contents();
#define OAR_OP_FILE(name, file) \
  contents.family = #name;      \
  oar_register_##name##_##file(registry);
#include "operators/op_files.inc"
#undef OAR_OP_FILE
  contents.family = {};
  ReserveTypes(contents);

  contents.is_harmless_attr = IsBookkeepingAttr;
  contents.adapt_to_release = AdaptToRelease;
  contents.passes.push_back({"fold constants", FoldConstants});
#ifdef OAR_WITH_NN_PASSES
  AddNnPasses(registry);
#endif
  contents.passes.push_back({"assign places", AssignPlaces, false});
  return registry;
}

}  // namespace

const Registry& Registry::BuiltIn() {
  static const Registry kBuiltIn = MakeBuiltInRegistry();
  return kBuiltIn;
}

}  // namespace oar
