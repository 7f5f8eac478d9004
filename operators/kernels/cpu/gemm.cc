#include "operators/kernels/cpu/gemm.h"

#include <algorithm>

#include "operators/kernels/common/workers.h"
#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/only_row.h"
#include "operators/kernels/cpu/partition.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/repeated_rows.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

constexpr int64_t kSliceDepth = 192;

// Multiplies `a`, which holds the region's rows, by the slice of b that starts at row `at`.
void SgemmSlice(const Product& p, const Region& region, const Patches& a, int64_t at) {
  alignas(64) float packed[kSliceDepth * kMaxFloatPanelWidth];
  const int64_t row_stride = p.b.transposed ? 1 : p.b.stride;
  const int64_t column_stride = p.b.transposed ? p.b.stride : 1;
  PanelProduct slice{a, p.c + region.begin * p.ldc, p.ldc,
                     SliceEpilogue(p.epilogue, p.c, at == 0, at + a.depth == p.k)};
  slice.epilogue.residual = Advance(slice.epilogue.residual, region.begin * p.ldc);
  const Panels panels = FloatPanels(p.n);
  for (int64_t i = region.first_panel; i < region.end_panel; ++i) {
    const Panel panel = panels[i];
    PackPanel(p.b.data + at * row_stride, row_stride, column_stride, a.depth, panel, packed);
    if (p.alpha != 1) Binary(BinaryOp::kMul, packed, p.alpha, packed, a.depth * panel.packed_width);
    if (p.scales != nullptr) ScalePanel(p.scales, panel, packed, a.depth);
    MultiplyPanel(slice, panel, packed, 0, region.end - region.begin);
  }
}

void SgemmRegion(const Product& p, const Region& region) {
  constexpr int64_t kTransposedBlock = 2 * kFloatTileRows;
  float upright[kTransposedBlock * kSliceDepth];
  const int64_t block = p.a.transposed ? kTransposedBlock : 12 * kFloatTileRows;
  for (int64_t row = region.begin; row < region.end; row += block) {
    const int64_t rows = std::min(block, region.end - row);
    // An empty sum still has its epilogue.
    for (int64_t at = 0; at < std::max<int64_t>(p.k, 1); at += kSliceDepth) {
      Patches a{upright, kSliceDepth, std::min(kSliceDepth, p.k - at)};
      if (a.depth > 0 && p.a.transposed) {
        Transpose(p.a.data + at * p.a.stride + row, p.a.stride, upright, a.stride, a.depth, rows);
      } else if (a.depth > 0) {
        a.data = p.a.data + row * p.a.stride + at;
        a.stride = p.a.stride;
      }
      if (p.m == 1) a.stride = kOnlyRow;
      SgemmSlice(p, {row, row + rows, region.first_panel, region.end_panel}, a, at);
    }
  }
}

}  // namespace

void Gemm(int64_t m, const float* a, int64_t lda, const PackedMatrix& b, float* c, int64_t ldc,
          const Epilogue& epilogue) {
  b.Multiply({{a, lda, b.rows()}, c, ldc, epilogue}, m);
}

void Gemm(CpuDevice& device, int64_t m, const float* a, int64_t lda, const PackedMatrix& b,
          float* c, int64_t ldc, const Epilogue& epilogue) {
  if (m == 0 || b.columns() == 0) return;
  Scratch scratch(device);
  const Work work = ProductWork(b.kernel(), m, b.columns(), b.rows());
  const int64_t share = b.WorkingFloats(m);
  const int64_t workers = WorkersFor(device, CeilDiv(m, work.tile_rows) * work.panels);
  float* const shares = share > 0 ? scratch.Take<float>(share * workers) : nullptr;
  Patches rows{a, m == 1 ? kOnlyRow : lda, b.rows()};
  const int64_t ahead[] = {2 * kFloatTileRows * lda};
  if (FetchesInputs(m * lda, lda)) rows.upcoming = ahead;
  ForEachRegion(device, work, [&](const Region& region, int thread) {
    PanelProduct product{rows, c, ldc, epilogue, nullptr, shares + thread * share};
    if (region.end_panel - region.first_panel == work.panels &&
        IsStreamed(m * ldc, device.threads())) {
      product.streamed_end = c + (m - 1) * ldc;
    }
    MultiplyDistinctRows(product, b, region);
  });
}

void Sgemm(const Product& product) {
  SgemmRegion(product, {0, product.m, 0, FloatPanels(product.n).size()});
}

void Sgemm(CpuDevice& device, const Product& product) {
  ForEachRegion(device, ProductWork(FloatKernel(product.n), product.m, product.n, product.k),
                [&](const Region& region, int /*thread*/) { SgemmRegion(product, region); });
}

}  // namespace oar::cpu
