// The levels of int16_kernel.cc, which explains the method, and how weights are packed as such.
// Include it after <hwy/highway.h>; it is compiled once for each target.
#if defined(OAR_INT16_WEIGHTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_INT16_WEIGHTS_INL_H_
#undef OAR_INT16_WEIGHTS_INL_H_
#else
#define OAR_INT16_WEIGHTS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "operators/kernels/cpu/sliced_product.h"
#include "operators/kernels/cpu/vector_math-inl.h"

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {

// Each lane is a word of two levels, or a sum.
using Words = hn::Vec<Ints>;

// The lengths before rounding, which adds at most half the root of the depth.
inline constexpr int64_t kInputLength = 24'560;
inline constexpr int64_t kWeightLength = 87'000;
inline constexpr int64_t kRoundingLength = 16;
inline constexpr int64_t kMostWeight = 8'191;
static_assert(4 * kRoundingLength * kRoundingLength >= 2 * kMostSliceDepth);
static_assert((kInputLength + kRoundingLength) * (kWeightLength + kRoundingLength) <= INT32_MAX);
static_assert(kInputLength + kRoundingLength + kMostWeight <= INT16_MAX);  // For pairing.

// A step of the inner loop takes the words x and y of a row and of a column. One that pairs them
// adds (ax + by)(ay + bx), which halves the multiplications, and each sum starts from minus the
// surplus ax ay + bx by. Sums may wrap on the way, and still end exact. A third word is always
// plain, and those of all steps lie after the others in a row.
struct Step {
  int words;
  bool pairs;
};

// Adds the products of each lane's two levels.
HWY_INLINE Words AddProducts(Words sums, Words a, Words b) {
#if HWY_TARGET == HWY_AVX3
  auto raw = reinterpret_cast<__m512i>(sums.raw);
  asm("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  return {raw};
#else
  return hn::Add(sums, Words{_mm256_madd_epi16(a.raw, b.raw)});
#endif
}

// Words are kept in arrays of floats, beside the scales.
HWY_INLINE Words LoadWords(const float* from) { return hn::BitCast(Ints(), Load(from)); }
HWY_INLINE void StoreWords(Words words, float* to) { Store(hn::BitCast(Floats(), words), to); }
HWY_INLINE Words SplatWord(const float* from) { return hn::BitCast(Ints(), Splat(*from)); }

// Adding this rounds a small number to an integer, and leaves that in the low bits.
HWY_INLINE Words LevelsOf(Vec values, Vec gain) {
  const Vec rounder = Splat(0x1.8p23F);
  return hn::Sub(hn::BitCast(Ints(), hn::MulAdd(values, gain, rounder)),
                 hn::BitCast(Ints(), rounder));
}

// Where things lie in a packed slice, in floats. It has the factor of each input, and then the
// panels. A panel's rows hold its scales, its surpluses, and the words of two terms each.
struct SliceLayout {
  SliceLayout(Step step, int64_t depth)
      : steps(CeilDiv(depth, 2 * step.words)),
        words(steps * step.words),
        factors(WholeCacheLines(depth + kLanes)) {}

  int64_t PanelAt(int64_t column) const { return factors + column * (2 + words); }
  int64_t Size(const Panels& panels) const {
    return WholeCacheLines(PanelAt(panels.packed_columns()));
  }

  int64_t steps;
  int64_t words;
  int64_t factors;
};

inline int64_t SliceAt(Step step, int64_t terms, const Panels& panels, const DepthSlice& slice) {
  return slice.index * SliceLayout(step, DepthSlices(terms).most()).Size(panels);
}

template <Step kStep>
int64_t Int16Bytes(const StoredMatrix& stored, const Panels& panels) {
  const DepthSlices slices(stored.rows);
  return slices.size() * SliceLayout(kStep, slices.most()).Size(panels) * int64_t{sizeof(float)};
}

// One slice of the weights, a vector of columns at a time.
class SlicePacker {
 public:
  SlicePacker(Step step, const StoredMatrix& stored, const Panels& panels, const DepthSlice& slice)
      : step_(step), stored_(stored), panels_(panels), slice_(slice), layout_(step, slice.depth) {}

  // Returns false if a weight is not finite, or is huge.
  bool Pack(float* packed) {
    std::fill_n(packed, layout_.factors, 0.F);
    std::fill_n(packed, slice_.depth, 1.F);
    std::fill_n(inverses_, slice_.depth, 1.F);
    // An input with huge weights blurs the measure of the others, until it has its factor.
    float lengths[kMostSliceDepth];
    for (int round = 0; round < 2; ++round) {
      if (!MeasureInputs(lengths)) return false;
      if (!AdjustFactors(lengths, packed)) break;
    }
    for (int64_t i = 0; i < panels_.size(); ++i) {
      const Panel panel = panels_[i];
      for (int64_t at = 0; at < panel.packed_width; at += kLanes)
        PackVector(panel, at, packed + layout_.PanelAt(panel.column) + at);
    }
    return true;
  }

 private:
  // Reads a vector of columns, divided by the factors, and returns each one's largest magnitude.
  Vec Read(const Panel& panel, int64_t at) {
    ReadSliceOfVector(stored_, slice_, panel, at, weights_);
    Vec largest = Splat(0x1p-100F);
    for (int64_t k = 0; k < slice_.depth; ++k) {
      const Vec weight = hn::Mul(Load(weights_ + k * kLanes), Splat(inverses_[k]));
      Store(weight, weights_ + k * kLanes);
      largest = hn::Max(largest, hn::Abs(weight));
    }
    return largest;
  }

  // Finds the length of each input's weights. Each counts as a part of its column's largest, so
  // that no one column decides. Dead columns of tiny weights, as training leaves them, hardly
  // count.
  bool MeasureInputs(float* lengths) {
    float squares[kMostSliceDepth * kLanes];
    std::fill_n(squares, slice_.depth * kLanes, 0.F);
    for (int64_t i = 0; i < panels_.size(); ++i) {
      const Panel panel = panels_[i];
      for (int64_t at = 0; at < panel.packed_width; at += kLanes) {
        const Vec largest = Read(panel, at);
        if (!hn::AllTrue(Floats(), hn::Lt(largest, Splat(0x1p40F)))) return false;
        const Vec gain = hn::Div(Splat(1), hn::Max(largest, Splat(0x1p-24F)));
        for (int64_t j = 0; j < slice_.depth * kLanes; j += kLanes) {
          const Vec weight = hn::Mul(Load(weights_ + j), gain);
          Store(hn::MulAdd(weight, weight, Load(squares + j)), squares + j);
        }
      }
    }
    for (int64_t k = 0; k < slice_.depth; ++k) {
      lengths[k] = std::sqrt(SumOf(Load(squares + k * kLanes)));
      if (std::isnan(lengths[k])) return false;
    }
    return true;
  }

  // Brings each length to within kSpread times the median. Nearer ones are left alone, since they
  // say little of an input's size. No factor is above 1, so that no input overflows by it. Returns
  // whether some length was too great.
  bool AdjustFactors(const float* lengths, float* factors) {
    constexpr float kSpread = 4;
    float sorted[kMostSliceDepth];
    float* const end = std::remove_copy(lengths, lengths + slice_.depth, sorted, 0.F);
    if (end == sorted) return false;
    float* const median = sorted + (end - sorted) / 2;
    std::nth_element(sorted, median, end);
    for (int64_t k = 0; k < slice_.depth; ++k)
      factors[k] *= lengths[k] / std::clamp(lengths[k], *median / kSpread, *median * kSpread);
    const float largest = *std::max_element(factors, factors + slice_.depth);
    for (int64_t k = 0; k < slice_.depth; ++k) {
      factors[k] = factors[k] > 0x1p-100F * largest ? factors[k] / largest : 0;
      inverses_[k] = factors[k] > 0 ? 1 / factors[k] : 0;
    }
    return largest > 1;
  }

  void PackVector(const Panel& panel, int64_t at, float* to) {
    const Vec most_gain = hn::Div(Splat(kMostWeight), Read(panel, at));
    Vec squares = Splat(1);
    for (int64_t j = 0; j < slice_.depth * kLanes; j += kLanes) {
      const Vec level = hn::Mul(Load(weights_ + j), most_gain);
      squares = hn::MulAdd(level, level, squares);
    }
    const Vec shrink = hn::Min(hn::Div(Splat(kWeightLength), hn::Sqrt(squares)), Splat(1));
    const Vec gain = hn::Mul(most_gain, shrink);
    std::fill(weights_ + slice_.depth * kLanes, weights_ + 2 * layout_.words * kLanes, 0.F);
    const auto word_at = [&](int64_t index) OAR_VECTOR_LAMBDA {
      const float* const rows = weights_ + 2 * index * kLanes;
      return hn::Or(hn::And(LevelsOf(Load(rows), gain), hn::Set(Ints(), 0xFFFF)),
                    hn::ShiftLeft<16>(LevelsOf(Load(rows + kLanes), gain)));
    };
    Words surplus = hn::Zero(Ints());
    for (int64_t step = 0; step < layout_.steps; ++step) {
      float* const words = to + (2 + step_.words * step) * panel.packed_width;
      const Words x = word_at(2 * step);
      const Words y = word_at(2 * step + 1);
      StoreWords(x, words);
      StoreWords(y, words + panel.packed_width);
      if (step_.words == 3)
        StoreWords(word_at(2 * layout_.steps + step), words + 2 * panel.packed_width);
      if (step_.pairs) surplus = AddProducts(surplus, x, y);
    }
    Store(hn::Div(Splat(1), gain), to);
    StoreWords(hn::Neg(surplus), to + panel.packed_width);
  }

  Step step_;
  const StoredMatrix& stored_;
  const Panels& panels_;
  DepthSlice slice_;
  SliceLayout layout_;
  float inverses_[kMostSliceDepth];                // Of the factors.
  float weights_[(kMostSliceDepth + 4) * kLanes];  // In whole steps.
};

template <Step kStep>
bool PackInt16(const StoredMatrix& stored, const Panels& panels, void* packed) {
  const DepthSlices slices(stored.rows);
  for (int64_t i = 0; i < slices.size(); ++i) {
    float* const to = static_cast<float*>(packed) + SliceAt(kStep, stored.rows, panels, slices[i]);
    if (!SlicePacker(kStep, stored, panels, slices[i]).Pack(to)) return false;
  }
  return true;
}

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
