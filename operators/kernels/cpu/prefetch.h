// Fetching memory ahead of its use. nvcc rejects the pragma here, so no DEVICE file may include it.
#pragma once

#include <cstdint>

namespace oar::cpu {

// The size, in floats, from which an array is worth fetching ahead of its use.
inline constexpr int64_t kStreamedFrom = 512 << 10;

// Threads gain from it sooner, as memory that a kernel reuses is often in another core's cache.
constexpr bool IsStreamed(int64_t floats, int threads) {
  return floats >= (threads > 1 ? kStreamedFrom / 32 : kStreamedFrom);
}

// Whether a product's inputs are worth fetching, if each row moves on by `stride` of their
// `floats`. A tile of longer rows would stall until most of its share had come.
constexpr bool FetchesInputs(int64_t floats, int64_t stride) {
  return floats >= kStreamedFrom && stride <= 128;
}

// Into the first-level cache, or with a kLocality of 2 into the second.
template <int kLocality = 3>
inline void Prefetch(const float* floats, int64_t count) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(floats + i, 0, kLocality);
  asm volatile("");  // Or else GCC drops a call to a function that only prefetches.
}

}  // namespace oar::cpu
