// What the kernels with 16-bit operands share. They take a product's terms a slice at a time: the
// slice of a block of rows is converted into the working memory, and then multiplied by each panel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "operators/kernels/cpu/float_kernel.h"

namespace oar::cpu {

// That much of a panel stays in the first-level cache.
inline constexpr int64_t kMostSliceDepth = 512;
// And that many times a kernel's tile_rows stay in the second, once they are converted.
inline constexpr int64_t kMostConvertedTiles = 10;

// Some neighbouring terms of every sum.
struct DepthSlice {
  int64_t index;
  int64_t first;
  int64_t depth;
};

// Slices of one depth, but for the last, which may have less. There must be a term.
class DepthSlices {
 public:
  explicit DepthSlices(int64_t terms)
      : terms_(terms), most_(std::min(EvenShare(terms, kMostSliceDepth, 16), terms)) {}

  int64_t size() const { return CeilDiv(terms_, most_); }
  int64_t most() const { return most_; }
  DepthSlice operator[](int64_t index) const {
    return {index, index * most_, std::min(most_, terms_ - index * most_)};
  }

 private:
  int64_t terms_;
  int64_t most_;
};

// Walks the inputs of a slice, which lie in a run for each tap that it touches.
class SliceRun {
 public:
  SliceRun(const Patches& a, const DepthSlice& slice)
      : tap_(&a.taps[slice.first / a.depth]),
        skipped_(slice.first % a.depth),
        tap_depth_(a.depth),
        slice_depth_(slice.depth) {}

  bool done() const { return at_ == slice_depth_; }
  int64_t offset() const { return *tap_ + skipped_; }  // From the start of any row.
  int64_t at() const { return at_; }                   // In the slice.
  int64_t size() const { return std::min(tap_depth_ - skipped_, slice_depth_ - at_); }
  void Next() {
    at_ += size();
    skipped_ = 0;
    ++tap_;
  }

 private:
  const int64_t* tap_;
  int64_t skipped_;
  int64_t tap_depth_;
  int64_t slice_depth_;
  int64_t at_ = 0;
};

// Writes a slice of the panel's vector that starts `at` lanes in, as the float kernel would pack
// it: a row of panel.lanes floats for each term.
void ReadSliceOfVector(const StoredMatrix& stored, const DepthSlice& slice, const Panel& panel,
                       int64_t at, float* to);

// Replaces each weight by what it loses when it is rounded to bfloat16. A kernel that multiplies by
// those as a second term has the weights to 16 bits.
void KeepRemainders(std::span<float> weights);

// The two steps, for the rows of a block. The second has the part of the epilogue that falls to the
// slice, and leaves out an activation that does not fit in registers. It may fetch `upcoming`
// meanwhile: the inputs that are converted next, or none.
using ConvertSlice = void (*)(const PanelProduct& product, const PackedMatrix& b,
                              const DepthSlice& slice, const Region& block);
using MultiplySlice = void (*)(const PanelProduct& product, const PackedMatrix& b,
                               const DepthSlice& slice, const Region& block,
                               std::span<const float> upcoming);
void MultiplyInSlices(const PanelProduct& product, const PackedMatrix& b, const Region& region,
                      ConvertSlice convert, MultiplySlice multiply);

}  // namespace oar::cpu
