// Moves memory in the widest pieces that its alignment allows, whatever its dtype.
#pragma once

#include <cstddef>
#include <cstdint>

namespace oar {

template <size_t kSize>
struct alignas(kSize) Word {
  std::byte bytes[kSize];
};

// Calls `visitor(Word<N>{})` for the largest N, up to 16, that divides `bits`: the bitwise or of
// every address, stride and length involved.
template <class Visitor>
void VisitWidestWord(uintptr_t bits, const Visitor& visitor) {
  if (bits % 16 == 0) return visitor(Word<16>{});
  if (bits % 8 == 0) return visitor(Word<8>{});
  if (bits % 4 == 0) return visitor(Word<4>{});
  if (bits % 2 == 0) return visitor(Word<2>{});
  visitor(Word<1>{});
}

}  // namespace oar
