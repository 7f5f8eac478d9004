#include "operators/optimizer/cpu_passes.h"

#include "operators/built_in.h"

namespace oar {

void RegisterCpuPasses(Registry& registry) {
  const auto add = [&registry](const char* name, void (*pass)(Graph&)) {
    registry.contents().passes.push_back({name, [pass](Graph& graph) {
                                            if (graph.place.kind == PlaceKind::kCpu) pass(graph);
                                          }});
  };
  add("simplify", passes::Simplify);
  add("fuse products", passes::FuseProducts);
  add("channels last", passes::UseChannelsLast);
}

}  // namespace oar
