#include "oar/runtime.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace oar {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs.
std::string WarningsWithCap(const char* cap) {
  std::string warnings;
  setenv("OAR_MAX_ISA", cap, 1);
  SetLogSink([&](LogLevel /*level*/, std::string_view message) { warnings += message; });
  SetLogSink(nullptr);
  unsetenv("OAR_MAX_ISA");
  return warnings;
}
// NOLINTEND(concurrency-mt-unsafe)

TEST(Runtime, AMistypedInstructionSetIsReported) {
  EXPECT_EQ(
      WarningsWithCap("AVX"),
      "OAR_MAX_ISA is ignored: it is 'AVX', but must be baseline, avx2, avx512 or amx, or on Arm "
      "baseline, dotprod or bf16");
  for (const char* cap : {"", "baseline", "avx2", "avx512", "amx"})
    EXPECT_EQ(WarningsWithCap(cap), "");
}

TEST(Runtime, ArmsInstructionSetIsNeon) {
#ifdef __aarch64__
  EXPECT_EQ(InstructionSet(), "neon");
#else
  GTEST_SKIP() << "this is not Arm";
#endif
}

}  // namespace
}  // namespace oar
