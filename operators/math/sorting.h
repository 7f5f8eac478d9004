// What the ops that order elements share.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "oar/device.h"
#include "operators/kernels/common/workers.h"
#include "operators/math/reduction.h"

namespace oar::math {

template <class T>
using Key = std::conditional_t<sizeof(T) <= sizeof(int32_t), int32_t, int64_t>;

// An integer that is ordered as `x` is. The two zeros are equal, and every NaN is the largest.
template <class T>
Key<T> KeyOf(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    constexpr Key<T> kLargest = std::numeric_limits<Key<T>>::max();
    constexpr auto kInfinity = std::bit_cast<Key<T>>(std::numeric_limits<T>::infinity());
    const auto bits = std::bit_cast<Key<T>>(x);
    const Key<T> size = bits & kLargest;
    const Key<T> sign = bits >> (8 * sizeof(T) - 1);
    return size > kInfinity ? kLargest : (size ^ sign) - sign;
  }
}

// Every dtype is sorted as these.
struct Entry {
  int64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

// Calls `body(fiber, entries)` for each of at least one fiber, with `room` entries to work in.
template <class Body>
void ForEachFiber(CpuDevice& device, const AxisSplit& split, int64_t room, const Body& body) {
  constexpr int64_t kCost = 8;
  Scratch scratch(device);
  auto* entries = scratch.Take<Entry>(WorkersFor(device, split.fibers()) * room);
  ForEachOnWorkers(device, split.fibers(), split.length * kCost,
                   [&](int64_t fiber, int64_t worker) { body(fiber, entries + worker * room); });
}

}  // namespace oar::math
