// One copy for every op that only rearranges elements: slices, permutations, broadcasts and
// reversals of any dtype, on any place.
//
//   const StridedView part = StridedView(x.dims()).Narrow(axis, start, count);
//   const StridedCopy copy(part, x.dtype());   // When shapes change, as in Prepare.
//   copy.Run(device, out.raw(), x.raw());      // In Compute.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "oar/data_type.h"
#include "oar/device.h"
#include "oar/dims.h"

namespace oar {

class CudaDevice;

// Where a box of elements lies in a buffer, counted in elements. The dims must be known, and the
// caller must have checked its arguments against them.
struct StridedView {
  // A whole row-major tensor.
  explicit StridedView(const Dims& dense);

  // Keeps `count` positions of `axis`, `step` apart. The step may be negative or 0.
  StridedView& Narrow(int64_t axis, int64_t start, int64_t count, int64_t step = 1);
  // Axis i becomes what axis order[i] was.
  StridedView& Permute(const Dims& order);
  // Repeats dims of 1, and adds leading ones, as NumPy does.
  StridedView& BroadcastTo(const Dims& target);

  Dims dims;
  Dims strides;
  int64_t offset = 0;
};

class StridedCopy {
 public:
  // Enough to split each axis of a tensor in two.
  static constexpr int kMaxAxes = 2 * Dims::kMaxRank;

  struct Axis {
    int64_t count;
    int64_t to_stride;
    int64_t from_stride;
  };

  StridedCopy() = default;  // Copies nothing.
  // The two views have the same dims.
  StridedCopy(const StridedView& to, const StridedView& from, DataType dtype);
  // Into a whole row-major tensor.
  StridedCopy(const StridedView& from, DataType dtype);
  // Nested loops, outermost first, with strides and offsets in elements.
  StridedCopy(std::span<const Axis> axes, DataType dtype, int64_t to_offset = 0,
              int64_t from_offset = 0);

  // No element may be written twice, or both read and written. Allocates nothing.
  void Run(Device& device, void* to, const void* from) const;

 private:
  void Collapse(std::span<const Axis> axes, DataType dtype, int64_t to_offset, int64_t from_offset);
  void RunOn(CpuDevice& device, std::byte* to, const std::byte* from) const;
  void RunOn(CudaDevice& device, std::byte* to, const std::byte* from) const;

  // All in bytes: loops, none of which could merge with the next, around one contiguous run.
  std::array<Axis, kMaxAxes> axes_{};
  int rank_ = 0;
  int64_t run_ = 0;
  int64_t to_offset_ = 0;
  int64_t from_offset_ = 0;
};

// Copies `rows.count` runs of `bytes`, with strides in bytes, on the calling thread of the host.
// Short runs cost no call each.
void CopyRows(std::byte* to, const std::byte* from, const StridedCopy::Axis& rows, int64_t bytes);

}  // namespace oar
