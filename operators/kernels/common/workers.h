// A loop whose items each need working memory, without taking it for threads that get no item.
#pragma once

#include <algorithm>
#include <cstdint>

#include "oar/device.h"

namespace oar {

inline int64_t WorkersFor(const CpuDevice& device, int64_t count) {
  return std::min<int64_t>(device.threads(), count);
}

// Calls `body(i, worker)` for each i below `count`. `worker` is below WorkersFor(device, count),
// and no two running bodies have the same one. A run can stop between two items.
template <class Body>
void ForEachOnWorkers(CpuDevice& device, int64_t count, int64_t cost, const Body& body) {
  const bool has_one_each = count < device.threads();
  device.ParallelFor(count, cost, [&](int64_t begin, int64_t end, int thread) {
    for (int64_t i = begin; i < end; ++i) body(i, has_one_each ? i : thread);
  });
}

}  // namespace oar
