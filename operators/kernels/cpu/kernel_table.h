// The kernels for matrix products. Weights are packed for the first row of the table that takes
// them, and keep that kernel from then on.
#pragma once

#include <span>

#include "oar/precision.h"
#include "operators/kernels/cpu/matrix_kernel.h"

namespace oar::cpu {

struct KernelRow {
  DataType stored;  // The type of the weights that it packs.
  // Whether this CPU can run it, and gains by it on weights of this size. Null means always.
  bool (*pays)(int64_t rows, int64_t columns);
  MatrixKernel (*kernel)(int64_t columns);
};

// In order of preference. The last row for each stored type must take all weights.
using KernelTable = std::span<const KernelRow>;

// Each kernel has a file of its own, such as paired_kernel.cc.
bool PairingPays(int64_t rows, int64_t columns);
MatrixKernel PairedKernel(int64_t columns);
bool Int16Pays(int64_t rows, int64_t columns);
MatrixKernel Int16Kernel(int64_t columns);
MatrixKernel FloatKernel(int64_t columns);
MatrixKernel Int8Kernel(int64_t columns);

// These keep each weight as the sum of one or two numbers in bfloat16.
bool AmxPays(int64_t rows, int64_t columns);
template <int kParts>
MatrixKernel AmxKernel(int64_t columns);
bool BFloat16Pays(int64_t rows, int64_t columns);
template <int kParts>
MatrixKernel BFloat16Kernel(int64_t columns);

// The tables for a precision. Those for the fast one have rows of 16 bits, and then these.
KernelTable KernelsFor(Precision precision);
KernelTable FilterKernelsFor(Precision precision);
inline constexpr KernelRow kAllKernels[] = {
    {DataType::kFloat32, PairingPays, PairedKernel},
    {DataType::kFloat32, nullptr, FloatKernel},
    {DataType::kInt8, nullptr, Int8Kernel},
};

// For callers that read the float kernel's panels themselves, or that give no working memory.
inline constexpr KernelRow kPlainKernel[] = {{DataType::kFloat32, nullptr, FloatKernel}};

}  // namespace oar::cpu
