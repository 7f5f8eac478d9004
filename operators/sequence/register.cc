#include "operators/built_in.h"
#include "operators/sequence/family.h"

namespace oar {

void RegisterSequenceOps(Registry& registry) {
  sequence::RegisterCrfOps(registry);
  sequence::RegisterGruOps(registry);
  sequence::RegisterLookupOps(registry);
  sequence::RegisterLstmOps(registry);
  sequence::RegisterPaddingOps(registry);
  sequence::RegisterPoolOps(registry);
  sequence::RegisterRearrangeOps(registry);
  sequence::RegisterRegroupOps(registry);
  sequence::RegisterRnnOp(registry);
  sequence::RegisterTokenOps(registry);
  sequence::RegisterWindowOps(registry);
}

}  // namespace oar
