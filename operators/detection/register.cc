#include "operators/built_in.h"
#include "operators/detection/family.h"

namespace oar {

void RegisterDetectionOps(Registry& registry) {
  RegisterAnchorOps(registry);
  RegisterBoxOps(registry);
  RegisterNmsOps(registry);
  RegisterRoiAlign(registry);
  RegisterYoloBox(registry);
}

}  // namespace oar
