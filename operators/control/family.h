#pragma once

#include "oar/registry.h"

namespace oar {

void RegisterBlockOps(Registry& registry);
void RegisterSelectOps(Registry& registry);
void RegisterArrayOps(Registry& registry);

}  // namespace oar
