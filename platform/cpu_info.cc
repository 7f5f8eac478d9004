#include "platform/cpu_info.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "platform/os.h"

namespace oar {
namespace {

#ifdef __x86_64__
// AMX-BF16, AMX-TILE and AVX512-BF16. Not every compiler has names for the first two.
bool HasAmx() {
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __cpuid_count(7, 0, a, b, c, d);
  return (d >> 22 & 1) != 0 && (d >> 24 & 1) != 0 && __builtin_cpu_supports("avx512bf16");
}
#endif

CpuFeatures DetectCpu() {
  CpuFeatures cpu;
#ifdef __x86_64__
  __builtin_cpu_init();
  // What Highway's AVX2 and AVX3 targets assume.
  cpu.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  cpu.avx512 = cpu.avx2 && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw");
  cpu.avx512_vnni = cpu.avx512 && __builtin_cpu_supports("avx512vnni");
  cpu.amx = cpu.avx512_vnni && HasAmx();
  cpu.has_separate_adders = __builtin_cpu_is("amd");
  cpu.splits_wide_vectors = cpu.avx512 && __builtin_cpu_is("amdfam19h");  // That is, Zen 4.
  // Before Skylake and Zen 3, a core multiplies one vector of integers in a cycle, and two of
  // floats.
  cpu.has_fast_16_bit_products =
      __builtin_cpu_is("amd") ? !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h")
                              : __builtin_cpu_is("intel") && !__builtin_cpu_is("haswell") &&
                                    !__builtin_cpu_is("broadwell");
#elif defined(__aarch64__)
  const os::ArmExtensions extensions = os::UsableArmExtensions();
  cpu.arm_dotprod = extensions.dotprod;
  cpu.arm_bf16 = extensions.bf16;
#ifndef __APPLE__  // Apple's cores have four units for float32, and fewer for bfloat16.
  cpu.has_fast_16_bit_products = true;
#endif
#endif
  int level = 0;
  for (size_t* bytes : {&cpu.l1_bytes, &cpu.l2_bytes, &cpu.l3_bytes}) {
    if (const size_t told = os::CacheBytes(++level); told > 0) *bytes = told;
  }
  const os::Cores cores = os::UsableCores();
  cpu.physical_cores = cores.physical;
  cpu.performance_cores = cores.performance;
  return cpu.LimitedTo(os::EnvironmentVariable("OAR_MAX_ISA"));
}

CpuFeatures& ActiveCpu() {
  static CpuFeatures cpu = DetectCpu();
  return cpu;
}

}  // namespace

bool CpuFeatures::Has(std::string_view set) const {
  return set == "baseline" || (set == "avx2" && avx2) || (set == "avx512" && avx512) ||
         (set == "amx" && amx) || (set == "dotprod" && arm_dotprod) || (set == "bf16" && arm_bf16);
}

CpuFeatures CpuFeatures::LimitedTo(std::string_view set) const {
  CpuFeatures limited = *this;
  if (set == "baseline") limited.avx2 = false;
  if (set == "baseline" || set == "avx2") limited.avx512 = limited.avx512_vnni = false;
  if (set == "avx512" || !limited.avx512) limited.amx = false;
  if (set == "baseline" || set == "neon") limited.arm_dotprod = limited.arm_bf16 = false;
  if (set == "dotprod") limited.arm_bf16 = false;
  return limited;
}

const CpuFeatures& Cpu() { return ActiveCpu(); }

CpuMask::CpuMask(const CpuFeatures& features) : before_(Cpu()) {
  CpuFeatures& cpu = ActiveCpu() = features;
  cpu.avx2 = cpu.avx2 && before_.avx2;
  cpu.avx512 = cpu.avx512 && before_.avx512 && cpu.avx2;
  cpu.avx512_vnni = cpu.avx512_vnni && before_.avx512_vnni && cpu.avx512;
  cpu.amx = cpu.amx && before_.amx && cpu.avx512_vnni;
  cpu.arm_dotprod = cpu.arm_dotprod && before_.arm_dotprod;
  cpu.arm_bf16 = cpu.arm_bf16 && before_.arm_bf16;
}

CpuMask::~CpuMask() { ActiveCpu() = before_; }

}  // namespace oar
