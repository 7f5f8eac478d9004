// Bilinear sampling of NCHW images at any points. Outside an image lie zeros.
#pragma once

#include <cstdint>
#include <span>

#include "oar/device.h"
#include "operators/kernels/cpu/image.h"

namespace oar::cpu {

// What the coordinates of a point mean.
enum class Coordinates {
  kPixels,
  kToCentres,  // -1 and 1 are the centres of the outer pixels.
  kToEdges,    // They are the edges of the image.
};

// Images and where to sample them: one level of a feature pyramid.
struct SampledImages {
  // The kernel finds pixels by floats and 32-bit integers.
  bool fits() const { return height < 1 << 24 && width < 1 << 24 && height * width < INT32_MAX; }

  const float* planes;
  int64_t height;
  int64_t width;
  const float* grid;  // [batch, queries, points, 2]: x and y.
  int64_t points;
  Coordinates coordinates;
};

// out[image, channel, query] is the sum over the points of each level, weighed.
struct SampleSums {
  std::span<const SampledImages> levels;  // Each fits().
  int64_t batch;
  int64_t channels;
  int64_t queries;
  const float* weights;  // [batch, queries, the points of all levels], or null for ones.
  float* out;
};

void SumSamples(CpuDevice& device, const SampleSums& task);

}  // namespace oar::cpu
