// Pointwise work on NHWC images, and changes of their layout.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "oar/device.h"
#include "operators/kernels/cpu/image.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {

// The sizes are those of the images, and the other side of each is NCHW.
void ToChannelsLast(CpuDevice& device, const float* planes, const Images& out);
void ToChannelsFirst(CpuDevice& device, const ConstImages& in, float* planes);

// activation(prelu(x * scale + shift)), where each array has one value for each channel, or is
// null.
struct ChannelMap {
  const float* scale = nullptr;
  const float* shift = nullptr;
  const float* slope = nullptr;
  Activation activation;
};

// `out` may be `in`. With `per_image`, each image has a scale and a shift of its own.
void MapChannels(CpuDevice& device, const ConstImages& in, const ChannelMap& map, float* out,
                 bool per_image = false);

// out = activation(op(x, y)). Each size of x and y is that of `out`, or 1 to repeat. `out` may be
// an operand of its own size.
void CombineImages(CpuDevice& device, BinaryOp op, const ConstImages& x, const ConstImages& y,
                   const Activation& activation, const Images& out);

// One channel of one of several images.
struct ChannelSource {
  int64_t image;
  int64_t channel;
};

// Builds images from chosen channels of others: concatenation, splitting and shuffling in one step.
class ChannelGather {
 public:
  // Each channel of the result in turn.
  explicit ChannelGather(std::span<const ChannelSource> sources);

  // Fills one row of `out`, counted through the batch, on the calling thread. An input may be
  // smaller by a power of two along both axes, and its pixels are then repeated.
  void Run(const ConstImages* in, const Images& out, int64_t row) const;

  // Channels that follow `first`; in a zipped piece they alternate with those that follow `second`.
  struct Piece {
    ChannelSource first;
    ChannelSource second;
    int64_t count;  // From each.
    bool zipped;
  };

 private:
  std::vector<Piece> pieces_;
};

}  // namespace oar::cpu
