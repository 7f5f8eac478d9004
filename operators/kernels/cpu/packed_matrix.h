// Weights in the order that their kernel reads.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "oar/device.h"
#include "operators/kernels/cpu/kernel_table.h"

namespace oar::cpu {

// Floats that start on a cache line, and that copies share. They come from the device's allocator,
// which in a kernel's Pack is the model's.
using PackedFloats = std::shared_ptr<float>;
PackedFloats NewPackedFloats(const Device& device, int64_t count);

// The right-hand side of a product, with the kernel that multiplies by it. Immutable; copies share
// the data.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  // Chooses the kernel, and packs into memory from the device's allocator.
  PackedMatrix(const Device& device, const StoredMatrix& stored, KernelTable table = kAllKernels);
  // Packs into the caller's memory, which must outlive it. The kernel must take all weights.
  PackedMatrix(const MatrixKernel& kernel, const StoredMatrix& stored, void* memory);
  // Takes weights that are packed already.
  PackedMatrix(const MatrixKernel& kernel, int64_t rows, int64_t columns,
               std::shared_ptr<const void> packed)
      : kernel_(kernel),
        panels_(kernel.PanelsOf(columns)),
        rows_(rows),
        columns_(columns),
        data_(std::move(packed)) {}

  // The memory that it would take, as floats in whole cache lines. The weights are not read.
  static int64_t Floats(const MatrixKernel& kernel, const StoredMatrix& stored);
  // Whether the device's memory limit has room for it.
  static bool Fits(const Device& device, const StoredMatrix& stored);

  const MatrixKernel& kernel() const { return kernel_; }
  const Panels& panels() const { return panels_; }
  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  template <class T>
  const T* data() const {
    return static_cast<const T*>(data_.get());
  }

  // The working memory that each thread needs for a product of `m` rows, as floats in whole cache
  // lines.
  int64_t WorkingFloats(int64_t m) const;

  // All of a product of `m` rows.
  Region Whole(int64_t m) const { return {0, m, 0, panels_.size()}; }

  // Computes a region of the product, or the first `m` rows of it, on the calling thread.
  void Multiply(const PanelProduct& product, const Region& region) const {
    if (region.begin < region.end && region.first_panel < region.end_panel)
      kernel_.multiply(product, *this, region);
  }
  void Multiply(const PanelProduct& product, int64_t m) const { Multiply(product, Whole(m)); }

 private:
  MatrixKernel kernel_;
  Panels panels_;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  std::shared_ptr<const void> data_;
};

}  // namespace oar::cpu
