#include "operators/kernels/cpu/sliced_product.h"

#include <utility>

namespace oar::cpu {

void ReadSliceOfVector(const StoredMatrix& stored, const DepthSlice& slice, const Panel& panel,
                       int64_t at, float* to) {
  const int64_t width = std::min(panel.lanes, panel.width);
  const Panel vector{panel.column + std::min(at, panel.width - width), width, panel.lanes,
                     panel.lanes};
  const int64_t inputs = stored.rows / stored.taps;
  for (int64_t k = 0; k < slice.depth;) {
    const int64_t tap = (slice.first + k) / inputs;
    const int64_t input = (slice.first + k) % inputs;
    const int64_t count = std::min(inputs - input, slice.depth - k);
    PackPanel(std::get<const float*>(stored.data) + (input * stored.taps + tap) * stored.row_stride,
              stored.taps * stored.row_stride, stored.column_stride, count, vector,
              to + k * panel.lanes);
    k += count;
  }
  ScalePanel(stored.scales, vector, to, slice.depth);
}

void KeepRemainders(std::span<float> weights) {
  for (float& weight : weights) weight -= static_cast<float>(BFloat16(weight));
}

void MultiplyInSlices(const PanelProduct& product, const PackedMatrix& b, const Region& region,
                      ConvertSlice convert, MultiplySlice multiply) {
  // Small weights leave the cache to the rows; large ones are fetched as seldom as can be.
  const int64_t tile = b.kernel().tile_rows;
  const int64_t rows =
      EvenShare(region.end - region.begin, (IsLarge(b) ? kMostConvertedTiles : 2) * tile, tile);
  const DepthSlices slices(b.rows());
  const int64_t count = slices.size();
  const Patches& a = product.a;
  const bool fetches =
      !IsLarge(b) && a.taps.size() == 1 && a.stride == a.depth && region.end <= a.image_width;
  PanelProduct part = product;
  for (int64_t row = region.begin; row < region.end; row += rows) {
    const Region block{row, std::min(row + rows, region.end), region.first_panel, region.end_panel};
    std::span<const float> upcoming;
    if (fetches) {
      const float* const first = a.floats() + a.taps[0];
      upcoming = {first + block.end * a.stride,
                  first + std::min(block.end + rows, region.end) * a.stride};
    }
    for (int64_t i = 0; i < count; ++i) {
      part.epilogue = SliceEpilogue(product.epilogue, product.c, i == 0, i + 1 == count);
      convert(part, b, slices[i], block);
      multiply(part, b, slices[i], block, std::exchange(upcoming, {}));
    }
    ActivateRegion(product, b.panels(), block);
  }
}

}  // namespace oar::cpu
