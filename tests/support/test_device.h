// A stand-in for a GPU, so that the CUDA place can be tested on any machine.
//
// It runs the CUDA kernels' own functors, thread by thread, with the real launch shapes. Its memory
// starts poisoned and is protected between calls, so host code that touches it dies of SIGSEGV.
#pragma once

#include <cstdint>

namespace oar::testing {

// Makes it cuda:0. Call this before Registry::BuiltIn().
void InstallTestDevice();

// Totals since the process began.
struct TestDeviceCounts {
  int64_t allocations = 0;
  int64_t uploads = 0;
  int64_t downloads = 0;
  int64_t synchronizations = 0;
  int64_t launches = 0;  // Kernels and library calls, those in a replay aside.
  int64_t replays = 0;
};
TestDeviceCounts TestDeviceCountsNow();

// Things that a real GPU does now and then. The test device does them while they are set here.
struct TestDeviceTroubles {
  bool spoils_recordings = false;
  bool has_no_convolution_algorithm = false;
};
inline TestDeviceTroubles test_device_troubles;

}  // namespace oar::testing
