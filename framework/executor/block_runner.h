// The executor: one block's steps in one session, and the memory they work in.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "framework/executor/carried_variables.h"
#include "framework/executor/cuda_graph_runner.h"
#include "framework/executor/workspace.h"
#include "platform/buffer.h"

namespace oar {

class BlockRunner {
 public:
  // `owner` is the node whose body this is, or null for the main block.
  BlockRunner(const CompiledModel& model, const Node* owner, Workspace& workspace);
  BlockRunner(const BlockRunner&) = delete;
  BlockRunner& operator=(const BlockRunner&) = delete;
  ~BlockRunner();

  // Plans, if anything that the block reads has changed shape.
  void Prepare();
  // Does so first.
  void Run();

  // A step, with the op as InferShape has left it for the present shapes.
  struct InferredStep {
    // One of the op's traits, or null.
    template <class Trait>
    const Trait* As() const {
      return static_cast<const Trait*>(FindTrait(&kTraitTag<Trait>));
    }
    const void* FindTrait(const void* tag) const;
    int RankOf(const Var* var) const { return workspace[var].dims.rank(); }

    Node& node;
    Timing timing;
    const void* op;
    Workspace& workspace;
  };

  // The first half of planning: works out the shapes of all but the late steps, and takes no memory
  // for them. The two functions after it need no more than that.
  void Infer();
  InferredStep StepAt(int index) const;
  double InferredBytes() const;  // That the planned steps write.

  int step_count() const { return static_cast<int>(steps_.size()); }
  bool IsInArena(const Var* var) const;
  size_t arena_bytes() const { return layout_.bytes(PlaceKind::kCpu); }

  // Exchanges host arenas with a runner of the same allocator. Both then lay theirs out again.
  void SwapArena(BlockRunner& other);

  void DescribePlan(int depth, std::string& text) const;

 private:
  // Tells whether any of some values has changed shape. A value's version grows with each change
  // and never falls, so a stamp is the sum of their versions.
  using Stamp = uint64_t;
  static constexpr Stamp kStale = UINT64_MAX;  // Equals no sum.

  struct Shape {
    DataType dtype = DataType::kUndefined;
    Dims dims;
    const LoD* lod = nullptr;
    bool has_lod = false;

    bool operator==(const Shape&) const = default;
  };

  // A tensor that a step writes.
  struct Output {
    RunValue* value;
    bool sized_by_kernel;
    Shape seen = {};  // As InferShape last described it.
  };

  // A node with its own copies of the op and the kernel, bound to the session's values.
  struct Step : Schedule::Step {
    Workspace* workspace;
    TypeErased op;
    bool is_pure;
    const Var* key;  // Whose dtype picks the kernel.
    const KernelInfo* kernel;
    DataType kernel_dtype;
    TypeErased kernel_state;
    std::unique_ptr<BlockRunner> body;
    std::vector<const RunValue*> inputs;
    std::vector<Output> outputs;
    Stamp inferred_for = kStale;  // That of `inputs` when InferShape last succeeded.

    void Bind();
    void Update();
    void Infer();
    void ChooseKernel();
    bool HasWork() const;
    void* MemoryFor(const RunValue& value) const;
    void Compute();
    KernelCall AsCall(int index);
  };

  [[noreturn]] void Blame(Step& step, const Error& error);
  void Plan();
  void LayOutArena();
  void RunWatched(const KernelCall& call);
  std::string DescribeStep(const Step& step) const;

  const Block& block_;
  const Schedule& schedule_;
  Workspace& workspace_;
  std::vector<Step> steps_;
  CarriedVariables carried_;

  Stamp planned_for_ = kStale;  // That of the schedule's captures when Plan last succeeded.
  size_t planned_bytes_ = 0;
  std::vector<KernelCall> calls_;
  std::unique_ptr<CudaGraphRunner> cuda_graphs_;
  std::vector<ArenaLayout::Size> sizes_;
  ArenaLayout layout_;
  std::array<Buffer, 2> arenas_;  // By place.
  std::vector<Buffer> buffers_;
};

}  // namespace oar
