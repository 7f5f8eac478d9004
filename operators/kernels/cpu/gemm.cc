#include "operators/kernels/cpu/gemm.h"

#include "operators/kernels/cpu/panels.h"
#include "operators/kernels/cpu/vector_math.h"

namespace oar::cpu {
namespace {

// Some rows of some panels of a result.
struct Region {
  int64_t begin;
  int64_t end;
  int64_t first_panel;
  int64_t end_panel;
};

// Calls `body` on regions that cover an m by n result. A cut into rows leaves each thread the
// pixels that it had in the layer before; a cut into panels has it read only its part of large
// weights. Rows are cut at whole tiles only, which makes the result the same for any number of
// threads.
template <class Body>
void ShareOut(CpuDevice& device, int64_t m, int64_t n, int64_t k, const Body& body) {
  const int64_t panels = Panels(n).size();
  const int64_t blocks = CeilDiv(m, kTileRowsMultiple);
  const int64_t cost = m * n / 8 * (k + 4);
  const bool tall = blocks >= device.threads() ? 2 * m * (k + n) >= k * n : blocks >= panels;
  if (tall) {
    device.ParallelFor(blocks, cost / blocks, [&](int64_t begin, int64_t end, int /*thread*/) {
      body(Region{begin * kTileRowsMultiple, std::min(end * kTileRowsMultiple, m), 0, panels});
    });
  } else {
    device.ParallelFor(panels, cost / panels, [&](int64_t begin, int64_t end, int /*thread*/) {
      body(Region{0, m, begin, end});
    });
  }
}

constexpr int64_t kSliceDepth = 192;

// Multiplies `a`, which holds the region's rows, by the slice of b that starts at row `at`.
void SgemmSlice(const Product& p, const Region& region, const Patches& a, int64_t at) {
  alignas(64) float packed[kSliceDepth * kMaxPanelWidth];
  const int64_t row_stride = p.b.transposed ? 1 : p.b.stride;
  const int64_t column_stride = p.b.transposed ? p.b.stride : 1;
  PanelProduct slice{a, p.c + region.begin * p.ldc, p.ldc,
                     SliceEpilogue(p.epilogue, p.c, at == 0, at + a.depth == p.k)};
  slice.epilogue.residual = Advance(slice.epilogue.residual, region.begin * p.ldc);
  const Panels panels(p.n);
  for (int64_t i = region.first_panel; i < region.end_panel; ++i) {
    const Panel panel = panels[i];
    PackPanel(p.b.data + at * row_stride, row_stride, column_stride, a.depth, panel, packed);
    if (p.alpha != 1) Binary(BinaryOp::kMul, packed, p.alpha, packed, a.depth * panel.packed_width);
    MultiplyPanel(slice, panel, packed, 0, region.end - region.begin);
  }
}

void SgemmRegion(const Product& p, const Region& region) {
  constexpr int64_t kTransposedBlock = 2 * kTileRowsMultiple;
  float upright[kTransposedBlock * kSliceDepth];
  const int64_t block = p.a.transposed ? kTransposedBlock : 12 * kTileRowsMultiple;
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
      SgemmSlice(p, {row, row + rows, region.first_panel, region.end_panel}, a, at);
    }
  }
}

}  // namespace

PackedFloats NewPackedFloats(int64_t count) {
  const auto buffer = std::make_shared<Buffer>();
  return {buffer, reinterpret_cast<float*>(buffer->Reserve(count * sizeof(float)))};
}

PackedMatrix::PackedMatrix(const float* data, int64_t rows, int64_t columns, int64_t row_stride,
                           int64_t column_stride)
    : rows_(rows), columns_(columns) {
  const Panels panels(columns);
  data_ = NewPackedFloats(rows * panels.packed_columns());
  for (int64_t i = 0; i < panels.size(); ++i) {
    const Panel panel = panels[i];
    PackPanel(data, row_stride, column_stride, rows, panel, data_.get() + panel.column * rows);
  }
}

void Gemm(int64_t m, const float* a, int64_t lda, const PackedMatrix& b, float* c, int64_t ldc,
          const Epilogue& epilogue) {
  MultiplyPanels({{a, lda, b.rows()}, c, ldc, epilogue}, b, 0, m);
}

void Gemm(CpuDevice& device, int64_t m, const float* a, int64_t lda, const PackedMatrix& b,
          float* c, int64_t ldc, const Epilogue& epilogue) {
  if (m == 0 || b.columns() == 0) return;
  ShareOut(device, m, b.columns(), b.rows(), [&](const Region& region) {
    PanelProduct product{{a, lda, b.rows()}, c, ldc, epilogue};
    if (region.end_panel - region.first_panel == Panels(b.columns()).size() &&
        IsStreamed(m * ldc, device.threads())) {
      product.streamed_end = c + (m - 1) * ldc;
    }
    MultiplyPanels(product, b, region.begin, region.end, region.first_panel, region.end_panel);
  });
}

void Sgemm(const Product& product) {
  SgemmRegion(product, {0, product.m, 0, Panels(product.n).size()});
}

void Sgemm(CpuDevice& device, const Product& product) {
  if (product.m == 0 || product.n == 0) return;
  ShareOut(device, product.m, product.n, product.k,
           [&](const Region& region) { SgemmRegion(product, region); });
}

}  // namespace oar::cpu
