// Resizing of NHWC images.
#pragma once

#include <cstdint>
#include <span>

#include "oar/device.h"
#include "operators/kernels/cpu/activation.h"
#include "operators/kernels/cpu/image.h"

namespace oar::cpu {

// Where one output lies along one axis: `weight` of the way from input `low` to input `high`, which
// is the same one or the next.
struct Sample {
  int64_t low;
  int64_t high;
  float weight;
};

// A sample for each row and column of a result.
struct Sampling {
  const Sample* rows = nullptr;
  const Sample* columns = nullptr;
  bool is_bilinear = false;  // If not, only `low` is read.
};

// activation(resized + base * gate), as in a feature pyramid. `base` is laid out like the output
// and may be the output. `gate` has one factor for each image and channel.
struct Blend {
  const float* base = nullptr;
  const float* gate = nullptr;  // Null if the sampling is bilinear.
  Activation activation;
};

void Resize(CpuDevice& device, const ConstImages& in, const Images& out, const Sampling& sampling,
            const Blend& blend = {});

// One row at another width, on the calling thread.
void ResizeRow(const float* in, std::span<const Sample> columns, bool is_bilinear, int64_t channels,
               float* out);

}  // namespace oar::cpu
