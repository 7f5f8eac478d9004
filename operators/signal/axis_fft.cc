#include "operators/signal/axis_fft.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "operators/kernels/common/workers.h"

namespace oar::signal {
namespace {

// Eigen's time grows with the prime factors of the length, and it cannot take a length of 1.
bool SuitsEigen(int64_t length) {
  constexpr int64_t kLargestFactor = 31;
  if (length == 1) return false;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The length of the transforms that Eigen is asked for.
int64_t PaddedLength(int64_t length) {
  if (SuitsEigen(length)) return length;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length)));
}

}  // namespace

// Forward transforms of one length. A length that does not suit Eigen is restated as a convolution
// with a chirp (Bluestein's algorithm), which transforms of a power of two then compute.
template <class T>
class FftPlan {
 public:
  using Value = std::complex<T>;

  // In these functions, each buffer has room for PaddedLength elements, and `signal` is used up.
  FftPlan(int64_t length, bool is_real, Value* signal, Value* spectrum)
      : length_(length), padded_(PaddedLength(length)), reads_reals_(is_real && padded_ == length) {
    std::fill_n(signal, padded_, Value());
    if (padded_ == length_) {
      Transform(signal, spectrum);  // Eigen allocates on first use.
      return;
    }
    chirp_.resize(length_);
    for (int64_t i = 0; i < length_; ++i) {
      const double turn = static_cast<double>(i * i % (2 * length_)) / static_cast<double>(length_);
      chirp_[i] = Value(std::polar(1.0, -std::numbers::pi * turn));
      signal[i] = signal[(padded_ - i) % padded_] = std::conj(chirp_[i]) / static_cast<T>(padded_);
    }
    filter_.resize(padded_);
    fft_.fwd(filter_.data(), signal, padded_);
  }

  // Whether `signal` is to hold plain T, which takes half the work.
  bool reads_reals() const { return reads_reals_; }

  void Transform(Value* signal, Value* spectrum) {
    if (reads_reals_) return fft_.fwd(spectrum, reinterpret_cast<const T*>(signal), length_);
    if (chirp_.empty()) return fft_.fwd(spectrum, signal, length_);
    for (int64_t i = 0; i < length_; ++i) signal[i] *= chirp_[i];
    std::fill(signal + length_, signal + padded_, Value());
    fft_.fwd(spectrum, signal, padded_);
    for (int64_t i = 0; i < padded_; ++i) signal[i] = std::conj(spectrum[i] * filter_[i]);
    fft_.fwd(spectrum, signal, padded_);
    for (int64_t i = 0; i < length_; ++i) spectrum[i] = std::conj(spectrum[i]) * chirp_[i];
  }

 private:
  int64_t length_;
  int64_t padded_;
  bool reads_reals_;
  Eigen::FFT<T> fft_;
  std::vector<Value> chirp_;
  std::vector<Value> filter_;  // The spectrum of the chirp's conjugate, over the padded length.
};

namespace {

// An inverse transform is the forward one between two conjugations, which Load and Store make.
template <class T>
void Load(const FftAxis& axis, const void* x, int64_t row, bool as_reals, std::complex<T>* signal) {
  const int64_t start = row / axis.inner * axis.x_length * axis.inner + row % axis.inner;
  if (axis.kind == FftAxis::kRealToComplex) {
    const T* from = static_cast<const T*>(x) + start;
    if (as_reals) {
      T* reals = reinterpret_cast<T*>(signal);
      for (int64_t i = 0; i < axis.length; ++i) reals[i] = from[i * axis.inner];
    } else {
      for (int64_t i = 0; i < axis.length; ++i) signal[i] = from[i * axis.inner];
    }
    return;
  }
  const Complex<T>* from = static_cast<const Complex<T>*>(x) + start;
  const int64_t stored = axis.kind == FftAxis::kComplexToReal ? axis.length / 2 + 1 : axis.length;
  const T sign = axis.forward ? 1 : -1;
  for (int64_t i = 0; i < stored; ++i) {
    signal[i] = {from[i * axis.inner].real, sign * from[i * axis.inner].imag};
  }
  for (int64_t i = stored; i < axis.length; ++i) signal[i] = std::conj(signal[axis.length - i]);
}

template <class T>
void Store(const FftAxis& axis, const std::complex<T>* spectrum, int64_t row, void* out) {
  const int64_t start = row / axis.inner * axis.out_length * axis.inner + row % axis.inner;
  const auto scale = static_cast<T>(axis.scale);
  if (axis.kind == FftAxis::kComplexToReal) {
    T* to = static_cast<T*>(out) + start;
    for (int64_t i = 0; i < axis.out_length; ++i) to[i * axis.inner] = scale * spectrum[i].real();
    return;
  }
  Complex<T>* to = static_cast<Complex<T>*>(out) + start;
  const T imag_scale = axis.forward ? scale : -scale;
  for (int64_t i = 0; i < axis.out_length; ++i) {
    // Adding 0 clears the sign of a zero, which would decide between the angles pi and -pi.
    to[i * axis.inner] = {scale * spectrum[i].real(), imag_scale * spectrum[i].imag() + T{0}};
  }
}

}  // namespace

template <class T>
void AxisFft<T>::Prepare(CpuDevice& device, const FftAxis& axis) {
  if (axis.length != axis_.length || axis.kind != axis_.kind) plans_.clear();
  axis_ = axis;
  const int64_t workers = WorkersFor(device, axis.outer * axis.inner);
  const int64_t padded = PaddedLength(axis.length);
  // Taking all of Run's buffers now lets the memory limit refuse a length before it is planned.
  Scratch scratch(device);
  auto* buffers = scratch.Take<std::complex<T>>(workers * 2 * padded);
  while (std::ssize(plans_) < workers) {
    plans_.push_back(plans_.empty() ? std::make_shared<FftPlan<T>>(
                                          axis.length, axis.kind == FftAxis::kRealToComplex,
                                          buffers, buffers + padded)
                                    : std::make_shared<FftPlan<T>>(*plans_[0]));
  }
}

template <class T>
void AxisFft<T>::Run(CpuDevice& device, const void* x, void* out) const {
  const int64_t rows = axis_.outer * axis_.inner;
  const int64_t padded = PaddedLength(axis_.length);
  const int64_t cost = padded * std::bit_width(static_cast<uint32_t>(padded));
  Scratch scratch(device);
  auto* buffers = scratch.Take<std::complex<T>>(WorkersFor(device, rows) * 2 * padded);
  ForEachOnWorkers(device, rows, cost, [&](int64_t row, int64_t worker) {
    FftPlan<T>& plan = *plans_[worker];
    std::complex<T>* signal = buffers + worker * 2 * padded;
    std::complex<T>* spectrum = signal + padded;
    Load(axis_, x, row, plan.reads_reals(), signal);
    plan.Transform(signal, spectrum);
    Store(axis_, spectrum, row, out);
  });
}

template class AxisFft<float>;
template class AxisFft<double>;

}  // namespace oar::signal
