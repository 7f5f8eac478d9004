#include "operators/sequence/family.h"

namespace oar::sequence {

Rows CoveredRows(const LoD& lod, int level, int64_t i) {
  int64_t first = i;
  int64_t end = i + 1;
  for (; level < lod.levels(); ++level) {
    first = lod[level][first];
    end = lod[level][end];
  }
  return {first, end - first};
}

LoD& StartLastLevel(const Out& out, const LoD& like, bool known) {
  LoD& lod = out.NewLoD();
  for (int level = 0; level + 1 < like.levels(); ++level) lod.AddLevel(like[level]);
  if (known) {
    lod.AddLevel();
  } else {
    lod.AddLevel({});
  }
  return lod;
}

int64_t TotalRows(const LoD& lod) { return lod.known() ? lod[-1].back() : kUnknown; }

Dims RowDims(const In& x) { return x.dims().Slice(1, x.rank()); }

Dims WithRows(const In& x, int64_t rows) {
  Dims dims = x.dims();
  dims[0] = rows;
  return dims;
}

void EnforceRank(const In& x, std::string_view slot, int lowest, int highest) {
  if (!x || (x.rank() >= lowest && x.rank() <= highest)) return;
  std::string ranks = StrCat(lowest);
  if (highest > lowest) ranks += highest == Dims::kMaxRank ? " or more" : StrCat(" to ", highest);
  Fail(ErrorCode::kInvalidArgument, slot, " must have rank ", ranks, ", but its shape is ",
       x.dims());
}

void EnforceShape(const In& x, std::string_view slot, DataType dtype, const Dims& dims) {
  OAR_ENFORCE(!x || (x.dtype() == dtype && x.dims().Matches(dims)), slot, " must be ", dtype, " ",
              dims, ", but is ", x.dtype(), " ", x.dims());
}

void EnforceIntegers(const In& x, std::string_view slot, int64_t count) {
  if (!x) return;
  OAR_ENFORCE(x.dtype() == DataType::kInt32 || x.dtype() == DataType::kInt64, slot,
              " must be int32 or int64, but is ", x.dtype());
  OAR_ENFORCE(DimsMatch(x.numel(), count), slot, " must have ", count,
              " element(s), but its shape is ", x.dims());
}

const LoD& TokenSequences(const In& x, std::string_view slot) {
  EnforceRank(x, slot, 1, 2);
  EnforceIntegers(x, slot, x.dim(0));
  return x.sequences();
}

int64_t LengthAt(const In& lengths, int64_t i, int64_t steps) {
  const int64_t length = IntegerAt(lengths, i);
  OAR_ENFORCE(length >= 0 && (length <= steps || steps == kUnknown), "the length of sequence ", i,
              " is ", length, ", but must be from 0 to ", steps, ", the padded length");
  return length;
}

}  // namespace oar::sequence
