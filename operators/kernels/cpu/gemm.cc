#include "operators/kernels/cpu/gemm.h"

#include <algorithm>

#include "operators/kernels/cpu/paired.h"
#include "operators/kernels/cpu/panels.h"
#include "operators/kernels/cpu/vector_math.h"
#include "platform/allocator.h"

namespace oar::cpu {
namespace {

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
    if (p.scales != nullptr) ScalePanel(p.scales, panel, packed, a.depth);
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

// A few rows at a time pass through the first-level cache.
void Pack(const StoredMatrix& stored, float* packed) {
  constexpr int64_t kTogether = 96;
  alignas(64) float few[kTogether * kMaxPanelWidth];
  const Panels panels(stored.columns);
  const int64_t inputs = stored.rows / stored.taps;
  for (int64_t i = 0; i < panels.size(); ++i) {
    const Panel panel = panels[i];
    const int64_t width = panel.packed_width;
    float* const to = packed + panel.column * stored.rows;
    for (int64_t k = 0, input = 0, tap = 0; k < stored.rows; k += kTogether) {
      const int64_t count = std::min(kTogether, stored.rows - k);
      float* const rows = stored.taps == 1 ? to + k * width : few;
      PackPanel(stored.data + k * stored.row_stride, stored.row_stride, stored.column_stride, count,
                panel, rows);
      ScalePanel(stored.scales, panel, rows, count);
      for (int64_t j = 0; j < count && stored.taps > 1; ++j) {
        std::copy_n(few + j * width, width, to + (tap * inputs + input) * width);
        if (++tap < stored.taps) continue;
        tap = 0;
        ++input;
      }
    }
  }
}

}  // namespace

PackedFloats NewPackedFloats(int64_t count) {
  const auto buffer = std::make_shared<Buffer>();
  return {buffer, reinterpret_cast<float*>(buffer->Reserve(count * sizeof(float)))};
}

PackedMatrix::PackedMatrix(const StoredMatrix& stored)
    : data_(NewPackedFloats(Size(stored.rows, stored.columns))),
      rows_(stored.rows),
      columns_(stored.columns) {
  Pack(stored, data_.get());
}

PackedMatrix::PackedMatrix(const StoredMatrix& stored, float* room)
    : data_(PackedFloats(), room), rows_(stored.rows), columns_(stored.columns) {
  Pack(stored, room);
}

PackedMatrix::PackedMatrix(int64_t rows, int64_t columns,
                           const std::function<void(int64_t, float*)>& read_row)
    : rows_(rows), columns_(columns) {
  const Panels panels(columns);
  data_ = NewPackedFloats(Size(rows, columns));
  const PackedFloats row = NewPackedFloats(columns);
  for (int64_t k = 0; k < rows; ++k) {
    read_row(k, row.get());
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      float* const to = data_.get() + panel.column * rows + k * panel.packed_width;
      PackPanel(row.get(), 0, 1, 1, panel, to);
      ScalePanel(nullptr, panel, to, 1);
    }
  }
}

PackedMatrix PackedMatrix::Paired(const StoredMatrix& stored) {
  PackedMatrix matrix(stored);
  matrix.balance_ = Balance(matrix.data_.get(), stored.rows, stored.columns);
  return matrix;
}

PackedMatrix PackedMatrix::Fastest(const StoredMatrix& stored) {
  return PairingPays(stored.rows, stored.columns) ? Paired(stored) : PackedMatrix(stored);
}

int64_t PackedMatrix::Size(int64_t rows, int64_t columns) {
  return rows * Panels(columns).packed_columns();
}

bool PackedMatrix::Fits(int64_t rows, int64_t columns) {
  // With a margin for the balance. The stored weights may have to stay, so a quarter of what is
  // spare is left for the runs.
  const int64_t floats = Size(rows + rows / 64 + 4, columns) + 2 * rows;
  return floats * sizeof(float) <= DefaultAllocator::Get()->spare() / 4 * 3;
}

int64_t PackedMatrix::Room(int64_t m) const { return balance_ ? PairedRoom(m) : 0; }

void Gemm(int64_t m, const float* a, int64_t lda, const PackedMatrix& b, float* c, int64_t ldc,
          const Epilogue& epilogue) {
  MultiplyPanels({{a, lda, b.rows()}, c, ldc, epilogue}, b, 0, m);
}

void Gemm(CpuDevice& device, int64_t m, const float* a, int64_t lda, const PackedMatrix& b,
          float* c, int64_t ldc, const Epilogue& epilogue) {
  if (m == 0 || b.columns() == 0) return;
  Scratch scratch(device);
  const int64_t room = b.Room(m);
  float* const rooms = room > 0 ? scratch.Take<float>(room * device.threads()) : nullptr;
  ShareOut(device, m, b.columns(), b.rows(), [&](const Region& region, int thread) {
    PanelProduct product{{a, lda, b.rows()}, c, ldc, epilogue, nullptr, rooms + thread * room};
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
           [&](const Region& region, int /*thread*/) { SgemmRegion(product, region); });
}

}  // namespace oar::cpu
