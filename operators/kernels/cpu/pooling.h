// Pooling of NHWC images.
#pragma once

#include <cstdint>

#include "oar/device.h"
#include "operators/kernels/cpu/image.h"

namespace oar::cpu {

// The inputs of one output along one axis. They lie inside the image, and there may be none.
struct PoolRange {
  bool operator==(const PoolRange&) const = default;

  int64_t begin;
  int64_t end;
  int64_t divisor;  // An average divides by the product of both axes' divisors.
};

// `rows` and `columns` have a range for each row and column of `out`. A maximum starts from the
// lowest float, and is NaN if its window holds one.
void MaxPool(CpuDevice& device, const ConstImages& in, const Images& out, const PoolRange* rows,
             const PoolRange* columns);
void AveragePool(CpuDevice& device, const ConstImages& in, const Images& out, const PoolRange* rows,
                 const PoolRange* columns);

}  // namespace oar::cpu
