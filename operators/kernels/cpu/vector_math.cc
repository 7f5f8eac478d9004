// Activations and arithmetic on arrays.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/vector_math.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "operators/kernels/cpu/vector_math-inl.h"
#include "operators/kernels/cpu/vector_math.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

template <Activation::Kind kKind>
void ActivateAs(const Activation& activation, const float* x, float* out, int64_t count) {
  const Activation f = activation;  // Stores cannot alias a local.
  // Adding -0 changes nothing, where adding 0 would lose the sign of a zero.
  const Vec shift = Splat(f.shift == 0 ? -0.F : f.shift);
  const Vec scale = Splat(f.scale);
  int64_t i = 0;
  if (kKind == Activation::kGelu && !f.rescales()) {
    constexpr int kTogether = 4;
    for (; i + kTogether * kLanes <= count; i += kTogether * kLanes) {
      Vec some[kTogether];
      OAR_UNROLL
      for (int v = 0; v < kTogether; ++v) some[v] = Load(x + i + v * kLanes);
      Gelu(some);
      OAR_UNROLL
      for (int v = 0; v < kTogether; ++v) Store(some[v], out + i + v * kLanes);
    }
  }
  for (; i + kLanes <= count; i += kLanes) {
    Store(hn::MulAdd(Apply<kKind>(f, Load(x + i)), scale, shift), out + i);
  }
  if (i == count) return;
  const Vec last = Apply<kKind>(f, LoadUpTo(x + i, count - i));
  StoreUpTo(hn::MulAdd(last, scale, shift), out + i, count - i);
}

void ActivateArray(const Activation& f, const float* x, float* out, int64_t count) {
  using Function = void (*)(const Activation&, const float*, float*, int64_t);
  static constexpr Function kByKind[] = {
      ActivateAs<Activation::kIdentity>,    ActivateAs<Activation::kClamp>,
      ActivateAs<Activation::kLeakyRelu>,   ActivateAs<Activation::kHardSwish>,
      ActivateAs<Activation::kHardSigmoid>, ActivateAs<Activation::kSigmoid>,
      ActivateAs<Activation::kSwish>,       ActivateAs<Activation::kTanh>,
      ActivateAs<Activation::kGelu>,        ActivateAs<Activation::kGeluTanh>,
      ActivateAs<Activation::kExp>};
  kByKind[f.kind](f, x, out, count);
}

template <BinaryOp kOp, class V>
HWY_INLINE V Combine(V x, V y) {
  if constexpr (kOp == BinaryOp::kAdd) return hn::Add(x, y);
  if constexpr (kOp == BinaryOp::kSub) return hn::Sub(x, y);
  if constexpr (kOp == BinaryOp::kMul) return hn::Mul(x, y);
  if constexpr (kOp == BinaryOp::kDiv) return hn::Div(x, y);
  return hn::IfThenElse(kOp == BinaryOp::kMax ? hn::Gt(x, y) : hn::Lt(x, y), x, y);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> Operand(Tag tag, const float* array, int64_t i) {
  return hn::LoadU(tag, array + i);
}

template <class Tag>
HWY_INLINE hn::Vec<Tag> Operand(Tag tag, float scalar, int64_t /*i*/) {
  return hn::Set(tag, scalar);
}

// Takes as many whole vectors of up to kWidth lanes as there are from `i`, and returns the new `i`.
template <BinaryOp kOp, int kWidth, class X, class Y>
HWY_INLINE int64_t CombineVectors(X x, Y y, float* out, int64_t i, int64_t count) {
  const hn::CappedTag<float, kWidth> tag;
  constexpr int64_t kStep = hn::MaxLanes(tag);
  for (; i + kStep <= count; i += kStep) {
    hn::StoreU(Combine<kOp>(Operand(tag, x, i), Operand(tag, y, i)), tag, out + i);
  }
  return i;
}

template <BinaryOp kOp, class X, class Y>
void CombineAs(X x, Y y, float* out, int64_t count) {
  int64_t i = CombineVectors<kOp, kLanes>(x, y, out, 0, count);
  if constexpr (kLanes > 4) i = CombineVectors<kOp, 4>(x, y, out, i, count);
  if constexpr (kLanes > 1) CombineVectors<kOp, 1>(x, y, out, i, count);
}

template <class X, class Y>
void CombineArrays(BinaryOp op, X x, Y y, float* out, int64_t count) {
  using enum BinaryOp;
  static constexpr void (*kByOp[])(X, Y, float*, int64_t) = {CombineAs<kAdd>, CombineAs<kSub>,
                                                             CombineAs<kMul>, CombineAs<kDiv>,
                                                             CombineAs<kMax>, CombineAs<kMin>};
  kByOp[static_cast<int>(op)](x, y, out, count);
}

constexpr auto& kArrayWithArray = CombineArrays<const float*, const float*>;
constexpr auto& kArrayWithScalar = CombineArrays<const float*, float>;
constexpr auto& kScalarWithArray = CombineArrays<float, const float*>;

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oar::cpu {

void Activate(const Activation& activation, const float* x, float* out, int64_t count) {
  OAR_DISPATCH(ActivateArray)(activation, x, out, count);
}

void Binary(BinaryOp op, const float* x, const float* y, float* out, int64_t count) {
  OAR_DISPATCH(kArrayWithArray)(op, x, y, out, count);
}

void Binary(BinaryOp op, const float* x, float y, float* out, int64_t count) {
  OAR_DISPATCH(kArrayWithScalar)(op, x, y, out, count);
}

void Binary(BinaryOp op, float x, const float* y, float* out, int64_t count) {
  OAR_DISPATCH(kScalarWithArray)(op, x, y, out, count);
}

}  // namespace oar::cpu
#endif
