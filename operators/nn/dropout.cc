#include "operators/nn/dropout.h"

#include "operators/nn/family.h"

namespace oar {

void Dropout::Make(OpProtoMaker& maker) {
  maker.AddComment("Dropout at inference: nothing is dropped.");
  maker.AddInput(x, "X", "Any values.");
  maker.AddOutput(out, "Out", "X, scaled as dropout_implementation says.").MayOverwrite(x);
  maker.AddAttr(probability, "dropout_prob", "The share of X that training dropped.");
  maker.AddAttr(is_test, "is_test", "Must be true, unless dropout_prob is 0.");
  maker.AddEnum(mode, "dropout_implementation",
                "downgrade_in_infer multiplies by 1 - dropout_prob; upscale_in_train copies.",
                {"downgrade_in_infer|downscale_in_infer", "upscale_in_train"});
  maker.IgnoreInputs({"Seed"});
  maker.IgnoreOutputs({"Mask"});
  maker.IgnoreAttrs({"seed", "fix_seed"});
}

void Dropout::InferShape() const {
  out.SetLike(x);
  out.ShareLoD(x);
  if (!probability.known()) return;
  const auto share = probability.as<float>();
  OAR_ENFORCE(share >= 0 && share <= 1, "dropout_prob must be from 0 to 1, not ", share);
  if (!is_test && share > 0) {
    Fail(ErrorCode::kUnsupported,
         "is_test is false, so this dropout would drop values at random as in training; export the "
         "model for inference, after model.eval() or clone(for_test=True)");
  }
}

namespace {

template <class T>
struct Scale {
  const T* x;
  T* out;
  T factor;

  OAR_HOST_DEVICE void operator()(int64_t i) const { out[i] = x[i] * factor; }
};

template <class T>
struct DropoutKernel {
  template <class Device>
  void Compute(const Dropout& op, Device& device) const {
    const T factor = op.factor();
    if (factor == 1) return device.Copy(op.out.raw(), op.x.raw(), op.x.bytes());
    device.ForEach(op.x.numel(), Scale<T>{op.x.data<T>(), op.out.data<T>(), factor});
  }
};

}  // namespace

void RegisterDropoutOp(Registry& registry) {
  registry.Op<Dropout>("dropout").Kernels<DropoutKernel>(kAllPlaces, kFloatTypes);
}

}  // namespace oar
