// What the files of this family share.
#pragma once

#include "oar/registry.h"
#include "operators/kernels/common/share_lod.h"
#include "operators/math/numbers.h"

// For a Compute that serves several ops or places: they all call one copy of it.
#define OAR_SHARED_KERNEL [[gnu::noinline]] static

namespace oar::math {

// Text as a template argument, so that an op with nothing else to declare is one line.
template <size_t kSize>
struct Comment {
  constexpr Comment(const char (&literal)[kSize]) {  // NOLINT: implicit, from a string literal
    for (size_t i = 0; i < kSize; ++i) text[i] = literal[i];
  }
  char text[kSize]{};
};

inline void CheckSameType(const In& x, const In& y) {
  OAR_ENFORCE(x.dtype() == y.dtype(), "the operands must have one dtype, but '", x.name(), "' is ",
              x.dtype(), " and '", y.name(), "' is ", y.dtype());
}

}  // namespace oar::math
