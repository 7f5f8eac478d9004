#include "operators/kernels/cpu/kernel_table.h"

namespace oar::cpu {
namespace {

template <int kParts>
constexpr KernelRow kFastKernels[] = {
    {DataType::kFloat32, AmxPays, AmxKernel<kParts>},
    {DataType::kFloat32, Int16Pays, Int16Kernel},
    {DataType::kFloat32, BFloat16Pays, BFloat16Kernel<kParts>},
    {DataType::kFloat32, PairingPays, PairedKernel},
    {DataType::kFloat32, nullptr, FloatKernel},
};

}  // namespace

KernelTable KernelsFor(Precision precision) {
  return precision == Precision::kFast ? KernelTable(kFastKernels<1>) : kAllKernels;
}

// A channel of an image often has a large mean. A rounded weight then moves every pixel's output
// the same way, and no later layer averages that out. So filters keep more bits than bfloat16 has.
KernelTable FilterKernelsFor(Precision precision) {
  return precision == Precision::kFast ? KernelTable(kFastKernels<2>) : kAllKernels;
}

}  // namespace oar::cpu
