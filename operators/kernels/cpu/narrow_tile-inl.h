// The float kernel's inner loop for AVX-512 and up to 16 columns. Those leave one multiply-add for
// each input that is loaded, and up to 8 would leave half of its lanes empty. So two neighbouring
// lanes take a column's even and odd terms, and one load brings both inputs.
//
// Include it after <hwy/highway.h>; it is compiled once for each target.
#if defined(OAR_NARROW_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_NARROW_TILE_INL_H_
#undef OAR_NARROW_TILE_INL_H_
#else
#define OAR_NARROW_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include <cstring>

#include "operators/kernels/cpu/tile-inl.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {

// The sums of a tile whose panel is packed `kColumns` wide, which is 8 or 16.
template <int kRows, int kColumns>
class EvenAndOddSums {
 public:
  HWY_INLINE EvenAndOddSums(const Patches& a, const float* const (&rows)[kRows], const float* b) {
    OAR_UNROLL
    for (Vec& sum : sums_) sum = Splat(0);
    for (int64_t k : a.taps) {
      for (const int64_t last = k + a.depth - 1; k < last; k += 2, b += 2 * kColumns) {
        Add(Load(b), Load(b + 2 * kColumns - kLanes),
            [&](int r) OAR_VECTOR_LAMBDA { return SplatTwo(rows[r] + k); });
      }
      if (a.depth % 2 == 0) continue;
      Add(LoadUpTo(b, kColumns), Splat(0),
          [&](int r) OAR_VECTOR_LAMBDA { return hn::OddEven(Splat(0), Splat(rows[r][k])); });
      b += kColumns;
    }
  }

  HWY_INLINE void AddTo(Tile<kRows, 1>& tile) const {
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec low = sums_[r * kVectors];
      const Vec high = sums_[r * kVectors + kVectors - 1];
      const Vec even = kVectors == 1 ? hn::ConcatEven(Floats(), low, low)
                                     : Vec{_mm512_shuffle_ps(low.raw, high.raw, 0b10'00'10'00)};
      const Vec odd = kVectors == 1 ? hn::ConcatOdd(Floats(), low, low)
                                    : Vec{_mm512_shuffle_ps(low.raw, high.raw, 0b11'01'11'01)};
      tile.sums[r] = hn::Add(tile.sums[r], hn::Add(even, odd));
    }
  }

 private:
  static constexpr int kVectors = 2 * kColumns / kLanes;

  static HWY_INLINE Vec SplatTwo(const float* inputs) {
    double both = 0;
    std::memcpy(&both, inputs, sizeof both);
    return hn::BitCast(Floats(), hn::Set(hn::Repartition<double, Floats>(), both));
  }

  // With 8 columns, `first` holds the weights of both terms.
  template <class Inputs>
  HWY_INLINE void Add(Vec first, Vec second, const Inputs& inputs_of_row) {
    const __m512i order = _mm512_setr_epi32(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    const Vec weights[] = {kVectors == 1
                               ? Vec{_mm512_maskz_permutexvar_ps(0xFFFF, order, first.raw)}
                               : hn::InterleaveLower(Floats(), first, second),
                           hn::InterleaveUpper(Floats(), first, second)};
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums_[i] = hn::MulAdd(inputs_of_row(i / kVectors), weights[i % kVectors], sums_[i]);
  }

  Vec sums_[kRows * kVectors];
};

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
