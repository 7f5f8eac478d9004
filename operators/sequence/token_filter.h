// What the ops that drop tokens from sequences share.
#pragma once

#include <algorithm>
#include <vector>

#include "operators/sequence/family.h"

namespace oar::sequence {

// The data decides the LoD of these ops' results, so InferShape does the work.
struct TokenFilter {
  In x;
  Out out;
  std::vector<int64_t> kept;

  void StartKeeping() {
    kept.clear();
    if (x.has_data()) kept.reserve(x.numel());
  }
};

template <class T>
struct TokenFilterKernel {
  void Compute(const TokenFilter& op, CpuDevice& /*device*/) const {
    std::copy(op.kept.begin(), op.kept.end(), op.out.data<T>());
  }
};

}  // namespace oar::sequence
