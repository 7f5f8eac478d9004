#include "operators/tensor/indexing.h"

#include <algorithm>
#include <cstring>

#include "operators/kernels/common/word.h"
#include "operators/tensor/for_each.h"

namespace oar {
namespace {

struct Locator {
  IndexReader index;
  IndexCheck check;
  int64_t* positions;
  int rank;
  int64_t limits[Dims::kMaxRank];

  Locator(Device& device, Scratch& scratch, const In& indices, int64_t count, const Dims& dims)
      : index{indices.raw(), indices.dtype() == DataType::kInt64},
        check(device.CheckIndex("the index")),
        positions(scratch.Take<int64_t>(count)),
        rank(dims.rank()),
        limits{} {
    std::copy(dims.begin(), dims.end(), limits);
  }

  OAR_HOST_DEVICE int64_t Coordinate(int64_t i, int axis) const {
    const int64_t value = index[i];
    if (value < 0 && value >= -limits[axis]) return value + limits[axis];
    return check(value, limits[axis]) ? value : -1;
  }
};

struct LocateTuple {
  Locator at;

  OAR_HOST_DEVICE void operator()(int64_t tuple) const {
    int64_t position = 0;
    for (int axis = 0; axis < at.rank && position >= 0; ++axis) {
      const int64_t coordinate = at.Coordinate(tuple * at.rank + axis, axis);
      position = coordinate < 0 ? -1 : position * at.limits[axis] + coordinate;
    }
    at.positions[tuple] = position;
  }
};

struct LocateElement {
  Locator at;
  int along;
  int64_t index_dims[Dims::kMaxRank];

  OAR_HOST_DEVICE void operator()(int64_t element) const {
    const int64_t chosen = at.Coordinate(element, along);
    int64_t position = 0;
    int64_t stride = 1;
    int64_t rest = element;
    for (int axis = at.rank - 1; axis > 0; --axis) {
      position += (axis == along ? chosen : rest % index_dims[axis]) * stride;
      rest /= index_dims[axis];
      stride *= at.limits[axis];
    }
    at.positions[element] = chosen < 0 ? -1 : position + (along == 0 ? chosen : rest) * stride;
  }
};

template <class W>
struct GatherWord {
  W* out;
  const W* x;
  const int64_t* rows;
  int64_t count;
  int64_t row_words;
  int64_t block_words;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t taken = i / row_words;
    const int64_t row = rows[taken % count];
    if (row >= 0) out[i] = x[taken / count * block_words + row * row_words + i % row_words];
  }

  // The same for a range of whole rows, on the CPU, where every index is known to be good.
  void CopyWholeRows(int64_t begin, int64_t end) const {
    const W* block = x + begin / count * block_words;
    for (int64_t i = begin, next = begin % count; i < end; ++i) {
      if (row_words == 1) {
        std::memcpy(out + i, block + rows[next], sizeof(W));
      } else {
        std::memcpy(out + i * row_words, block + rows[next] * row_words, row_words * sizeof(W));
      }
      if (++next == count) {
        next = 0;
        block += block_words;
      }
    }
  }
};

}  // namespace

Dims DimsSelectedByTuples(const In& x, const In& index) {
  CheckIsIndex(index);
  OAR_ENFORCE(index.rank() > 0 && index.dim(-1) <= x.rank(), "the last axis of '", index.name(),
              "', which is ", index.dims(), ", must hold coordinates within ", x.dims());
  Dims dims = index.dims().Slice(0, index.rank() - 1);
  for (int64_t axis = index.dim(-1); axis < x.rank(); ++axis) {
    dims.push_back(x.dim(axis));
  }
  return dims;
}

void CheckIndexAlongAxis(const In& x, const In& index, int64_t axis) {
  CheckIsIndex(index);
  const int along = x.dims().Axis(axis);
  bool fits = index.rank() == x.rank();
  for (int i = 0; fits && i < x.rank(); ++i) {
    fits = i == along || x.dim(i) == kUnknown || index.dim(i) <= x.dim(i);
  }
  OAR_ENFORCE(fits, "indices of the shape ", index.dims(), " do not fit ", x.dims(), " along axis ",
              axis);
}

const int64_t* LocateTuples(Device& device, Scratch& scratch, const In& index, int64_t count,
                            const Dims& limits) {
  const LocateTuple locate{{device, scratch, index, count, limits}};
  ForEachOn(device, count, locate, 4);
  return locate.at.positions;
}

const int64_t* LocateAlongAxis(Device& device, Scratch& scratch, const In& index, const Dims& dims,
                               int axis) {
  LocateElement locate{{device, scratch, index, index.numel(), dims}, axis, {}};
  std::copy(index.dims().begin(), index.dims().end(), locate.index_dims);
  ForEachOn(device, index.numel(), locate, 16);
  return locate.at.positions;
}

void GatherRows(Device& device, const Out& out, const In& x, const RowSelection& selection) {
  const int64_t taken = selection.blocks * selection.count;
  const int64_t row_bytes = static_cast<int64_t>(out.bytes()) / taken;
  const int64_t block_bytes = static_cast<int64_t>(x.bytes()) / selection.blocks;
  const auto addresses =
      reinterpret_cast<uintptr_t>(out.raw()) | reinterpret_cast<uintptr_t>(x.raw());
  VisitWidestWord(addresses | row_bytes, [&](auto word) {
    using W = decltype(word);
    constexpr int64_t kSize = sizeof(W);
    const GatherWord<W> gather{static_cast<W*>(out.raw()),
                               static_cast<const W*>(x.raw()),
                               selection.rows,
                               selection.count,
                               row_bytes / kSize,
                               block_bytes / kSize};
    if (device.place().kind != PlaceKind::kCpu) {
      return ForEachOn(device, taken * gather.row_words, gather);
    }
    static_cast<CpuDevice&>(device).ParallelFor(
        taken, 2 + row_bytes / 16, [&gather](int64_t begin, int64_t end, int /*thread*/) {
          gather.CopyWholeRows(begin, end);
        });
  });
}

}  // namespace oar
