// The part of a block's plan that holds for every shape: when each node's shapes can be known, and
// how long each variable needs its memory.
#pragma once

#include <unordered_map>
#include <vector>

#include "framework/executor/arena.h"
#include "framework/graph/graph.h"

namespace oar {

enum class Timing {
  kEarly,    // Shape arithmetic: computed while planning, since later shapes depend on it.
  kPlanned,  // Its shapes follow from those of the block's inputs. Its outputs are in the arena.
  kLate,     // Its shapes depend on data, so it is inferred in every run, into buffers that grow.
};

struct Schedule {
  struct Step {
    Node* node;
    Timing timing;
    Var* view = nullptr;  // If set, the node's one output, which shares the memory of `viewed`.
    Var* viewed = nullptr;
  };

  std::vector<Step> steps;
  std::vector<Var*> captures;  // What the block reads from outside, constants aside.
  // The outputs of planned steps, in order, and their lifetimes.
  std::vector<Var*> planned;
  std::vector<Lifetime> lifetimes;
  // The other outputs, and the buffers that they take turns in.
  std::vector<std::pair<Var*, int>> buffered;
  std::vector<PlaceKind> buffers;
};

using Schedules = std::unordered_map<const Block*, Schedule>;

// Without `reuse`, every variable keeps memory of its own.
Schedules ScheduleBlocks(Graph& graph, bool reuse);

}  // namespace oar
