#include "operators/nn/family.h"

#include "operators/built_in.h"

namespace oar {

void RegisterNnOps(Registry& registry) {
  RegisterChannelOps(registry);
  RegisterConvOps(registry);
  RegisterDropoutOp(registry);
  RegisterEinsumOp(registry);
  RegisterGridSamplerOp(registry);
  RegisterInterpolateOps(registry);
  RegisterNormOps(registry);
  RegisterPoolOps(registry);
  RegisterProductOps(registry);
  RegisterSoftmaxOps(registry);
  RegisterVolumeOps(registry);
}

}  // namespace oar
