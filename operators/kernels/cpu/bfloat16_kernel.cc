// The fast precision on Arm: operands are rounded to bfloat16, which has the range of float32 and 8
// bits of precision, and their products are summed in float32. A weight has `kParts` such numbers:
// itself, and then its remainder.
//
// BFMMLA multiplies four terms of two rows by those of two columns. So both operands are stored in
// pairs, and a vector of sums holds two columns of two rows.
#include "platform/simd.h"

#include <hwy/highway.h>

#include <algorithm>

#include "operators/kernels/cpu/arm_extensions.h"
#include "operators/kernels/cpu/sliced_product.h"

#ifdef __aarch64__
#include "operators/kernels/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// A step of the inner loop takes this many terms. For a pair, they are one vector.
constexpr int64_t kBFloat16Step = 4;
constexpr int kBFloat16TileRows = 8;

// Rounds to nearest. The result is kept in arrays of floats.
HWY_INLINE Vec PairOf(Vec first, Vec second) {
  float32x4_t pair;
  asm(OAR_BFCVTN("%0", "%1") OAR_BFCVTN2("%0", "%2")
      : "=&w"(pair)
      : "w"(first.raw), "w"(second.raw));
  return Vec(pair);
}

HWY_INLINE void AddPairProducts(Vec& sums, Vec rows, Vec columns) {
  asm(OAR_BFMMLA("%0", "%1", "%2") : "+w"(sums.raw) : "w"(rows.raw), "w"(columns.raw));
}

// The floats that a row or a column takes.
int64_t HalfDepth(int64_t depth) { return CeilDiv(depth, kBFloat16Step) * kBFloat16Step / 2; }

// Slices follow one another, and so do their panels: [parts, steps, pairs of columns, vector].
template <int kParts>
int64_t BFloat16PanelAt(const Panels& panels, const DepthSlice& slice, const Panel& panel) {
  return kParts *
         (slice.first / 2 * panels.packed_columns() + panel.column * HalfDepth(slice.depth));
}

template <int kParts>
int64_t BFloat16Bytes(const StoredMatrix& stored, const Panels& panels) {
  return kParts * HalfDepth(stored.rows) * panels.packed_columns() * int64_t{sizeof(float)};
}

template <int kParts>
bool PackBFloat16(const StoredMatrix& stored, const Panels& panels, void* packed) {
  float weights[kMostSliceDepth * kLanes];
  const DepthSlices slices(stored.rows);
  for (int64_t s = 0; s < slices.size(); ++s) {
    const DepthSlice slice = slices[s];
    const int64_t depth = 2 * HalfDepth(slice.depth);
    std::fill(weights + slice.depth * kLanes, weights + depth * kLanes, 0.F);
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      for (int64_t at = 0; at < panel.packed_width; at += kLanes) {
        ReadSliceOfVector(stored, slice, panel, at, weights);
        float* to =
            static_cast<float*>(packed) + BFloat16PanelAt<kParts>(panels, slice, panel) + 2 * at;
        for (int part = 0; part < kParts; ++part) {
          if (part > 0) KeepRemainders({weights, weights + depth * kLanes});
          for (int64_t k = 0; k < depth; k += kBFloat16Step, to += 2 * panel.packed_width) {
            const float32x4x4_t columns = vld4q_f32(weights + k * kLanes);
            Store(PairOf(Vec(columns.val[0]), Vec(columns.val[1])), to);
            Store(PairOf(Vec(columns.val[2]), Vec(columns.val[3])), to + kLanes);
          }
        }
      }
    }
  }
  return true;
}

int64_t BFloat16WorkingBytes(const PackedMatrix& b, int64_t rows) {
  return (std::min(rows, kMostConvertedTiles * kFloatTileRows) + 1) *
         HalfDepth(DepthSlices(b.rows()).most()) * int64_t{sizeof(float)};
}

// Writes [pairs of rows, steps, vector]. An odd row at the end is paired with itself.
void ConvertToBFloat16(const PanelProduct& product, const PackedMatrix& /*b*/,
                       const DepthSlice& slice, const Region& block) {
  const SliceRun first_run(product.a, slice);
  const int64_t depth = 2 * HalfDepth(slice.depth);
  const bool is_one_run = product.a.taps.size() == 1 && depth == slice.depth;
  float copies[2][kMostSliceDepth];
  RowCursor cursor(product.a, block.begin);
  const auto next_row = [&](float* copy) -> const float* {
    const float* row[1];
    cursor.Take(row);
    if (is_one_run) return row[0] + first_run.offset();
    for (SliceRun run = first_run; !run.done(); run.Next())
      std::copy_n(row[0] + run.offset(), run.size(), copy + run.at());
    std::fill(copy + slice.depth, copy + depth, 0.F);
    return copy;
  };
  auto* to = static_cast<float*>(product.working_memory);
  for (int64_t row = block.begin; row < block.end; row += 2, to += depth) {
    const float* const first = next_row(copies[0]);
    const float* const second = row + 1 < block.end ? next_row(copies[1]) : first;
    for (int64_t k = 0; k < depth; k += kBFloat16Step)
      Store(PairOf(Load(first + k), Load(second + k)), to + k);
  }
}

