// The discrete Fourier transform along one axis of a tensor, of any length, on the CPU.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "oar/data_type.h"
#include "oar/device.h"

namespace oar::signal {

// Eigen counts in ints, and some lengths are padded.
inline constexpr int64_t kMaxFftLength = int64_t{1} << 27;

// The tensors are seen as [outer, x_length, inner] and [outer, out_length, inner].
struct FftAxis {
  enum Kind { kComplexToComplex, kRealToComplex, kComplexToReal };

  Kind kind = kComplexToComplex;
  int64_t length = 1;  // Of the signal. The spectrum of a real one may stop at length / 2 + 1.
  int64_t outer = 1;
  int64_t x_length = length;
  int64_t out_length = length;
  int64_t inner = 1;
  bool forward = true;  // Whether the exponent is negative.
  double scale = 1;
};

template <class T>
class FftPlan;

// For float and double.
template <class T>
class AxisFft {
 public:
  // No size may be 0. Keeps the plans that it has, unless the length or the kind has changed.
  void Prepare(CpuDevice& device, const FftAxis& axis);
  // The elements are T or Complex<T>, as the kind says. If both are complex, `out` may be `x`.
  void Run(CpuDevice& device, const void* x, void* out) const;

 private:
  FftAxis axis_;
  std::vector<std::shared_ptr<FftPlan<T>>> plans_;  // One for each task, since a plan has buffers.
};

}  // namespace oar::signal
