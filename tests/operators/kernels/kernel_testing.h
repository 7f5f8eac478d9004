// What the tests of the vector kernels share.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "oar/device.h"
#include "operators/kernels/cpu/activation.h"
#include "platform/cpu_info.h"

namespace oar::cpu {

// Runs a test once for each instruction set.
class IsaTest : public testing::TestWithParam<std::string_view> {
 protected:
  void SetUp() override {
    if (!Cpu().Has(GetParam())) GTEST_SKIP() << "this CPU has no " << GetParam();
  }

  CpuMask mask_{GetParam()};
  CpuDevice device_{3};
};

#define OAR_TEST_EACH_ISA(Suite)                                         \
  using Suite = IsaTest;                                                 \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(kInstructionSets), \
                           [](const auto& test) { return std::string(test.param); })

// This processor, built as Zen 4 is or as Zen 5 is. Some kernels have a way for each.
inline CpuFeatures WithSeparateAdders(bool splits_wide_vectors) {
  CpuFeatures features = Cpu();
  features.has_separate_adders = true;
  features.splits_wide_vectors = splits_wide_vectors;
  return features;
}

// Random floats from -1 to 1. The page after them faults, and the floats before them are NaN,
// which a stray read spreads and a stray write destroys.
class Array {
 public:
  explicit Array(int64_t count) : count_(count) {
    static std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    const size_t page = sysconf(_SC_PAGESIZE);
    bytes_ = ((count + kMargin) * sizeof(float) / page + 2) * page;
    mapping_ = static_cast<char*>(
        mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + bytes_ - page, page, PROT_NONE);
    data_ = reinterpret_cast<float*>(mapping_ + bytes_ - page) - count;
    std::fill(data_ - kMargin, data_, NAN);
    for (int64_t i = 0; i < count; ++i) data_[i] = static_cast<float>(random() % 2001) / 1000 - 1;
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() {
    EXPECT_TRUE(std::all_of(data_ - kMargin, data_, [](float x) { return std::isnan(x); }));
    munmap(mapping_, bytes_);
  }

  float* data() const { return data_; }
  int64_t size() const { return count_; }
  float& operator[](int64_t i) const { return data_[i]; }
  std::vector<double> Doubles() const { return {data_, data_ + count_}; }

 private:
  static constexpr int64_t kMargin = 16;

  int64_t count_;
  size_t bytes_;
  char* mapping_;
  float* data_;
};

inline testing::AssertionResult Near(const Array& actual, const std::vector<double>& expected,
                                     double tolerance = 1e-5) {
  if (actual.size() != std::ssize(expected)) return testing::AssertionFailure() << "wrong size";
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= tolerance * (1 + std::abs(expected[i]))) continue;
    return testing::AssertionFailure()
           << "[" << i << "] is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

inline double Unscaled(const Activation& f, double x) {
  switch (f.kind) {
    case Activation::kIdentity:
      return x;
    case Activation::kClamp:
      return std::clamp<double>(x, f.alpha, f.beta);
    case Activation::kLeakyRelu:
      return x < 0 ? f.alpha * x : x;
    case Activation::kHardSwish:
      return x * std::clamp<double>(f.alpha * x + f.beta, 0, f.gamma);
    case Activation::kHardSigmoid:
      return std::clamp<double>(f.alpha * x + f.beta, 0, 1);
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kSwish:
      return x / (1 + std::exp(-f.alpha * x));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kGelu:
      return x * (std::erfc(-x / std::sqrt(2)) / 2);
    case Activation::kGeluTanh:
      return x * ((1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2);
    case Activation::kExp:
      return std::exp(x);
  }
  return NAN;
}

inline double Reference(const Activation& f, double x) {
  return Unscaled(f, x) * f.scale + f.shift;
}

// A different activation on each call, for kernels that take one in their store.
inline Activation NextActivation() {
  static constexpr Activation kCycle[] = {{},
                                          Activation::Relu(),
                                          {Activation::kHardSwish, 1.F / 6, 0.5F, 1, 1.5F, -0.25F},
                                          Activation::Clamp(-0.5F, 0.75F),
                                          {.kind = Activation::kSigmoid, .scale = 2, .shift = 1},
                                          Activation::LeakyRelu(0.1F),
                                          Activation::Affine(-2, 0.5F)};
  static size_t calls = 0;
  return kCycle[calls++ % std::size(kCycle)];
}

}  // namespace oar::cpu
