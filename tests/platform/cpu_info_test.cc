#include "platform/cpu_info.h"

#include <gtest/gtest.h>

#include "platform/os.h"

namespace oar {
namespace {

constexpr CpuFeatures kNewestCpu{.avx2 = true, .avx512 = true, .avx512_vnni = true, .amx = true};

TEST(CpuFeatures, ALimitRemovesTheNewerSets) {
  EXPECT_TRUE(kNewestCpu.LimitedTo("amx").Has("amx"));
  EXPECT_FALSE(kNewestCpu.LimitedTo("avx512").Has("amx"));
  EXPECT_TRUE(kNewestCpu.LimitedTo("avx512").avx512_vnni);
  EXPECT_TRUE(kNewestCpu.LimitedTo("AVX").avx512_vnni);
  const CpuFeatures avx2 = kNewestCpu.LimitedTo("avx2");
  EXPECT_TRUE(avx2.Has("baseline") && avx2.Has("avx2"));
  EXPECT_FALSE(avx2.Has("avx512") || avx2.avx512_vnni || avx2.amx);
  EXPECT_FALSE(kNewestCpu.LimitedTo("baseline").Has("avx2"));
}

TEST(CpuFeatures, ALimitRemovesArmsExtensions) {
  const CpuFeatures arm{.arm_dotprod = true, .arm_bf16 = true};
  EXPECT_TRUE(arm.LimitedTo("bf16").Has("bf16"));
  EXPECT_TRUE(arm.LimitedTo("dotprod").Has("dotprod"));
  EXPECT_FALSE(arm.LimitedTo("dotprod").Has("bf16"));
  EXPECT_FALSE(arm.LimitedTo("baseline").Has("dotprod") || arm.LimitedTo("baseline").Has("bf16"));
}

TEST(CpuFeatures, AMaskLastsForItsScopeAndAddsNoInstructions) {
  const CpuFeatures before = Cpu();
  {
    const CpuMask baseline("baseline");
    CpuFeatures wanted = kNewestCpu;
    wanted.physical_cores = 77;
    const CpuMask mask(wanted);
    EXPECT_FALSE(Cpu().avx2 || Cpu().avx512 || Cpu().avx512_vnni || Cpu().amx);
    EXPECT_EQ(Cpu().physical_cores, 77);
  }
  EXPECT_EQ(Cpu().avx2, before.avx2);
  EXPECT_EQ(Cpu().physical_cores, before.physical_cores);
}

TEST(CpuFeatures, CountsOnlyTheCoresThatTheProcessMayUse) {
  EXPECT_GE(Cpu().performance_cores, 1);
  EXPECT_LE(Cpu().performance_cores, Cpu().physical_cores);
  EXPECT_LE(Cpu().physical_cores, os::UsableCpus());
}

}  // namespace
}  // namespace oar
