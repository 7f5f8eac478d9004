// How weights are scaled and packed for paired_kernel.cc, which explains the method. Include it
// after <hwy/highway.h>; it is compiled once for each target.
#if defined(OAR_PAIRED_WEIGHTS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_PAIRED_WEIGHTS_INL_H_
#undef OAR_PAIRED_WEIGHTS_INL_H_
#else
#define OAR_PAIRED_WEIGHTS_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/vector_math-inl.h"
#include "platform/cpu_info.h"

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {

// The depth is cut into slices, and those into steps: a pair of terms, and then plain ones. With
// one plain term, adders and multipliers are equally busy. A core that splits its vectors also
// takes them to fill the lanes, and so gets two.
inline constexpr int64_t kMostDepth = 768;

inline int64_t StepDepth() { return Cpu().splits_wide_vectors ? 4 : 3; }
inline int64_t SliceDepth(int64_t rows) {
  return EvenShare(rows, kMostDepth, StepDepth() * kLanes);
}

// The weights are the float kernel's panels, scaled, and then their balance. That is a factor for
// each input, its inverse, and then for each slice three rows of packed columns: the sums of b0 b1,
// the factors that undo the scaling, and at each panel's first column the least spread that a row
// needs to be paired with it.
inline int64_t BalanceOfSlice(int64_t rows, const Panels& panels, int64_t slice) {
  return 2 * WholeCacheLines(rows + kLanes) + 3 * slice * panels.packed_columns();
}

inline int64_t BalanceSize(int64_t rows, const Panels& panels) {
  return BalanceOfSlice(rows, panels, CeilDiv(rows, SliceDepth(rows)));
}

inline int64_t BalanceStart(int64_t rows, const Panels& panels) {
  return WholeCacheLines(rows * panels.packed_columns());
}

// The power of two at or below each number, or 0 for a subnormal one. Its inverse is normal.
HWY_INLINE Vec PowerBelow(Vec x) {
  return hn::Min(hn::And(x, Splat(std::numeric_limits<float>::infinity())), Splat(0x1p126F));
}

// The power of two nearest to the root mean square.
HWY_INLINE Vec SizeOf(Vec squares, int64_t count) {
  return PowerBelow(hn::Sqrt(hn::Mul(squares, Splat(2.F / static_cast<float>(count)))));
}

HWY_INLINE Vec InverseOrZero(Vec x) {
  return hn::IfThenZeroElse(hn::Eq(x, Splat(0)), hn::Div(Splat(1), x));
}

// The sums of some numbers' absolute values, and of their squares.
struct Norms {
  HWY_INLINE void Add(Vec x) {
    sizes = hn::Add(sizes, hn::Abs(x));
    squares = hn::MulAdd(x, x, squares);
  }

  Vec sizes;
  Vec squares;
};

// Sums of squares outside this range may have overflowed or underflowed.
inline constexpr float kLeastSquares = 1e-30F;
inline constexpr float kMostSquares = 1e30F;

// The power of two below the largest weight of each row.
inline void MeasureRows(const float* packed, int64_t rows, const Panels& panels, float* sizes) {
  constexpr int64_t kTogether = 128;
  for (int64_t first = 0; first < rows; first += kTogether) {
    const int64_t count = std::min(kTogether, rows - first);
    alignas(64) float largest[kTogether][kLanes] = {};
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      const float* from = packed + panel.column * rows + first * panel.packed_width;
      for (int64_t k = 0; k < count; ++k) {
        Vec most = Load(largest[k]);
        for (int64_t j = 0; j < panel.packed_width; j += kLanes, from += kLanes) {
          most = hn::Max(most, hn::Abs(Load(from)));
        }
        Store(most, largest[k]);
      }
    }
    for (int64_t k = 0; k < count; ++k) {
      sizes[first + k] = hn::GetLane(PowerBelow(hn::MaxOfLanes(Floats(), Load(largest[k]))));
    }
  }
}

// One slice of one vector of packed columns, and its part of the balance.
struct Columns {
  HWY_INLINE Vec Read(int64_t k) const {
    return hn::Mul(Load(weights + k * stride), Splat(inverses[k]));
  }

