#include "operators/built_in.h"
#include "operators/tensor/family.h"

namespace oar {

void RegisterTensorOps(Registry& registry) {
  RegisterAssignOps(registry);
  RegisterConcatOps(registry);
  RegisterExpandOps(registry);
  RegisterGatherOps(registry);
  RegisterMaskOps(registry);
  RegisterPadOps(registry);
  RegisterPatternOps(registry);
  RegisterReshapeOps(registry);
  RegisterScatterOps(registry);
  RegisterSetValue(registry);
  RegisterShapeOps(registry);
  RegisterSliceOps(registry);
  RegisterTransposeOps(registry);
}

}  // namespace oar
