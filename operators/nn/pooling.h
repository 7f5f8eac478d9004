// The arithmetic of every pooling op, on either place.
#pragma once

#include <array>

#include "oar/cuda_device.h"
#include "operators/nn/pool.h"

namespace oar {

struct Pooling {
  enum Kind {
    kMax,  // NaN if the window has one.
    kAverage,
    kFirstMax,  // Passes over NaN, as Paddle's ops with an index do.
    kNorm,
  };

  Kind kind = kMax;
  ImageShape in;  // The slices of a volume lie one below the other.
  ImageShape out;
  std::array<PoolAxis, 3> axes;  // Depth, height and width.
  float order = 0;               // Of kNorm.

  // For float and double. `mask` may be null; it gets where each maximum lies in its channel.
  template <class T, class Device>
  void Run(Device& device, const T* x, T* result, int32_t* mask = nullptr) const;
};

}  // namespace oar
