// Makes memory run out on purpose.
#pragma once

#include <cstdint>

namespace oar::testing {

// The allocation that brings AllocationCount() to `count` fails, and no other. 0 is none.
void FailAllocation(int64_t count);

// The blocks from operator new that are not deleted yet.
int64_t LiveObjects();

}  // namespace oar::testing
