// A tensor's shape.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "oar/error.h"

namespace oar {

// A dim that only a run will tell.
inline constexpr int64_t kUnknown = -1;

// Up to kMaxRank dims, held inline. Going outside them, or past that rank, throws.
class OAR_API Dims {
 public:
  static constexpr int kMaxRank = 9;

  Dims() = default;
  Dims(std::initializer_list<int64_t> dims) : Dims(std::span(dims.begin(), dims.size())) {}
  explicit Dims(std::span<const int64_t> dims) {
    for (const int64_t dim : dims) push_back(dim);
  }
  static Dims Filled(int64_t rank, int64_t dim);

  int rank() const { return rank_; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  // A negative axis counts from the end.
  int64_t operator[](int64_t axis) const { return dims_[Axis(axis)]; }
  int64_t& operator[](int64_t axis) { return dims_[Axis(axis)]; }
  // `axis` counted from the front.
  int Axis(int64_t axis) const {
    if (axis < -rank_ || axis >= rank_) ThrowBadAxis(axis);
    return static_cast<int>(axis < 0 ? axis + rank_ : axis);
  }

  void push_back(int64_t dim) {
    if (rank_ == kMaxRank) ThrowBadRank(kMaxRank + 1);
    dims_[rank_++] = dim;
  }
  void Insert(int position, int64_t dim);
  void Erase(int64_t axis);
  Dims Slice(int first, int last) const;  // Without `last`.

  bool known() const {
    return std::none_of(begin(), end(), [](int64_t dim) { return dim < 0; });
  }
  // The product of the dims, or kUnknown. Throws if their bytes could overflow 64 bits.
  int64_t numel() const;
  // Whether these could be the same shape, once unknown dims are known.
  bool Matches(const Dims& other) const;
  bool operator==(const Dims& other) const {
    if (rank_ != other.rank_) return false;
    for (int i = 0; i < rank_; ++i) {
      if (dims_[i] != other.dims_[i]) return false;
    }
    return true;
  }

 private:
  [[noreturn]] void ThrowBadAxis(int64_t axis) const;
  [[noreturn]] static void ThrowBadRank(int64_t rank);

  int rank_ = 0;
  std::array<int64_t, kMaxRank> dims_{};
};

// As in "[2, -1]".
OAR_API std::string ToString(const Dims& dims);
OAR_API std::string ToString(std::span<const int64_t> numbers);

// Arithmetic for InferShape: unknown if either side is, and an error on overflow.
OAR_API int64_t AddDims(int64_t a, int64_t b);
OAR_API int64_t MultiplyDims(int64_t a, int64_t b);
inline bool DimsMatch(int64_t a, int64_t b) { return a == b || a < 0 || b < 0; }

}  // namespace oar