  // Sets the scales, and returns the sum of the columns' densities: the squared mean size over the
  // mean square. That is 1 if all weights are of one size, and 0.64 for a bell curve. It is NaN if
  // a column is not finite, or is too small beside the others to be measured.
  float Measure() const {
    Norms norms{Splat(0), Splat(0)};
    for (int64_t k = 0; k < depth; ++k) norms.Add(Read(k));
    const Vec sizes = norms.sizes;
    const Vec squares = norms.squares;
    Store(SizeOf(squares, depth), scales);
    const auto is_lost = hn::And(hn::Gt(sizes, Splat(0)), hn::Lt(squares, Splat(kLeastSquares)));
    if (!hn::AllFalse(Floats(), is_lost)) return std::numeric_limits<float>::quiet_NaN();
    return SumOf(hn::Mul(hn::Mul(sizes, sizes), InverseOrZero(squares)));
  }

  // The most that one of the scaled columns has. A column or a row of nothing but zeros gives exact
  // zeros, and does not count.
  float Gaps() const {
    Vec gaps = Splat(0);
    for (int64_t k = 0; k < depth; ++k) {
      if (inverses[k] == 0) continue;
      const Vec size = hn::Abs(Load(weights + k * stride));
      const Vec gap = hn::Max(hn::NegMulAdd(size, Splat(16), Splat(1)), Splat(0));
      gaps = hn::MulAdd(gap, gap, gaps);
    }
    gaps = hn::IfThenZeroElse(hn::Eq(Load(scales), Splat(0)), gaps);
    return hn::GetLane(hn::MaxOfLanes(Floats(), gaps));
  }

  void Scale() const {
    const Vec inverse = InverseOrZero(Load(scales));
    for (int64_t k = 0; k < depth; ++k) Store(hn::Mul(Read(k), inverse), weights + k * stride);
    // A very narrow row has small terms beside the sum of b0 b1, whatever weights they meet.
    *least_spread = std::max({*least_spread, 2 * Gaps(), static_cast<float>(depth) / 32});
    Vec sum = Splat(0);
    for (int64_t k = 0, step = StepDepth(); k + 1 < depth; k += step) {
      sum = hn::MulAdd(Load(weights + k * stride), Load(weights + (k + 1) * stride), sum);
    }
    Store(sum, pairs);
  }

  float* weights;
  int64_t stride;
  int64_t depth;
  const float* inverses;  // Of the rows' factors.
  float* pairs;
  float* scales;
  float* least_spread;  // The panel's.
};

// Declines weights that are sparse, not finite, or too narrow.
inline bool PackPaired(const StoredMatrix& stored, const Panels& panels, void* memory) {
  const int64_t rows = stored.rows;
  if (rows == 0 || stored.columns <= kLanes) return false;
  auto* const packed = static_cast<float*>(memory);
  PackFloats(stored, panels, packed);
  const int64_t step = SliceDepth(rows);
  float* const factors = packed + BalanceStart(rows, panels);
  std::fill_n(factors, BalanceSize(rows, panels), 0.F);
  MeasureRows(packed, rows, panels, factors);
  float* const inverses = factors + WholeCacheLines(rows + kLanes);
  // No factor is above 1, so that none makes an input overflow.
  const float largest = std::max(*std::max_element(factors, factors + rows), 1.F);
  for (int64_t k = 0; k < rows; ++k) {
    if (factors[k] != 0) factors[k] = std::max(factors[k] / largest, 0x1p-60F);
    // Every other pair changes its sign, so that inputs of one sign do not pile up in the sums.
    if (k % (2 * StepDepth()) == 0) factors[k] = -factors[k];
    inverses[k] = factors[k] != 0 ? 1 / factors[k] : 0;
  }
  const auto for_each = [&](const auto& body) {
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      for (int64_t k = 0; k < rows; k += step) {
        for (int64_t j = 0; j < panel.packed_width; j += kLanes) {
          float* pairs = factors + BalanceOfSlice(rows, panels, k / step) + panel.column + j;
          body(Columns{packed + panel.column * rows + k * panel.packed_width + j,
                       panel.packed_width, std::min(step, rows - k), &inverses[k], pairs,
                       pairs + panels.packed_columns(), pairs - j + 2 * panels.packed_columns()});
        }
      }
    }
  };
  double dense = 0;
  for_each([&](const Columns& some) { dense += some.Measure(); });
  if (!(dense > 0.25 * static_cast<double>(rows * panels.packed_columns()))) return false;
  for_each([](const Columns& some) { some.Scale(); });
  return true;
}

inline int64_t PairedBytes(const StoredMatrix& stored, const Panels& panels) {
  return (BalanceStart(stored.rows, panels) + BalanceSize(stored.rows, panels)) *
         int64_t{sizeof(float)};
}

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
