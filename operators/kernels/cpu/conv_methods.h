// The methods that ConvFilter chooses from.
#pragma once

#include <span>
#include <vector>

#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/panels.h"

namespace oar::cpu {

// `weights` is [height, width, channels].
void DepthwiseConv(CpuDevice& device, const FilterShape& shape, const float* weights,
                   const ConvArgs& args);

// The first output of a tile.
struct Corner {
  int64_t image;
  int64_t y;
  int64_t x;
};

// Winograd's F(4x4, 3x3). Packing gives nothing for a filter that it does not suit.
std::vector<PackedMatrix> PackWinograd(const float* weights, const FilterShape& shape);
bool WinogradPays(const ConvArgs& args);
void WinogradConv(CpuDevice& device, std::span<const PackedMatrix> filter, const ConvArgs& args);

}  // namespace oar::cpu
