// The last step of every normalisation, and the adding of a bias.
#pragma once

#include "oar/cuda_device.h"
#include "operators/nn/images.h"

namespace oar {

// out = (x - mean) / sqrt(variance + epsilon) * scale + bias, for float and double. Parts that are
// null are left out, and `out` may be `x`.
template <class T>
struct ChannelAffine {
  const T* x = nullptr;
  T* out = nullptr;
  const T* scale = nullptr;  // One for each channel; so is `bias`.
  const T* bias = nullptr;
  const T* mean = nullptr;  // One for each group of channels; so is `variance`.
  const T* variance = nullptr;
  T epsilon = 0;
  int64_t group_size = 1;
  bool per_image = false;  // Whether each image has a mean and variance of its own.

  void Run(CpuDevice& device, const ImageShape& images) const;
  void Run(CudaDevice& device, const ImageShape& images) const;
};

}  // namespace oar
