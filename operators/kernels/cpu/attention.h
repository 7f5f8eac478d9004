// Attention that never holds more than a block of its scores.
#pragma once

#include <span>

#include "oar/device.h"
#include "operators/kernels/common/strided_copy.h"

namespace oar::cpu {

// A batch of matrices, anywhere in a buffer. Along each axis they repeat as often as is needed, so
// a dim of 1 broadcasts. All of one Attention have the same rank.
struct StridedMatrices {
  const float* data = nullptr;
  StridedView view{Dims()};
};

// out = out_scale * softmax(scale * q * transpose(k) + biases) * v
struct Attention {
  static constexpr size_t kMostBiases = 3;

  StridedMatrices q;                        // [..., queries, depth]
  StridedMatrices k;                        // [..., keys, depth]
  StridedMatrices v;                        // [..., keys, width]
  std::span<const StridedMatrices> biases;  // [..., queries, keys]
  float scale = 1;
  float out_scale = 1;
};

// `view` is [..., queries, width], and says where in `out` the results go.
void Attend(CpuDevice& device, const Attention& attention, float* out, const StridedView& view);

}  // namespace oar::cpu
