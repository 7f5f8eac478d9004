// The methods that ConvFilter chooses from.
#pragma once

#include <span>
#include <vector>

#include "operators/kernels/cpu/conv.h"
#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/partition.h"

namespace oar::cpu {

// `groups` has the packed filter of each group. It may have fewer columns than `args.out` has
// channels, and the rest are then left alone.
void DirectConv(CpuDevice& device, const FilterShape& shape, std::span<const PackedMatrix> groups,
                const ConvArgs& args);

// Gives [height, width, channels]. Channels that do not fill a vector are repeated until they do.
PackedFloats PackDepthwise(const Device& device, const float* weights, const FilterShape& shape,
                           const float* scales);
Work DepthwiseWork(const FilterShape& shape, const ConvArgs& args);
void DepthwiseConv(CpuDevice& device, const FilterShape& shape, const float* weights,
                   const ConvArgs& args);
// The same on the calling thread. `streams` is whether to fetch ahead.
void DepthwiseConv(const FilterShape& shape, const float* weights, const ConvArgs& args,
                   bool streams);

// For a dense layer of up to four outputs. `weights` has each output's in turn, and the rows of the
// result have no gaps.
bool HasFewOutputs(const FilterShape& shape);
void MultiplyFewOutputs(const PanelProduct& product, const float* weights, int64_t begin,
                        int64_t end);

// The methods below read a plain packed filter, and transform it in each run. So a model holds no
// second copy of a large one. The first test is for the filter, and the second for a run of it.

// Winograd's F(4x4, 3x3), for any dilation that both axes have.
bool SuitsWinograd(const FilterShape& shape);
bool WinogradPays(const FilterShape& shape, const ConvArgs& args);
int64_t WinogradWorkingFloats(int threads, int64_t dilation, const PackedMatrix& filter,
                              const ConvArgs& args);
// For a filter whose whole transform stays in the cache. Each row of the work is a block of tiles.
Work WinogradWork(int threads, int64_t dilation, const ConvArgs& args);
void WinogradConv(CpuDevice& device, int64_t dilation, const PackedMatrix& filter,
                  const WinogradFilter& kept, const ConvArgs& args);

// Winograd's F(4, 4), for a filter of one row and any length and dilation.
bool SuitsWinograd1D(const FilterShape& shape);
bool Winograd1DPays(const FilterShape& shape, const ConvArgs& args);
int64_t Winograd1DWorkingFloats(int threads, const FilterShape& shape);
void Winograd1DConv(CpuDevice& device, const FilterAxis& axis, const PackedMatrix& filter,
                    const ConvArgs& args);

// Fourier transforms, for a filter of several rows that is larger than 3x3.
bool SuitsFourier(const FilterShape& shape);
bool FourierPays(const FilterShape& shape, const ConvArgs& args);
int64_t FourierWorkingFloats(int threads, const FilterShape& shape, const ConvArgs& args);
void FourierConv(CpuDevice& device, const FilterShape& shape, const PackedMatrix& filter,
                 const ConvArgs& args);

}  // namespace oar::cpu
