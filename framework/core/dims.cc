#include "oar/dims.h"

namespace oar {

Dims Dims::Filled(int64_t rank, int64_t dim) {
  if (rank < 0 || rank > kMaxRank) ThrowBadRank(rank);
  Dims dims;
  while (dims.rank() < rank) dims.push_back(dim);
  return dims;
}

void Dims::Insert(int position, int64_t dim) {
  if (position < 0 || position > rank_) ThrowBadAxis(position);
  push_back(dim);
  std::rotate(dims_.data() + position, dims_.data() + rank_ - 1, dims_.data() + rank_);
}

void Dims::Erase(int64_t axis) {
  for (int i = Axis(axis) + 1; i < rank_; ++i) dims_[i - 1] = dims_[i];
  --rank_;
}

Dims Dims::Slice(int first, int last) const {
  if (first < 0 || first > last) ThrowBadAxis(first);
  if (last > rank_) ThrowBadAxis(last);
  return Dims(std::span(begin() + first, begin() + last));
}

int64_t Dims::numel() const {
  constexpr int64_t kLimit = INT64_MAX / 16;
  // A 0 does not excuse the other dims: kernels multiply any few of them.
  int64_t product = 1;
  int64_t smallest = 1;
  for (const int64_t dim : *this) {
    smallest = std::min(smallest, dim);
    if (dim > 0 && (__builtin_mul_overflow(product, dim, &product) || product > kLimit)) {
      Fail(ErrorCode::kInvalidArgument, "the shape ", *this, " is too large: its size overflows");
    }
  }
  return smallest > 0 ? product : std::max(smallest, kUnknown);
}

bool Dims::Matches(const Dims& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), DimsMatch);
}

void Dims::ThrowBadAxis(int64_t axis) const {
  Fail(ErrorCode::kInvalidArgument, "axis ", axis, " is outside the shape ", *this, " of rank ",
       rank_);
}

void Dims::ThrowBadRank(int64_t rank) {
  Fail(ErrorCode::kInvalidArgument, "a rank of ", rank, " is past the limit of ", kMaxRank);
}

std::string ToString(const Dims& dims) { return ToString(std::span(dims.begin(), dims.end())); }

std::string ToString(std::span<const int64_t> numbers) {
  constexpr size_t kShownAtEachEnd = 12;
  std::string text = "[";
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i == kShownAtEachEnd && numbers.size() > 2 * kShownAtEachEnd) {
      text += ", ...";
      i = numbers.size() - kShownAtEachEnd;
    }
    text += StrCat(i > 0 ? ", " : "", numbers[i]);
  }
  return text + "]";
}

int64_t AddDims(int64_t a, int64_t b) {
  if (a < 0 || b < 0) return kUnknown;
  OAR_ENFORCE(a <= INT64_MAX - b, "a dim of ", a, " + ", b, " is too large: it overflows");
  return a + b;
}

int64_t MultiplyDims(int64_t a, int64_t b) { return Dims{a, b}.numel(); }

}  // namespace oar