// Takes tiles of kRows while they fit, and leaves the rest to lower ones.
template <int kVectors, int kParts, int kRows = kBFloat16TileRows>
HWY_NOINLINE void MultiplyBFloat16Tiles(const float* converted, const float* panel, int64_t depth,
                                        int64_t row, int64_t end, const Target& to) {
  constexpr int kRowPairs = (kRows + 1) / 2;
  constexpr int kColumnPairs = 2 * kVectors;
  for (; row + kRows <= end; row += kRows) {
    Tile<kRows, kVectors>::PrefetchFinish(to, row * to.ldc);
    Vec sums[kRowPairs * kColumnPairs];
    OAR_UNROLL
    for (Vec& sum : sums) sum = Splat(0);
    const float* const pairs = converted + row / 2 * depth;
    for (int64_t k = 0; k < depth; k += kBFloat16Step) {
      Vec inputs[kRowPairs];
      OAR_UNROLL
      for (int r = 0; r < kRowPairs; ++r) inputs[r] = Load(pairs + r * depth + k);
      OAR_UNROLL
      for (int i = 0; i < kParts * kColumnPairs; ++i) {
        const int c = i % kColumnPairs;
        const Vec weights =
            Load(panel + (i / kColumnPairs * depth + k) * kColumnPairs + c * kLanes);
        OAR_UNROLL
        for (int r = 0; r < kRowPairs; ++r)
          AddPairProducts(sums[r * kColumnPairs + c], inputs[r], weights);
      }
    }
    Tile<kRows, kVectors> tile;
    tile.Start(to.bias, to.width);
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      const int r = i / kVectors;
      const Vec left = sums[r / 2 * kColumnPairs + i % kVectors * 2];
      const Vec right = sums[r / 2 * kColumnPairs + i % kVectors * 2 + 1];
      tile.sums[i] =
          hn::Add(tile.sums[i], r % 2 == 0 ? hn::ConcatLowerLower(Floats(), right, left)
                                           : hn::ConcatUpperUpper(Floats(), right, left));
    }
    tile.Finish(to, row * to.ldc);
  }
  if constexpr (kRows > 1) {
    if (row < end)
      MultiplyBFloat16Tiles<kVectors, kParts, LowerTile(kRows)>(converted, panel, depth, row, end,
                                                                to);
  }
}

template <int kParts>
void MultiplyBFloat16Slice(const PanelProduct& product, const PackedMatrix& b,
                           const DepthSlice& slice, const Region& block,
                           std::span<const float> /*upcoming*/) {
  for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
    const Panel panel = b.panels()[i];
    const auto multiply = panel.width > 2 * kLanes ? MultiplyBFloat16Tiles<3, kParts>
                          : panel.width > kLanes   ? MultiplyBFloat16Tiles<2, kParts>
                                                   : MultiplyBFloat16Tiles<1, kParts>;
    multiply(static_cast<const float*>(product.working_memory),
             b.data<float>() + BFloat16PanelAt<kParts>(b.panels(), slice, panel),
             2 * HalfDepth(slice.depth), 0, block.end - block.begin,
             Target(product, panel, block.begin, block.end));
  }
}

template <int kParts>
void MultiplyBFloat16(const PanelProduct& product, const PackedMatrix& b, const Region& region) {
  MultiplyInSlices(product, b, region, ConvertToBFloat16, MultiplyBFloat16Slice<kParts>);
}

template <int kParts>
constexpr MatrixKernel kBFloat16{.element = DataType::kBFloat16,
                                 .lanes = kLanes,
                                 .panel_vectors = 3,
                                 .tile_rows = kFloatTileRows,
                                 .products_per_operation = 16 / kParts,
                                 .packed_bytes = BFloat16Bytes<kParts>,
                                 .pack = PackBFloat16<kParts>,
                                 .working_bytes = BFloat16WorkingBytes,
                                 .multiply = MultiplyBFloat16<kParts>};

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

namespace oar::cpu {

// A smaller layer mostly waits for its memory.
bool BFloat16Pays(int64_t rows, int64_t columns) {
  return Cpu().arm_bf16 && Cpu().has_fast_16_bit_products && rows >= 32 && columns >= 24;
}

template <int kParts>
MatrixKernel BFloat16Kernel(int64_t /*columns*/) {
#ifdef __aarch64__
  return *OAR_DISPATCH(kBFloat16<kParts>);
#else
  return {};
#endif
}
template MatrixKernel BFloat16Kernel<1>(int64_t);
template MatrixKernel BFloat16Kernel<2>(int64_t);

}  // namespace oar::cpu
