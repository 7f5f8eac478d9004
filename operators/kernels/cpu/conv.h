// Convolutions of NHWC images. Filters are packed once, and are immutable and cheap to copy.
#pragma once

#include <cstdint>
#include <vector>

#include "oar/device.h"
#include "operators/kernels/cpu/gemm.h"
#include "operators/kernels/cpu/image.h"

namespace oar::cpu {

// How a filter moves along one axis.
struct FilterAxis {
  int64_t extent() const { return (size - 1) * dilation + 1; }
  bool operator==(const FilterAxis&) const = default;

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
};

// All at least 1. The channel counts cover all groups.
struct FilterShape {
  int64_t depth() const { return y.size * x.size * (inputs / groups); }  // The terms of one sum.
  bool operator==(const FilterShape&) const = default;

  int64_t inputs = 1;
  int64_t outputs = 1;
  FilterAxis y;
  FilterAxis x;
  int64_t groups = 1;
};

// One run. The output's size settles the padding below and to the right. The epilogue's residual
// must not be the output.
struct ConvArgs {
  ConstImages in;
  Images out;
  int64_t pad_top = 0;
  int64_t pad_left = 0;
  Epilogue epilogue;
  bool planar_input = false;  // `in` is NCHW. Not for depthwise or transposed filters.
};

enum class ConvMethod { kDirect, kProduct, kDepthwise, kWinograd, kWinograd1D, kFourier };

// What Winograd's method keeps of a 3x3 filter, beside the packed weights.
struct WinogradFilter {
  WinogradFilter() = default;
  WinogradFilter(const Device& device, const float* weights, const FilterShape& shape,
                 const PackedMatrix& filter);

  // On small images, the transform would be a good part of each run. Null for a large filter, or
  // if memory is short.
  PackedFloats transformed;
  bool tests_all_inputs = false;  // For outliers.
};

class ConvFilter {
 public:
  ConvFilter() = default;
  // `weights` is [outputs, inputs / groups, height, width]. `scales` has a factor for each output,
  // or is null.
  ConvFilter(const Device& device, const float* weights, const FilterShape& shape,
             const float* scales = nullptr, KernelTable table = kAllKernels);
  // Whether the device's memory limit has room to pack a filter of one group.
  static bool Fits(const Device& device, const FilterShape& shape);

  // The fastest method for images of these sizes whose working memory the device can spare. It
  // reads no elements, so a kernel calls it when shapes change.
  ConvMethod ChooseMethod(const CpuDevice& device, const ConvArgs& args) const;
  void Run(CpuDevice& device, ConvMethod method, const ConvArgs& args) const;
  void Run(CpuDevice& device, const ConvArgs& args) const {
    Run(device, ChooseMethod(device, args), args);
  }
  // For a depthwise or 1x1 filter that reads what a 1x1 filter and its epilogue make of `args.in`.
  // That passes through the cache in bands, and is never stored whole. Only a 1x1 filter may have a
  // residual, and only as the second.
  void RunAfter(CpuDevice& device, const ConvFilter& pointwise, const Epilogue& epilogue,
                const ConvArgs& args) const;

 private:
  void RunDepthwiseAfter(CpuDevice& device, const ConvFilter& pointwise, const Epilogue& epilogue,
                         const ConvArgs& args) const;

  FilterShape shape_;
  PackedFloats depthwise_;            // If the filter is depthwise.
  std::vector<PackedMatrix> groups_;  // Otherwise, (height, width, inputs) by outputs for each.
  bool allows_transforms_ = false;    // Winograd's, or Fourier's.
  WinogradFilter winograd_;
};

// For a filter of one group that there is no memory to pack. Each run packs a few outputs' weights
// at a time.
void ConvUnpacked(CpuDevice& device, const float* weights, const FilterShape& shape,
                  const float* scales, const ConvArgs& args);

// With one group. The padding is cut from the output, and there is no residual.
class TransposedConvFilter {
 public:
  TransposedConvFilter() = default;
  // `weights` is [inputs, outputs, height, width].
  TransposedConvFilter(const Device& device, const float* weights, const FilterShape& shape,
                       const float* scales = nullptr);

  void Run(CpuDevice& device, const ConvArgs& args) const;

 private:
  void RunTiled(CpuDevice& device, const ConvArgs& args) const;
  void RunNarrowTiles(CpuDevice& device, const ConvArgs& args) const;
  void RunColumn(CpuDevice& device, const ConvArgs& args) const;
  void RunOverlapping(CpuDevice& device, const ConvArgs& args) const;

  FilterShape shape_;
  std::vector<PackedMatrix> rows_;  // For each row of the filter, inputs by (width, outputs).
  PackedMatrix whole_;              // All rows side by side, if together they fit one vector.
};

}  // namespace oar::cpu
