#include "framework/executor/schedule.h"

#include <array>

namespace oar {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, bool reuse) : reuse_(reuse), facts_(graph.vars.size()) {}

  // With the blocks inside it. `carries` are those of its owner.
  void Add(const Block& block, std::span<const Carry> carries) {
    for (const auto& node : block.nodes) {
      if (node->body) Add(*node->body, node->carries);
    }
    block_ = &block;
    Schedule& schedule = schedules_[&block];
    FindTimings(schedule);
    for (const Carry& carry : carries) Of(carry.state).last_read = kNever;
    FindLastReads(schedule);
    if (reuse_) SpareCopies(schedule, carries);
    AssignMemory(schedule);
  }

  Schedules Finish() { return std::move(schedules_); }

 private:
  static constexpr int kNever = -1;

  struct Facts {
    const Block* writer = nullptr;
    const Block* captured_by = nullptr;
    bool follows_from_shapes = false;  // Its elements do.
    bool shape_is_late = false;
    bool needed_early = false;
    Var* owner = nullptr;  // Whose memory it views.
    int last_read = 0;     // In the block that is being scheduled.
    int lifetime = -1;
    int carry = -1;  // The one that it is the result for.
  };

  Facts& Of(const Var* var) { return facts_[var->id]; }
  bool IsLocal(const Var* var) { return Of(var).writer == block_; }
  Var* Owner(Var* var) { return IsLocal(var) && Of(var).owner != nullptr ? Of(var).owner : var; }

  // A node reads whatever its body does.
  template <class Visit>
  void ForEachRead(Node& node, const Visit& visit) {
    node.ForEachRead(visit);
    if (!node.body) return;
    for (Var* var : schedules_.at(node.body.get()).captures) visit(var, Access::kElements);
  }

  void Capture(Var* var, Schedule& schedule) {
    if (IsLocal(var) || var->is_constant || var->is_array || Of(var).captured_by == block_) return;
    Of(var).captured_by = block_;
    schedule.captures.push_back(var);
  }

  void FindTimings(Schedule& schedule) {
    for (const auto& node : block_->nodes) {
      bool by_data = node->body != nullptr;
      bool late = false;
      bool from_shapes = node->IsPure() && node->place == PlaceKind::kCpu;
      for (const SlotSchema& slot : node->schema().outputs)
        by_data = by_data || slot.sized_by_kernel;
      node->ForEachWrite([&](const Var* var) {
        Of(var).writer = block_;
        Of(var).last_read = 0;
        by_data = by_data || var->is_array;
      });
      ForEachRead(*node, [&](Var* var, Access access) {
        Capture(var, schedule);
        const bool settled = var->is_constant || (IsLocal(var) && Of(var).follows_from_shapes);
        by_data = by_data || var->is_array || (access == Access::kDecidesShape && !settled);
        late = late || (IsLocal(var) && Of(var).shape_is_late);
        from_shapes = from_shapes && (settled || access == Access::kShape);
      });
      late = late || by_data;
      node->ForEachWrite([&](const Var* var) {
        Of(var).shape_is_late = late;
        Of(var).follows_from_shapes = from_shapes && !late;
      });
      schedule.steps.push_back({node.get(), late ? Timing::kLate : Timing::kPlanned, by_data});
    }
    for (Var* result : block_->results) Capture(result, schedule);

    for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
      step->node->ForEachWrite([&](const Var* var) {
        if (Of(var).needed_early && Of(var).follows_from_shapes) step->timing = Timing::kEarly;
      });
      step->node->ForEachRead([&](const Var* var, Access access) {
        if (access == Access::kDecidesShape ||
            (step->timing == Timing::kEarly && access != Access::kShape)) {
          Of(var).needed_early = true;
        }
      });
    }
  }

  void FindView(Schedule::Step& step) {
    const Node& node = *step.node;
    int writes = 0;
    node.ForEachWrite([&writes](const Var*) { ++writes; });
    if (!reuse_ || step.timing == Timing::kEarly || writes != 1 || !node.IsPure()) return;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      const int source = node.schema().outputs[slot].view_of;
      if (source == kNoSlot || node.outputs[slot].empty() || node.inputs[source].empty()) continue;
      if (node.outputs[slot][0]->place != node.inputs[source][0]->place) continue;
      step.view = node.outputs[slot][0];
      step.viewed = node.inputs[source][0];
      Of(step.view).owner = Owner(step.viewed);
    }
  }

  void FindLastReads(Schedule& schedule) {
    const auto keep = [this](Var* var, int until) {
      Of(Owner(var)).last_read = std::max(Of(Owner(var)).last_read, until);
    };
    for (int i = 0; i < std::ssize(schedule.steps); ++i) {
      Schedule::Step& step = schedule.steps[i];
      FindView(step);
      const bool lasts = !reuse_ || step.timing == Timing::kEarly;
      step.node->ForEachWrite([&](Var* var) { keep(var, lasts ? Lifetime::kForever : i); });
      ForEachRead(*step.node, [&](Var* var, Access access) {
        if (access != Access::kShape) keep(var, i);
      });
    }
    for (Var* result : block_->results) keep(result, Lifetime::kForever);
  }

  // The inputs that are last read at this step, and whose memory the output in `slot` may take.
  std::vector<Var*> Overwritable(const Node& node, size_t slot, int step) {
    const std::vector<int>& allowed = node.schema().outputs[slot].may_overwrite;
    std::vector<Var*> inputs;
    for (const int source : allowed) {
      if (node.inputs[source].empty()) continue;
      const Var* owner = Owner(node.inputs[source][0]);
      bool free = Of(owner).last_read == step;
      for (int other = 0; free && other < std::ssize(node.inputs); ++other) {
        if (std::find(allowed.begin(), allowed.end(), other) != allowed.end()) continue;
        if (node.schema().inputs[other].access == Access::kShape) continue;
        for (Var* var : node.inputs[other]) free = free && Owner(var) != owner;
      }
      if (free) inputs.push_back(node.inputs[source][0]);
    }
    return inputs;
  }

  // What may take the memory of `holder` where it is last read: an output of that node, or a
  // variable that the node carries from it. Null variables stand for nothing.
  Overwrite NextOverwrite(const Schedule& schedule, const Var* holder) {
    const int at = Of(holder).last_read;
    if (at >= std::ssize(schedule.steps) || schedule.steps[at].view != nullptr) return {};
    Node& node = *schedule.steps[at].node;
    for (size_t slot = 0; slot < node.outputs.size(); ++slot) {
      if (node.outputs[slot].size() != 1) continue;
      for (Var* input : Overwritable(node, slot, at)) {
        if (Owner(input) == holder) return {node.outputs[slot][0], input};
      }
    }
    int reads = 0;
    ForEachRead(node, [&](Var* var, Access access) {
      if (access != Access::kShape && Owner(var) == holder) ++reads;
    });
    for (const auto& [initial, state] : node.carries) {
      if (reads == 1 && initial != nullptr && Owner(initial) == holder) return {state, initial};
    }
    return {};
  }

  // A result for a variable that the block reads is written where the next pass reads it. Any other
  // stays where it is, since only the next pass disturbs it.
  void SpareCopies(Schedule& schedule, std::span<const Carry> carries) {
    for (const bool is_read : {true, false}) {
      for (int i = 0; i < std::ssize(carries); ++i) {
        Var* state = carries[i].state;
        Var* result = Owner(block_->results[i]);
        if ((Of(state).last_read != kNever) != is_read || !IsLocal(result) ||
            result->place != state->place)
          continue;
        if (!is_read) {
          schedule.left_in_place.push_back(i);
          if (Of(result).carry >= 0) Of(state).owner = carries[Of(result).carry].state;
        } else if (Of(result).carry < 0) {
          Of(result).carry = i;
          FindOverwrites(schedule, state, result);
        }
      }
    }
  }

  // Has `state` updated in place, if a chain of overwrites leads from it to `result`.
  void FindOverwrites(Schedule& schedule, Var* state, const Var* result) {
    std::vector<std::pair<int, Overwrite>> chain;
    for (const Var* holder = state; holder != result; holder = chain.back().second.var) {
      const Overwrite next = NextOverwrite(schedule, holder);
      if (next.var == nullptr || next.var->place != state->place) return;
      chain.emplace_back(Of(holder).last_read, Overwrite{next.var, next.source, state});
    }
    for (const auto& [step, link] : chain) schedule.steps[step].overwrites.push_back(link);
  }

  void AddToArena(Schedule& schedule, Var* var, int step, const std::vector<Var*>& overwritable) {
    Of(var).lifetime = static_cast<int>(schedule.lifetimes.size());
    schedule.planned.push_back(var);
    Lifetime& lifetime =
        schedule.lifetimes.emplace_back(Lifetime{step, Of(var).last_read, var->place});
    for (Var* input : overwritable) {
      const Var* owner = Owner(input);
      if (IsLocal(owner) && Of(owner).lifetime >= 0)
        lifetime.may_overwrite.push_back(Of(owner).lifetime);
    }
  }

  void AssignMemory(Schedule& schedule) {
    std::array<std::vector<int>, 2> idle;  // By place.
    std::multimap<int, int> busy_until;
    for (int i = 0; i < std::ssize(schedule.steps); ++i) {
      Schedule::Step& step = schedule.steps[i];
      const Node* node = step.node;
      bool is_carried = !step.overwrites.empty();
      node->ForEachWrite([&](const Var* var) { is_carried = is_carried || Of(var).carry >= 0; });
      if (is_carried && step.timing == Timing::kPlanned) step.timing = Timing::kCarried;
      const Timing timing = step.timing;
      for (; !busy_until.empty() && busy_until.begin()->first < i;
           busy_until.erase(busy_until.begin())) {
        const int buffer = busy_until.begin()->second;
        idle[static_cast<int>(schedule.buffers[buffer])].push_back(buffer);
      }
      bool overwrites = false;  // One output at most, so that two never take the same memory.
      for (size_t slot = 0; step.view == nullptr && slot < node->outputs.size(); ++slot) {
        for (Var* var : node->outputs[slot]) {
          if (var->is_array) continue;
          if (timing == Timing::kPlanned) {
            AddToArena(schedule, var, i,
                       overwrites ? std::vector<Var*>() : Overwritable(*node, slot, i));
            overwrites = overwrites || !schedule.lifetimes.back().may_overwrite.empty();
            continue;
          }
          if (Of(var).carry >= 0 && timing != Timing::kEarly) {
            schedule.carried.emplace_back(var, Of(var).carry);
            continue;
          }
          std::vector<int>& pool = idle[static_cast<int>(var->place)];
          // An early value is computed before the late steps that come ahead of it run.
          if (pool.empty() || timing == Timing::kEarly) {
            pool.push_back(static_cast<int>(schedule.buffers.size()));
            schedule.buffers.push_back(var->place);
          }
          schedule.buffered.emplace_back(var, pool.back());
          busy_until.emplace(Of(var).last_read, pool.back());
          pool.pop_back();
        }
      }
    }
  }

  bool reuse_;
  std::vector<Facts> facts_;
  const Block* block_ = nullptr;
  Schedules schedules_;
};

}  // namespace

Schedules ScheduleBlocks(Graph& graph, bool reuse) {
  Scheduler scheduler(graph, reuse);
  scheduler.Add(graph.main, {});
  return scheduler.Finish();
}

}  // namespace oar
