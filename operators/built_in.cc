#include "operators/built_in.h"

#include "framework/core/op_info.h"
#include "operators/optimizer/passes.h"

namespace oar {
namespace {

Registry MakeBuiltInRegistry() {
  Registry registry;
  RegistryContents& contents = registry.contents();
  contents.is_harmless_attr = IsBookkeepingAttr;
  contents.passes.push_back({"fold constants", FoldConstants});
#ifdef OAR_WITH_FILL_OPS
  RegisterFillOps(registry);
#endif
#ifdef OAR_WITH_MATH_OPS
  RegisterMathOps(registry);
#endif
#ifdef OAR_WITH_TENSOR_OPS
  RegisterTensorOps(registry);
#endif
#ifdef OAR_WITH_NN_OPS
  RegisterNnOps(registry);
  RegisterFusedOps(registry);
  RegisterCpuPasses(registry);
#endif
#ifdef OAR_WITH_SEQUENCE_OPS
  RegisterSequenceOps(registry);
#endif
#ifdef OAR_WITH_CONTROL_OPS
  RegisterControlOps(registry);
#endif
#ifdef OAR_WITH_DETECTION_OPS
  RegisterDetectionOps(registry);
#endif
  RegisterTransferOps(registry);
  contents.passes.push_back({"assign places", AssignPlaces, false});
  RegisterPirTranslator(registry);
  return registry;
}

}  // namespace

const Registry& Registry::BuiltIn() {
  static const Registry kBuiltIn = MakeBuiltInRegistry();
  return kBuiltIn;
}

}  // namespace oar
