// Work across the channels of each pixel of NHWC images.
#pragma once

#include <cstdint>

#include "operators/kernels/cpu/resize.h"

namespace oar::cpu {

enum class ChannelReduction { kSum, kMean, kMax };

// One float for each pixel, of at least one channel. A NaN spreads to its result.
void ReduceChannels(CpuDevice& device, const ConstImages& in, ChannelReduction reduction,
                    float* out);

// The end of a segmentation network: its logits are resized, and then give each pixel's shares or
// its class. The resized logits are never stored.
struct Classification {
  ConstImages logits;
  Sampling sampling;   // With no tables, the pixels stay as they are.
  int64_t height = 0;  // Of the result.
  int64_t width = 0;
  bool softmax = false;

  // One of these three is set.
  float* shares = nullptr;     // The softmax, as NCHW.
  int32_t* classes = nullptr;  // The first channel that holds the largest, which is never a NaN.
  int64_t* wide_classes = nullptr;
};

void ClassifyPixels(CpuDevice& device, const Classification& task);

}  // namespace oar::cpu
