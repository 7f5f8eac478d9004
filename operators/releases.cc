// Where Paddle's releases compute different things for the same op. Each difference is an attribute
// of the op, which a program gets from here unless it states it.
#include "operators/built_in.h"

namespace oar {
namespace {

struct Difference {
  int64_t since;
  std::string_view type;
  const char* attr;  // True from that release on.
};

constexpr Difference kDifferences[] = {{3'000'000, "round", "ties_to_even"}};

}  // namespace

void AdaptToRelease(int64_t release, std::string_view type, Attributes& attrs) {
  for (const Difference& difference : kDifferences) {
    if (release >= difference.since && type == difference.type)
      attrs.emplace(difference.attr, true);
  }
}

}  // namespace oar
