// Resizing of NHWC images.
#pragma once

#include <cstdint>

#include "oar/device.h"
#include "operators/kernels/cpu/image.h"

namespace oar::cpu {

// Where one output lies along one axis: `weight` of the way from input `low` to input `high`, which
// is the same one or the next.
struct Sample {
  int64_t low;
  int64_t high;
  float weight;
};

// What a resized image is added to, as in a feature pyramid: `base`, which is laid out like the
// output and may be the output, times `gate`, which has one factor for each image and channel.
struct Blend {
  const float* base = nullptr;
  const float* gate = nullptr;
};

// `rows` and `columns` have a sample for each row and column of `out`. Nearest reads only `low`.
void ResizeNearest(CpuDevice& device, const ConstImages& in, const Images& out, const Sample* rows,
                   const Sample* columns, const Blend& blend = {});
void ResizeBilinear(CpuDevice& device, const ConstImages& in, const Images& out, const Sample* rows,
                    const Sample* columns);

}  // namespace oar::cpu
