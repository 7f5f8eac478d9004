#include "operators/built_in.h"
#include "operators/control/family.h"

namespace oar {

void RegisterControlOps(Registry& registry) {
  RegisterBlockOps(registry);
  RegisterSelectOps(registry);
  RegisterArrayOps(registry);
}

}  // namespace oar
