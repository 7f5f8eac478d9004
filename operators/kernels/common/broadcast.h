// Reading operands of different shapes as one. InferShape plans a Broadcast and kernels walk it;
// map.h applies a functor over one on either place.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "oar/device.h"
#include "oar/dims.h"

namespace oar {

// The shape that NumPy's rule gives to `x` and `y` together. Unknown dims are carried through.
Dims BroadcastDims(const Dims& x, const Dims& y);

// Paddle's older rule: the shape of lower rank, or else `y`, starts at `axis` of the other. Pads
// that shape so that NumPy's rule has the same effect. An axis of -1 is NumPy's rule already.
void AlignAtAxis(Dims& x, Dims& y, int axis);

// Where each element of an output finds its operands. Neighbouring axes are merged wherever every
// operand allows it, so operands of one shape make a single row.
class Broadcast {
 public:
  static constexpr int kMaxOperands = 3;
  using Offsets = std::array<int64_t, kMaxOperands>;

  // Operands that are all `count` long.
  explicit Broadcast(int64_t count = 0) : numel_(count), sizes_{count}, strides_{{{1, 1, 1}}} {}
  // Each operand must broadcast to `out`. While a dim is unknown, there are no elements.
  Broadcast(const Dims& out, std::initializer_list<Dims> operands);

  int64_t numel() const { return numel_; }
  int64_t row_length() const { return sizes_[0]; }
  bool is_one_row() const { return rank_ == 1; }
  // Whether any operand is smaller than the output.
  bool repeats() const { return partial_ != 0; }
  // Whether an operand has one element for a whole row, rather than a row of its own.
  bool repeats_in_row(int operand) const { return strides_[0][operand] == 0; }
  // Whether an operand is the same for every row.
  bool repeats_across_rows(int operand) const;
  // Whether an operand lies just as the output does.
  bool is_whole(int operand) const { return (partial_ >> operand & 1) == 0; }

  OAR_HOST_DEVICE Offsets Locate(int64_t index) const {
    Offsets offsets{};
    for (int axis = 0; axis + 1 < rank_; ++axis) {
      Move(offsets, axis, index % sizes_[axis]);
      index /= sizes_[axis];
    }
    Move(offsets, rank_ - 1, index);
    return offsets;
  }

  // Calls `body(start, offsets, count)` for each row, or part of one, from `begin` to `end`.
  template <class Body>
  void ForEachRow(int64_t begin, int64_t end, const Body& body) const {
    Offsets row{};
    if (is_one_row()) {
      Move(row, 0, begin);
      return body(begin, row, end - begin);
    }
    std::array<int64_t, Dims::kMaxRank> position{};
    for (int64_t axis = 0, rest = begin; rest > 0; rest /= sizes_[axis++]) {
      position[axis] = rest % sizes_[axis];
      Move(row, static_cast<int>(axis), position[axis]);
    }
    for (int64_t start = begin; start < end;) {
      const int64_t count = std::min(end - start, sizes_[0] - position[0]);
      body(start, row, count);
      start += count;
      Move(row, 0, -position[0]);
      position[0] = 0;
      for (int axis = 1; axis < rank_; ++axis) {
        Move(row, axis, 1);
        if (++position[axis] < sizes_[axis]) break;
        Move(row, axis, -sizes_[axis]);
        position[axis] = 0;
      }
    }
  }

 private:
  OAR_HOST_DEVICE void Move(Offsets& offsets, int axis, int64_t steps) const {
    offsets[0] += steps * strides_[axis][0];
    offsets[1] += steps * strides_[axis][1];
    offsets[2] += steps * strides_[axis][2];
  }

  int rank_ = 1;
  int partial_ = 0;  // A bit for each operand that is smaller than the output.
  int64_t numel_;
  std::array<int64_t, Dims::kMaxRank> sizes_;  // Innermost first.
  std::array<Offsets, Dims::kMaxRank> strides_;
};

struct BroadcastOperand {
  const void* elements;
  size_t element_size;  // 1, 2, 4, 8 or 16.
};
using OperandPointers = std::array<const void*, Broadcast::kMaxOperands>;

namespace internal {

using ChunkFunction = void (*)(const void* body, int64_t start, const OperandPointers& operands,
                               int64_t count);
void ForEachChunk(CpuDevice& device, const Broadcast& broadcast,
                  std::span<const BroadcastOperand> operands, const void* body,
                  ChunkFunction function);

}  // namespace internal

// Calls `body(start, operands, count)` on stretches that cover the output, on any of the device's
// threads. Each operand arrives as `count` adjacent elements: repeats are written out in a small
// buffer, so that one plain loop serves every kind of broadcast.
template <class Body>
void ForEachChunk(CpuDevice& device, const Broadcast& broadcast,
                  std::initializer_list<BroadcastOperand> operands, const Body& body) {
  internal::ForEachChunk(
      device, broadcast, operands, &body,
      [](const void* self, int64_t start, const OperandPointers& pointers, int64_t count) {
        (*static_cast<const Body*>(self))(start, pointers, count);
      });
}

}  // namespace oar
