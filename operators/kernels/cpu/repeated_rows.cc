#include "operators/kernels/cpu/repeated_rows.h"

#include <algorithm>
#include <cstring>

namespace oar::cpu {
namespace {

// A smaller layer takes hardly longer than comparing and copying a row.
constexpr int64_t kLeastDepth = 48;
constexpr int64_t kLeastWidth = 32;
// One row in this many is compared with the next. It is also the height of the highest tile, so
// that a piece which ends at such a row wastes none.
constexpr int64_t kSearchStep = 8;
// Each piece reads all the weights again, which a shorter run would not pay for.
constexpr int64_t kLeastRepeats = 8;

bool HaveSameBits(const float* first, const float* second, int64_t count) {
  return std::memcmp(first, second, count * sizeof(float)) == 0;
}

// The same product, with its rows counted from `row`.
PanelProduct FromRow(PanelProduct product, int64_t row) {
  product.a.data = product.a.floats() + row * product.a.stride;
  product.c += row * product.ldc;
  product.epilogue.residual = Advance(product.epilogue.residual, row * product.ldc);
  return product;
}

}  // namespace

void MultiplyDistinctRows(const PanelProduct& product, const PackedMatrix& b,
                          const Region& region) {
  if (b.rows() < kLeastDepth || b.columns() < kLeastWidth) return b.Multiply(product, region);
  // Other threads may be writing the other columns, which can be the residual's too.
  const Panel last_panel = b.panels()[region.end_panel - 1];
  const int64_t column = b.panels()[region.first_panel].column;
  const int64_t width = last_panel.column + last_panel.width - column;
  const auto repeats_the_one_before = [&](int64_t row) {
    const float* const a = product.a.floats() + row * product.a.stride;
    const float* const residual = Advance(product.epilogue.residual, row * product.ldc + column);
    return HaveSameBits(a - product.a.stride, a, b.rows()) &&
           (residual == nullptr || HaveSameBits(residual - product.ldc, residual, width));
  };
  const auto multiply = [&](int64_t begin, int64_t end) {
    b.Multiply(FromRow(product, begin), {0, end - begin, region.first_panel, region.end_panel});
  };
  int64_t done = region.begin;
  for (int64_t row = done + kSearchStep; row + kLeastRepeats <= region.end; row += kSearchStep) {
    int64_t end = row;
    while (end < region.end && repeats_the_one_before(end)) ++end;
    if (end - row < kLeastRepeats) continue;
    multiply(done, row);
    const float* const result = product.c + (row - 1) * product.ldc + column;
    for (; row < end; ++row) std::copy_n(result, width, product.c + row * product.ldc + column);
    done = end;
  }
  if (done < region.end) multiply(done, region.end);
}

}  // namespace oar::cpu
