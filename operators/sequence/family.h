// What the sequence ops share: reading a LoD, checking shapes, and looping over rows.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "oar/registry.h"

namespace oar::sequence {

// One level of a LoD. Before a run it is empty, and its count is then kUnknown.
using Offsets = std::span<const int64_t>;

inline int64_t Count(Offsets offsets) { return std::ssize(offsets) - 1; }
inline int64_t Length(Offsets offsets, int64_t i) { return offsets[i + 1] - offsets[i]; }

struct Rows {
  int64_t first;
  int64_t count;
};

// The rows that sequence `i` of a level covers.
Rows CoveredRows(const LoD& lod, int level, int64_t i);
inline Rows OutermostRows(const LoD& lod, int64_t i) { return CoveredRows(lod, 0, i); }

// Gives `out` the levels of `like` but the last, and then a level with no sequences yet, which is
// an unknown one unless `known`.
LoD& StartLastLevel(const Out& out, const LoD& like, bool known);
// The rows that the last level covers, or kUnknown.
int64_t TotalRows(const LoD& lod);

// The dims of one row, and of `rows` such rows. `x` must have a rank of 1 or more.
Dims RowDims(const In& x);
Dims WithRows(const In& x, int64_t rows);
inline int64_t RowBytes(const In& x) {
  return RowDims(x).numel() * static_cast<int64_t>(SizeOf(x.dtype()));
}

// These name the slot in their errors, and accept one that has no variable.
void EnforceRank(const In& x, std::string_view slot, int lowest, int highest = Dims::kMaxRank);
void EnforceShape(const In& x, std::string_view slot, DataType dtype, const Dims& dims);
// `count` int32 or int64 elements, in any shape. The count may be kUnknown.
void EnforceIntegers(const In& x, std::string_view slot, int64_t count);
// Returns the LoD of an input that must have one integer in each row.
const LoD& TokenSequences(const In& x, std::string_view slot);

// Element `i` of an int32 or int64 input that is on the host.
inline int64_t IntegerAt(const In& x, int64_t i) {
  return x.dtype() == DataType::kInt32 ? x.data<int32_t>()[i] : x.data<int64_t>()[i];
}
// The same for the length of a sequence that is padded to `steps`.
int64_t LengthAt(const In& lengths, int64_t i, int64_t steps);

// The sequence that holds `row`.
OAR_HOST_DEVICE inline int64_t SequenceOf(const int64_t* offsets, int64_t count, int64_t row) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    const int64_t middle = low + (high - low) / 2;
    (offsets[middle] <= row ? low : high) = middle;
  }
  return low;
}

template <class Functor>
struct OneElement {
  Functor functor;
  int64_t columns;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    functor(i / columns, i % columns, i % columns + 1);
  }
};

// Covers a matrix with calls of `functor(row, begin, end)`, for a range of columns: a whole row on
// the CPU, and one element on a GPU. `cost` is that of an element.
template <class Functor>
void ForEachRowPart(CpuDevice& device, int64_t rows, int64_t columns, const Functor& functor,
                    int64_t cost = 1) {
  device.ForEach(
      rows, [functor, columns](int64_t row) { functor(row, 0, columns); }, columns * cost);
}
template <class Functor>
void ForEachRowPart(CudaDevice& device, int64_t rows, int64_t columns, const Functor& functor,
                    int64_t /*cost*/ = 1) {
  device.ForEach(rows * columns, OneElement<Functor>{functor, columns});
}

}  // namespace oar::sequence
