#include "framework/executor/schedule.h"

#include <array>

namespace oar {
namespace {

class Scheduler {
 public:
  Scheduler(const Graph& graph, bool reuse) : reuse_(reuse), facts_(graph.vars.size()) {}

  // The blocks inside it must have been added.
  void Add(const Block& block) {
    block_ = &block;
    Schedule& schedule = schedules_[&block];
    FindTimings(schedule);
    FindLastReads(schedule);
    AssignMemory(schedule);
  }

  Schedules Finish() { return std::move(schedules_); }

 private:
  struct Facts {
    const Block* writer = nullptr;
    const Block* captured_by = nullptr;
    bool follows_from_shapes = false;  // Its elements do.
    bool shape_is_late = false;
    bool needed_early = false;
    Var* owner = nullptr;  // Whose memory it views.
    int last_read = 0;
    int lifetime = -1;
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
      bool late = node->body != nullptr;
      bool from_shapes = node->IsPure() && node->place == PlaceKind::kCpu;
      for (const SlotSchema& slot : node->schema().outputs) late = late || slot.sized_by_kernel;
      node->ForEachWrite([&](const Var* var) {
        Of(var).writer = block_;
        late = late || var->is_array;
      });
      ForEachRead(*node, [&](Var* var, Access access) {
        Capture(var, schedule);
        const bool settled = var->is_constant || (IsLocal(var) && Of(var).follows_from_shapes);
        late = late || var->is_array || (IsLocal(var) && Of(var).shape_is_late) ||
               (access == Access::kDecidesShape && !settled);
        from_shapes = from_shapes && (settled || access == Access::kShape);
      });
      node->ForEachWrite([&](const Var* var) {
        Of(var).shape_is_late = late;
        Of(var).follows_from_shapes = from_shapes && !late;
      });
      schedule.steps.push_back({node.get(), late ? Timing::kLate : Timing::kPlanned});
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
      if (IsLocal(Owner(var))) Of(Owner(var)).last_read = std::max(Of(Owner(var)).last_read, until);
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

  // The lifetimes that end at this step, and whose memory the output in `slot` may take.
  std::vector<int> Overwritable(const Node& node, size_t slot, int step) {
    const std::vector<int>& allowed = node.schema().outputs[slot].may_overwrite;
    std::vector<int> lifetimes;
    for (const int source : allowed) {
      if (node.inputs[source].empty()) continue;
      const Var* owner = Owner(node.inputs[source][0]);
      bool free = IsLocal(owner) && Of(owner).lifetime >= 0 && Of(owner).last_read == step;
      for (int other = 0; free && other < std::ssize(node.inputs); ++other) {
        if (std::find(allowed.begin(), allowed.end(), other) != allowed.end()) continue;
        if (node.schema().inputs[other].access == Access::kShape) continue;
        for (Var* var : node.inputs[other]) free = free && Owner(var) != owner;
      }
      if (free) lifetimes.push_back(Of(owner).lifetime);
    }
    return lifetimes;
  }

  void AssignMemory(Schedule& schedule) {
    std::array<std::vector<int>, 2> idle;  // By place.
    std::multimap<int, int> busy_until;
    for (int i = 0; i < std::ssize(schedule.steps); ++i) {
      const auto& [node, timing, view, viewed] = schedule.steps[i];
      for (; !busy_until.empty() && busy_until.begin()->first < i;
           busy_until.erase(busy_until.begin())) {
        const int buffer = busy_until.begin()->second;
        idle[static_cast<int>(schedule.buffers[buffer])].push_back(buffer);
      }
      bool overwrites = false;  // One output at most, so that two never take the same memory.
      for (size_t slot = 0; view == nullptr && slot < node->outputs.size(); ++slot) {
        for (Var* var : node->outputs[slot]) {
          if (var->is_array) continue;
          if (timing == Timing::kPlanned) {
            Of(var).lifetime = static_cast<int>(schedule.lifetimes.size());
            schedule.planned.push_back(var);
            schedule.lifetimes.push_back({i, Of(var).last_read, var->place});
            if (!overwrites) schedule.lifetimes.back().may_overwrite = Overwritable(*node, slot, i);
            overwrites = overwrites || !schedule.lifetimes.back().may_overwrite.empty();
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
  ForEachBlock(graph.main, [&scheduler](const Block& block) { scheduler.Add(block); });
  return scheduler.Finish();
}

}  // namespace oar
