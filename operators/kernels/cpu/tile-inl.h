// The part of a product that stays in registers. Include it after <hwy/highway.h>; it is compiled
// once for each target.
#if defined(OAR_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef OAR_TILE_INL_H_
#undef OAR_TILE_INL_H_
#else
#define OAR_TILE_INL_H_
#endif

#include <hwy/highway.h>

#include "operators/kernels/cpu/float_kernel.h"
#include "operators/kernels/cpu/prefetch.h"
#include "operators/kernels/cpu/vector_math-inl.h"

// Like OAR_DISPATCH, for vectors of what LanesFor gave.
#if defined(HWY_COMPILE_ONLY_STATIC)
#define OAR_DISPATCH_LANES(lanes, function) (static_cast<void>(lanes), OAR_DISPATCH(function))
#else
#define OAR_DISPATCH_LANES(lanes, function) \
  ((lanes) == 8 ? &N_AVX2::function : OAR_DISPATCH(function))
#endif

HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {

inline constexpr int kRegisters = HWY_ARCH_ARM_A64 || kLanes == 16 ? 32 : 16;

// The height of a tile whose loop needs `others` registers beside its sums. It divides
// kFloatTileRows, and is at most 8 because each row also takes an address register.
constexpr int TileRows(int vectors, int others) {
  int rows = std::min((kRegisters - others) / vectors, 8);
  while (kFloatTileRows % rows != 0) --rows;
  return rows;
}

// The height for the rows that tiles of `rows` leave over.
constexpr int LowerTile(int rows) { return rows > 4 ? 4 : rows / 2; }

// Walks the rows of a left-hand side.
class RowCursor {
 public:
  HWY_INLINE RowCursor(const Patches& a, int64_t row) : a_(a) {
    const int64_t y = row < a.image_width ? 0 : row / a.image_width;
    row -= y * a.image_width;
    at_ = y * a.image_row_stride + row * a.stride;
    left_in_image_row_ = a.image_width - row;
  }

  template <int kRows>
  HWY_INLINE void Take(const float* (&rows)[kRows]) {
    if (HWY_LIKELY(left_in_image_row_ > kRows)) {
      OAR_UNROLL
      for (const float*& row : rows) row = Step();
      left_in_image_row_ -= kRows;
      return;
    }
    OAR_UNROLL
    for (const float*& row : rows) {
      row = Step();
      if (--left_in_image_row_ > 0) continue;
      at_ += a_.image_row_stride - a_.image_width * a_.stride;
      left_in_image_row_ = a_.image_width;
    }
  }

 private:
  HWY_INLINE const float* Step() {
    at_ += a_.stride;
    return a_.floats() + (at_ - a_.stride);
  }

  const Patches& a_;
  int64_t at_;
  int64_t left_in_image_row_;
};

// Where a panel's rows go, from row `begin` on. The arrays start at its first column.
struct Target {
  HWY_INLINE Target(const PanelProduct& product, const Panel& panel, int64_t begin, int64_t end)
      : c(product.c + begin * product.ldc + panel.column),
        ldc(product.ldc),
        width(panel.width),
        bias(Advance(product.epilogue.bias, panel.column)),
        residual(Advance(product.epilogue.residual, c - product.c)),
        activation(product.epilogue.activation),
        is_deep(product.a.depth * std::ssize(product.a.taps) >= 64),
        is_first(panel.column == 0) {
    // Between them, the panels fetch the rows that come next.
    if (!is_deep && product.streamed_end != nullptr &&
        (2 * end - begin) * ldc <= product.streamed_end - product.c) {
      upcoming = product.c + end * ldc + (end - begin) * panel.column;
    }
  }

  float* c;
  int64_t ldc;
  int64_t width;
  const float* bias;
  const float* residual;
  const Activation& activation;
  bool is_deep;                     // Whether a tile takes long enough to fetch its own memory.
  bool is_first;                    // Whether this is the first panel.
  const float* upcoming = nullptr;  // Memory to fetch meanwhile, as much as is stored; or null.
};

// kRows by kVectors of the result, in registers.
template <int kRows, int kVectors>
struct Tile {
  // Where vector `v` starts in a panel of `width` columns.
  static HWY_INLINE int64_t Column(int v, int64_t width) {
    return kVectors > 1 && v == kVectors - 1 ? width - kLanes : v * kLanes;
  }

  // Only a lone vector can be wider than its panel.
  static HWY_INLINE Vec Read(const float* row, int v, int64_t width) {
    return LoadUpTo(row + Column(v, width), kVectors > 1 ? kLanes : width);
  }

  HWY_INLINE void Start(const float* bias, int64_t width) {
    OAR_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec first = bias ? Read(bias, v, width) : Splat(0);
      OAR_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r * kVectors + v] = first;
    }
  }

  HWY_INLINE void Accumulate(const float* const (&rows)[kRows], int64_t k, const float* b) {
    Vec weights[kVectors];
    OAR_UNROLL
    for (int v = 0; v < kVectors; ++v) weights[v] = Load(b + v * kLanes);
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Vec value = Splat(rows[r][k]);
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r * kVectors + v] = hn::MulAdd(value, weights[v], sums[r * kVectors + v]);
      }
    }
  }

  HWY_INLINE void Add(const Tile& other) {
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = hn::Add(sums[i], other.sums[i]);
  }

  HWY_INLINE void Add(const float* from, int64_t stride, int64_t width) {
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r, from += stride) {
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Vec& sum = sums[r * kVectors + v];
        sum = hn::Add(sum, Read(from, v, width));
      }
    }
  }

  HWY_INLINE void Write(float* to, int64_t stride, int64_t width) const {
    OAR_UNROLL
    for (int r = 0; r < kRows; ++r, to += stride) {
      OAR_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        StoreUpTo(sums[r * kVectors + v], to + Column(v, width), kVectors > 1 ? kLanes : width);
      }
    }
  }

  // Asks for what Finish will touch, so that it arrives while the tile is computed.
  static HWY_INLINE void PrefetchFinish(const Target& to, int64_t at) {
    if (to.is_deep) {
      OAR_UNROLL
      for (int r = 0; r < kRows; ++r) PrefetchToWrite(to.c + at + r * to.ldc, kVectors * kLanes);
    }
    if (to.residual != nullptr && to.residual != to.c) {
      OAR_UNROLL
      for (int r = 0; r < kRows; ++r) Prefetch(to.residual + at + r * to.ldc, kVectors * kLanes);
    }
  }

  // All of the epilogue but the bias, and the store. `at` is where the first row lies.
  HWY_INLINE void Finish(const Target& to, int64_t at) {
    if (to.residual != nullptr) Add(to.residual + at, to.ldc, to.width);
    ActivateTile(to.activation, sums);
    Write(to.c + at, to.ldc, to.width);
  }

  Vec sums[kRows * kVectors];
};

// Stores one vector of channels of the first `count` pixels, `step` apart from out[at] on.
template <int kCount>
HWY_INLINE void FinishPixels(Vec (&pixels)[kCount], int64_t count, const Epilogue& epilogue,
                             int64_t channel, float* out, int64_t at, int64_t step) {
  const Vec bias = epilogue.bias != nullptr ? Load(epilogue.bias + channel) : Splat(0);
  const float* residual = Advance(epilogue.residual, at + channel);
  OAR_UNROLL
  for (int i = 0; i < kCount; ++i) {
    pixels[i] = hn::Add(pixels[i], bias);
    if (residual && i < count) pixels[i] = hn::Add(pixels[i], Load(residual + i * step));
  }
  ActivateTile(epilogue.activation, pixels);
  OAR_UNROLL
  for (int i = 0; i < kCount; ++i) {
    if (i < count) Store(pixels[i], out + at + channel + i * step);
  }
}

}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
