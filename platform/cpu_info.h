// What the processor offers. Kernels ask this header, and never the processor itself, so that a
// test can make them see a lesser one.
#pragma once

#include <cstddef>
#include <string_view>

namespace oar {

// The instruction sets that kernels are compiled for, from the oldest. Arm's baseline is NEON.
#ifdef __aarch64__
inline constexpr std::string_view kInstructionSets[] = {"baseline", "dotprod", "bf16"};
#else
inline constexpr std::string_view kInstructionSets[] = {"baseline", "avx2", "avx512", "amx"};
#endif

struct CpuFeatures {
  // Whether it has one of kInstructionSets.
  bool Has(std::string_view set) const;
  // The same processor without the sets that are newer. An unknown name changes nothing.
  CpuFeatures LimitedTo(std::string_view set) const;

  // Instruction sets. Each implies those above it.
  bool avx2 = false;         // With FMA, BMI1 and BMI2.
  bool avx512 = false;       // F, VL, DQ and BW.
  bool avx512_vnni = false;  // Sums of products of bytes, or of 16-bit integers.
  bool amx = false;          // Products of matrices of bfloat16, and AVX-512's conversions to it.

  // Arm's additions to its baseline.
  bool arm_dotprod = false;  // Sums of products of bytes.
  bool arm_bf16 = false;     // Sums of products of bfloat16.

  // How a core is built, which decides between kernels that give the same results but for rounding.
  bool has_separate_adders = false;  // It can add while its multiply-add units are busy.
  bool splits_wide_vectors = false;  // It computes 512 bits as two halves.
  // It does more products of 16-bit numbers in a cycle than of float32, in vectors of one size.
  bool has_fast_16_bit_products = false;

  // The data caches that one core reaches. A size that the system does not tell is a usual one.
  size_t l1_bytes = 32 << 10;
  size_t l2_bytes = 512 << 10;
  size_t l3_bytes = 16 << 20;

  // Of those that this process may use. The hardware threads of one core count once.
  int physical_cores = 1;
  int performance_cores = 1;  // Without the efficiency cores, where there are both kinds.
};

// This machine's, found on first use. The variable OAR_MAX_ISA limits the instruction sets.
const CpuFeatures& Cpu();

// For tests: while it lives, Cpu() gives these features, less any instruction set that it did not
// give before. Weights are packed for one processor, so no Model may outlive a change, and no other
// thread may be running one.
class CpuMask {
 public:
  explicit CpuMask(const CpuFeatures& features);
  explicit CpuMask(std::string_view newest_set) : CpuMask(Cpu().LimitedTo(newest_set)) {}
  CpuMask(const CpuMask&) = delete;
  CpuMask& operator=(const CpuMask&) = delete;
  ~CpuMask();

 private:
  CpuFeatures before_;
};

}  // namespace oar
