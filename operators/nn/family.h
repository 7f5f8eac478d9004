// Each file's part of RegisterNnOps.
#pragma once

#include "oar/registry.h"

namespace oar {

void RegisterChannelOps(Registry& registry);
void RegisterConvOps(Registry& registry);
void RegisterDropoutOp(Registry& registry);
void RegisterEinsumOp(Registry& registry);
void RegisterGridSamplerOp(Registry& registry);
void RegisterInterpolateOps(Registry& registry);
void RegisterNormOps(Registry& registry);
void RegisterPoolOps(Registry& registry);
void RegisterProductOps(Registry& registry);
void RegisterSoftmaxOps(Registry& registry);
void RegisterVolumeOps(Registry& registry);

}  // namespace oar
