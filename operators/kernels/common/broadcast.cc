#include "operators/kernels/common/broadcast.h"

#include <cstring>

namespace oar {
namespace {

constexpr int64_t kChunk = 1024;

// The dim that is `back` places before the last, or 1 where the shape has run out.
int64_t FromEnd(const Dims& dims, int back) { return back < dims.rank() ? dims[-1 - back] : 1; }

// Presents any stretch of one operand as adjacent elements.
class Expander {
 public:
  const void* Read(const Broadcast& broadcast, int index, const BroadcastOperand& operand,
                   int64_t start, int64_t count) {
    const auto* elements = static_cast<const std::byte*>(operand.elements);
    const size_t size = operand.element_size;
    if (broadcast.is_whole(index)) return elements + start * size;
    const int64_t column = start % broadcast.row_length();
    if (!broadcast.repeats_in_row(index) && column + count <= broadcast.row_length()) {
      return elements + broadcast.Locate(start)[index] * size;
    }
    if (broadcast.repeats_across_rows(index)) {
      const int64_t phase = broadcast.repeats_in_row(index) ? 0 : column;
      if (phase == held_phase_ && count <= held_count_) return buffer_.data();
      held_phase_ = phase;
      held_count_ = count;
    }
    const auto gather = size == 1   ? &Expander::Gather<1>
                        : size == 2 ? &Expander::Gather<2>
                        : size == 4 ? &Expander::Gather<4>
                        : size == 8 ? &Expander::Gather<8>
                                    : &Expander::Gather<16>;
    (this->*gather)(broadcast, index, elements, start, count);
    return buffer_.data();
  }

 private:
  // A repeat is written in pieces of this many bytes, and so may run over its end.
  static constexpr int64_t kPiece = 32;

  template <int64_t kSize>
  void Gather(const Broadcast& broadcast, int index, const std::byte* elements, int64_t start,
              int64_t count) {
    const bool repeats = broadcast.repeats_in_row(index);
    const auto copy_row = [&](int64_t first, const Broadcast::Offsets& offsets, int64_t length) {
      std::byte* to = buffer_.data() + (first - start) * kSize;
      const std::byte* from = elements + offsets[index] * kSize;
      if (!repeats) return void(std::memcpy(to, from, length * kSize));
      std::array<std::byte, kSize> element;
      std::memcpy(element.data(), from, kSize);
      for (const std::byte* end = to + length * kSize; to < end; to += kPiece) {
        for (int64_t at = 0; at < kPiece; at += kSize) std::memcpy(to + at, element.data(), kSize);
      }
    };
    broadcast.ForEachRow(start, start + count, copy_row);
  }

  int64_t held_phase_ = 0;
  int64_t held_count_ = 0;
  alignas(64) std::array<std::byte, kChunk * 16 + kPiece> buffer_;
};

}  // namespace

Dims BroadcastDims(const Dims& x, const Dims& y) {
  Dims out = x.rank() >= y.rank() ? x : y;
  for (int back = 0; back < out.rank(); ++back) {
    const int64_t a = FromEnd(x, back);
    const int64_t b = FromEnd(y, back);
    OAR_ENFORCE(a == 1 || b == 1 || DimsMatch(a, b), "the shapes ", x, " and ", y,
                " cannot be broadcast together: ", a, " and ", b, " differ, and neither is 1");
    out[-1 - back] = a == 1 ? b : b == 1 ? a : std::max(a, b);
  }
  return out;
}

void AlignAtAxis(Dims& x, Dims& y, int axis) {
  if (axis == -1 || x == y) return;
  const int rank = std::max(x.rank(), y.rank());
  Dims& smaller = x.rank() < y.rank() ? x : y;
  Dims aligned = smaller;
  // Fluid drops trailing 1s, so [3, 1] may start at the last axis of [2, 3].
  while (aligned.rank() > 0 && aligned[-1] == 1) aligned.Erase(-1);
  const bool fits = axis >= 0 && axis <= rank - aligned.rank();
  if (!fits && x.Matches(y)) return;
  OAR_ENFORCE(fits, "the shapes ", x, " and ", y, " cannot be lined up at axis ", axis);
  while (aligned.rank() < rank - axis) aligned.push_back(1);
  smaller = aligned;
}

Broadcast::Broadcast(const Dims& out, std::initializer_list<Dims> operands)
    : Broadcast(std::max<int64_t>(out.numel(), 0)) {
  if (numel_ <= 1) return;
  rank_ = 0;
  Offsets extents{1, 1, 1};
  for (int back = 0, previous = -1; back < out.rank(); ++back) {
    const int64_t size = FromEnd(out, back);
    if (size == 1) continue;
    Offsets strides{};
    int repeating = 0;
    for (size_t k = 0; k < operands.size(); ++k) {
      if (FromEnd(operands.begin()[k], back) == 1) {
        repeating |= 1 << k;
      } else {
        strides[k] = extents[k];
        extents[k] *= size;
      }
    }
    if (repeating == previous) {
      sizes_[rank_ - 1] *= size;
    } else {
      sizes_[rank_] = size;
      strides_[rank_++] = strides;
    }
    previous = repeating;
    partial_ |= repeating;
  }
}

bool Broadcast::repeats_across_rows(int operand) const {
  return std::all_of(strides_.begin() + 1, strides_.begin() + rank_,
                     [operand](const Offsets& strides) { return strides[operand] == 0; });
}

void internal::ForEachChunk(CpuDevice& device, const Broadcast& broadcast,
                            std::span<const BroadcastOperand> operands, const void* body,
                            ChunkFunction function) {
  device.ParallelFor(broadcast.numel(), 1, [&](int64_t begin, int64_t end, int /*thread*/) {
    // With whole rows in each chunk, an operand that they share is written out only once.
    const int64_t row = broadcast.row_length();
    const int64_t chunk = row < kChunk && !broadcast.is_one_row() ? kChunk / row * row : kChunk;
    std::array<Expander, Broadcast::kMaxOperands> expanders;
    for (int64_t start = begin; start < end; start += chunk) {
      const int64_t count = std::min(chunk, end - start);
      OperandPointers pointers{};
      for (int k = 0; k < std::ssize(operands); ++k) {
        pointers[k] = expanders[k].Read(broadcast, k, operands[k], start, count);
      }
      function(body, start, pointers, count);
    }
  });
}

}  // namespace oar
