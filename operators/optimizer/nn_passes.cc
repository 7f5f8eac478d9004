#include "operators/optimizer/nn_passes.h"

#include <optional>

#include "framework/graph/pass.h"
#include "operators/built_in.h"
#include "operators/optimizer/rounding.h"
#include "operators/optimizer/samplewise_rule.h"

namespace oar {

void AddNnPasses(Registry& registry) {
  const auto add = [&registry](const char* name, void (*pass)(Graph&),
                               std::optional<PlaceKind> only_on = {}) {
    const auto run = [=](Graph& graph) {
      if (only_on && graph.place.kind != *only_on) return;
      pass(graph);
      optimizer::VerifyLayouts(graph);
    };
    AddPass(registry, {name, run});
  };
  add("confirm guesses", optimizer::ConfirmGuesses);
  add("bypass copies", optimizer::BypassCopies);
  add("guard rounding", optimizer::FindWhereRoundingMatters);
  add("fuse", optimizer::Fuse);
  add("store caches", optimizer::StoreCaches, PlaceKind::kCpu);
  add("fuse products", optimizer::FuseMatMul, PlaceKind::kCpu);
  add("channels last", optimizer::UseChannelsLast, PlaceKind::kCpu);
  add("share bands", optimizer::ShareBands, PlaceKind::kCpu);
  add("set precision", optimizer::SetPrecision, PlaceKind::kCpu);
  add("fuse pointwise", optimizer::FusePointwise, PlaceKind::kCuda);
  add("hoist invariants", optimizer::HoistInvariants);
  ContentsOf(registry).Add(SamplewiseRule{optimizer::SamplewiseOf});
}

}  // namespace oar
