// Copies of a whole variable.
#include "oar/registry.h"
#include "operators/kernels/common/copy_variable.h"
#include "operators/tensor/family.h"

namespace oar {
namespace {

struct Assign {
  In x;
  Out out;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("A copy of a tensor, or of a tensor array.");
    maker.AddInput(x, "X", "What to copy.").MayBeArray();
    maker.AddOutput(out, "Out", "The copy, LoD included.").ViewOf(x).MayBeArray();
  }
  void InferShape() const { InferCopy(out, x); }
};

struct AssignKernel {
  static void Compute(const Assign& op, Device& device) { CopyVariable(op.out, op.x, device); }
};

}  // namespace

void RegisterAssignOps(Registry& registry) {
  registry.Op<Assign>("assign").Kernel<AssignKernel>(kAllPlaces);
  registry.Op<Assign>("share_data").Kernel<AssignKernel>(kAllPlaces);
}

}  // namespace oar
