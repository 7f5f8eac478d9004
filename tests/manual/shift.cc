// The plug-in of docs/writing-operators.md.
#include "oar/registry.h"

namespace oar {
namespace {

struct Shift {
  In x;
  Out out;
  float by = 1;  // An attribute's default is its member's.

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Adds a number to each element.");
    maker.AddInput(x, "X", "Any tensor.");
    maker.AddOutput(out, "Out", "X plus the number, with the LoD of X.").MayOverwrite(x);
    maker.AddAttr(by, "by", "The number.").InRange(-100, 100);
  }
  void InferShape() const {
    out.SetLike(x);
    out.ShareLoD(x);
  }
};

template <class T>
struct ShiftKernel {
  struct Element {
    const T* x;
    T* out;
    T by;
    OAR_HOST_DEVICE void operator()(int64_t i) const { out[i] = x[i] + by; }
  };

  template <class Device>
  void Compute(const Shift& op, Device& device) const {
    device.ForEach(op.out.numel(), Element{op.x.data<T>(), op.out.data<T>(), op.by});
  }
};

}  // namespace

OAR_PLUGIN(registry) {
  registry.Op<Shift>("shift").Kernels<ShiftKernel>(kAllPlaces, kFloatTypes);
  registry.AddPaddle3Rows({{"custom_op.shift", "shift", "X", "Out", "amount>by"}});
}

}  // namespace oar
