// What every test program sets up.
#pragma once

#include <cstdint>
#include <string>

namespace oar::testing {

// The CUDA place is a real GPU where there is one, unless OAR_TEST_DEVICE is set; otherwise it is
// the test device.
bool UsesRealGpu();

// The checkout, or the folder that OAR_SOURCE_DIR names when the tests run on another machine.
std::string SourceFolder();
// The cases that tools/oracle has recorded for a family.
inline std::string FixturesPath(const std::string& family) {
  return SourceFolder() + "/tests/operators/fixtures/" + family + ".jsonl";
}

// Heap allocations and memory mappings so far, on all threads.
int64_t AllocationCount();

}  // namespace oar::testing
