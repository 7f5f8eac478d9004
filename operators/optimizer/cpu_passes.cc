#include "operators/optimizer/cpu_passes.h"

#include "operators/built_in.h"

namespace oar {

void AddCpuPasses(Registry& registry) {
  const auto add = [&registry](const char* name, void (*pass)(Graph&)) {
    const auto run = [pass](Graph& graph) {
      if (graph.place.kind != PlaceKind::kCpu) return;
      pass(graph);
      optimizer::VerifyLayouts(graph);
    };
    registry.contents().passes.push_back({name, run});
  };
  add("bypass copies", optimizer::BypassCopies);
  add("fuse", optimizer::Fuse);
  add("fuse products", optimizer::FuseMatMul);
  add("channels last", optimizer::UseChannelsLast);
  add("share bands", optimizer::ShareBands);
}

}  // namespace oar
