#include "operators/optimizer/cpu_passes.h"

#include "operators/built_in.h"

namespace oar {

void AddCpuPasses(Registry& registry) {
  const auto add = [&registry](const char* name, void (*pass)(Graph&)) {
    registry.contents().passes.push_back({name, [pass](Graph& graph) {
                                            if (graph.place.kind == PlaceKind::kCpu) pass(graph);
                                          }});
  };
  add("simplify", optimizer::Simplify);
  add("fuse products", optimizer::FuseMatMul);
  add("channels last", optimizer::UseChannelsLast);
}

}  // namespace oar
