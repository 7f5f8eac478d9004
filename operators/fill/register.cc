#include "operators/built_in.h"
#include "operators/fill/family.h"

namespace oar {

void RegisterFillOps(Registry& registry) {
  RegisterFillConstantOps(registry);
  RegisterFillLikeOps(registry);
  RegisterFillListOps(registry);
  RegisterRandomOps(registry);
  RegisterZeroInitializer(registry);
}

}  // namespace oar
