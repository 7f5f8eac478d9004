// What the quantisation ops share. Their levels are held as floats, except in stored weights. The
// two structs that they derive from are also their traits.
#pragma once

#include "oar/registry.h"
#include "operators/kernels/common/quantizer.h"

namespace oar {

// The axis of an op with one scale for the whole tensor.
inline constexpr int kPerTensor = -1;

// The largest level of a signed integer.
inline float QmaxOf(int64_t bits) { return static_cast<float>((1 << (bits - 1)) - 1); }

// Which scale each element of a tensor has.
struct ScaleIndex {
  int64_t scales = 1;
  int64_t run = 1;  // Neighbours that share one.

  static ScaleIndex Along(const In& x, int axis);
  OAR_HOST_DEVICE int64_t operator()(int64_t i) const { return scales == 1 ? 0 : i / run % scales; }
};

// An op between values and levels.
struct Conversion {
  In x;
  In scale;
  Out out;
  int axis = kPerTensor;
  int bits = 8;
  int stated_qmax = 0;         // If it is above 0, it overrides `bits`.
  bool only_observer = false;  // If so, `out` is a copy of `x`.
  float qmax = 0;              // From InferShape.

  // The slots and attributes of quantize_linear and dequantize_linear.
  void MakeLinear(OpProtoMaker& maker);
  void InferQmax() { qmax = stated_qmax > 0 ? static_cast<float>(stated_qmax) : QmaxOf(bits); }
  // Describes `out`, and checks that `scale`, if there is one, suits `axis`.
  void InferOutput(DataType dtype) const;
};

struct Quantize : Conversion {
  Out found_scale;  // Without `scale`, the largest magnitudes serve, and this receives them.
  int round_type = 1;
  bool dequantizes = false;  // Whether `out` has the values of the levels.

  Quantizer QuantizerFor(float with_scale) const;
};

// out = x * scale * second_scale / qmax
struct Dequantize : Conversion {
  In second_scale;  // One number, or absent.
};

}  // namespace oar
