// The fast precision on Intel's matrix unit, AMX: operands are rounded to bfloat16, and their
// products are summed in float32. A weight has `kParts` such numbers: itself, and then its
// remainder.
//
// The unit has eight registers of 16 rows by 64 bytes. One instruction multiplies 32 terms of 16
// rows by those of 16 columns. Registers 0 to 3 hold the sums of 32 rows by 32 columns, 4 and 5 the
// rows' terms, and 6 and 7 the columns'.
#include "platform/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/kernels/cpu/amx_kernel.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include <algorithm>

#include "operators/kernels/cpu/sliced_product.h"
#include "operators/kernels/cpu/tile-inl.h"
#include "platform/os.h"

#if HWY_TARGET == HWY_AVX3
HWY_BEFORE_NAMESPACE();
namespace oar::cpu::HWY_NAMESPACE {
namespace {

// A register's rows, its terms, and the floats that it takes in memory, where its rows lie side by
// side. Each of them is one vector.
constexpr int64_t kAmxRows = 16;
constexpr int64_t kAmxDepth = 32;
constexpr int64_t kAmxFloats = kAmxRows * kLanes;

// A thread may use the unit while this lives. Other code may set the registers up in another way,
// and the system saves them at each switch of threads until they are released.
class AmxRegisters {
 public:
  AmxRegisters() {
    alignas(64) static constexpr struct {
      uint8_t palette = 1;
      uint8_t reserved[15] = {};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kShapes;
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  AmxRegisters(const AmxRegisters&) = delete;
  AmxRegisters& operator=(const AmxRegisters&) = delete;
  ~AmxRegisters() { asm volatile("tilerelease"); }
};

// The compiler knows nothing of those registers, but keeps volatile statements in their order.
template <int kTo>
HWY_INLINE void AmxZero() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTo));
}
template <int kTo>
HWY_INLINE void AmxLoad(const float* from) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(int64_t{64}), "i"(kTo) : "memory");
}
template <int kFrom>
HWY_INLINE void AmxStore(float* to) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(int64_t{64}), "i"(kFrom) : "memory");
}
template <int kSums>
HWY_INLINE void AmxAddProducts() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
               :
               : "i"(kSums), "i"(4 + kSums / 2), "i"(6 + kSums % 2));
}

// Rounds to nearest, and puts the first vector's numbers before the second's. The result is kept in
// arrays of floats.
HWY_INLINE Vec RoundedToBFloat16(Vec first, Vec second) {
  Vec both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both.raw) : "v"(first.raw), "v"(second.raw));
  return both;
}

// The same numbers, with the two of each lane side by side.
HWY_INLINE Vec InterleavedBFloat16(Vec first, Vec second) {
  const auto order = hn::Add(hn::Mul(hn::Iota(Ints(), 0), hn::Set(Ints(), 0x10001)),
                             hn::Set(Ints(), kLanes << 16));
  const auto both = hn::BitCast(Ints(), RoundedToBFloat16(first, second));
  return {_mm512_castsi512_ps(_mm512_permutexvar_epi16(order.raw, both.raw))};
}

// The floats that a row or a column takes. Its last step is filled up with zeros.
int64_t AmxLength(int64_t depth) { return CeilDiv(depth, kAmxDepth) * kLanes; }

// Slices follow one another, and so do their vectors of columns. One of those is [parts, pairs of
// terms, 16 columns, 2].
template <int kParts>
int64_t AmxPanelAt(int64_t terms, const Panels& panels, const DepthSlice& slice,
                   const Panel& panel) {
  return kParts * (slice.index * AmxLength(DepthSlices(terms).most()) * panels.packed_columns() +
                   panel.column * AmxLength(slice.depth));
}

template <int kParts>
int64_t AmxBytes(const StoredMatrix& stored, const Panels& panels) {
  const DepthSlices slices(stored.rows);
  return kParts * slices.size() * AmxLength(slices.most()) * panels.packed_columns() *
         int64_t{sizeof(float)};
}

template <int kParts>
bool PackAmx(const StoredMatrix& stored, const Panels& panels, void* packed) {
  float weights[kMostSliceDepth * kLanes];
  const DepthSlices slices(stored.rows);
  for (int64_t s = 0; s < slices.size(); ++s) {
    const DepthSlice slice = slices[s];
    float* const end = weights + 2 * AmxLength(slice.depth) * kLanes;
    std::fill(weights + slice.depth * kLanes, end, 0.F);
    for (int64_t i = 0; i < panels.size(); ++i) {
      const Panel panel = panels[i];
      float* to =
          static_cast<float*>(packed) + AmxPanelAt<kParts>(stored.rows, panels, slice, panel);
      for (int64_t at = 0; at < panel.packed_width; at += kLanes) {
        ReadSliceOfVector(stored, slice, panel, at, weights);
        for (int part = 0; part < kParts; ++part) {
          if (part > 0) KeepRemainders({weights, end});
          for (const float* pair = weights; pair != end; pair += 2 * kLanes, to += kLanes)
            Store(InterleavedBFloat16(Load(pair), Load(pair + kLanes)), to);
        }
      }
    }
  }
  return true;
}

int64_t AmxWorkingBytes(const PackedMatrix& b, int64_t rows) {
  return CeilDiv(std::min(rows, kMostConvertedTiles * b.kernel().tile_rows), kAmxRows) * kAmxRows *
         AmxLength(DepthSlices(b.rows()).most()) * int64_t{sizeof(float)};
}

// Writes [groups of 16 rows, steps, 16 rows, 32 terms]. Rows that the last group lacks hold
// anything, since their sums are never read.
void ConvertForAmx(const PanelProduct& product, const PackedMatrix& /*b*/, const DepthSlice& slice,
                   const Region& block) {
  const SliceRun first_run(product.a, slice);
  const int64_t length = AmxLength(slice.depth);
  float copy[kMostSliceDepth];
  RowCursor cursor(product.a, block.begin);
  for (int64_t r = 0; r < block.end - block.begin; ++r) {
    const float* row[1];
    cursor.Take(row);
    const float* terms = row[0] + first_run.offset();
    if (first_run.size() < slice.depth) {
      for (SliceRun run = first_run; !run.done(); run.Next())
        std::copy_n(row[0] + run.offset(), run.size(), copy + run.at());
      terms = copy;
    }
    float* to = static_cast<float*>(product.working_memory) + r / kAmxRows * kAmxRows * length +
                r % kAmxRows * kLanes;
    int64_t left = slice.depth;
    for (; left >= kAmxDepth; left -= kAmxDepth, terms += kAmxDepth, to += kAmxFloats)
      Store(RoundedToBFloat16(Load(terms), Load(terms + kLanes)), to);
    if (left == 0) continue;
    const Vec second = left > kLanes ? LoadUpTo(terms + kLanes, left - kLanes) : Splat(0);
    Store(RoundedToBFloat16(LoadUpTo(terms, left), second), to);
  }
}

// Writes the sums of `kGroups` times 16 rows as [vectors, 32 rows, 16 columns].
template <int kGroups, int kVectors, int kParts>
HWY_INLINE void SumOnAmx(const float* rows, const float* columns, int64_t length, float* sums) {
  const int64_t size = kAmxRows * length;  // Of 16 rows, or of one part of 16 columns.
  AmxZero<0>();
  if constexpr (kVectors > 1) AmxZero<1>();
  if constexpr (kGroups > 1) AmxZero<2>();
  if constexpr (kGroups > 1 && kVectors > 1) AmxZero<3>();
  // A load must wait until its register has been read, so each comes as late as it can.
  for (int64_t at = 0; at < size; at += kAmxFloats) {
    OAR_UNROLL
    for (int part = 0; part < kParts; ++part) {
      if (part == 0) AmxLoad<4>(rows + at);
      AmxLoad<6>(columns + part * size + at);
      AmxAddProducts<0>();
      if constexpr (kGroups > 1) {
        if (part == 0) AmxLoad<5>(rows + size + at);
        AmxAddProducts<2>();
      }
      if constexpr (kVectors > 1) {
        AmxLoad<7>(columns + (kParts + part) * size + at);
        AmxAddProducts<1>();
        if constexpr (kGroups > 1) AmxAddProducts<3>();
      }
    }
  }
  AmxStore<0>(sums);
  if constexpr (kVectors > 1) AmxStore<1>(sums + 2 * kAmxFloats);
  if constexpr (kGroups > 1) AmxStore<2>(sums + kAmxFloats);
  if constexpr (kGroups > 1 && kVectors > 1) AmxStore<3>(sums + 3 * kAmxFloats);
}

// Applies the epilogue to such sums: in tiles of kRows while they fit, and then in lower ones.
template <int kVectors, int kRows = 8>
HWY_NOINLINE void FinishAmxSums(const float* sums, int64_t row, int64_t end, const Target& to) {
  for (; row + kRows <= end; row += kRows, sums += kRows * kLanes) {
    Tile<kRows, kVectors> tile;
    tile.Start(to.bias, to.width);
    OAR_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      const Vec sum = Load(sums + i % kVectors * 2 * kAmxFloats + i / kVectors * kLanes);
      tile.sums[i] = hn::Add(tile.sums[i], sum);
    }
    tile.Finish(to, row * to.ldc);
  }
  if constexpr (kRows > 1) {
    if (row < end) FinishAmxSums<kVectors, LowerTile(kRows)>(sums, row, end, to);
  }
}

template <int kVectors, int kParts>
void MultiplyAmxPanel(const float* converted, const float* panel, int64_t length, int64_t rows,
                      const Target& to) {
  alignas(64) float sums[4 * kAmxFloats];
  for (int64_t row = 0; row < rows; row += 2 * kAmxRows) {
    const int64_t end = std::min(row + 2 * kAmxRows, rows);
    if (end - row > kAmxRows) {
      SumOnAmx<2, kVectors, kParts>(converted + row * length, panel, length, sums);
    } else {
      SumOnAmx<1, kVectors, kParts>(converted + row * length, panel, length, sums);
    }
    FinishAmxSums<kVectors>(sums, row, end, to);
  }
}

template <int kParts>
void MultiplyAmxSlice(const PanelProduct& product, const PackedMatrix& b, const DepthSlice& slice,
                      const Region& block, std::span<const float> /*upcoming*/) {
  for (int64_t i = block.first_panel; i < block.end_panel; ++i) {
    const Panel panel = b.panels()[i];
    const auto multiply =
        panel.width > kLanes ? MultiplyAmxPanel<2, kParts> : MultiplyAmxPanel<1, kParts>;
    multiply(static_cast<const float*>(product.working_memory),
             b.data<float>() + AmxPanelAt<kParts>(b.rows(), b.panels(), slice, panel),
             AmxLength(slice.depth), block.end - block.begin,
             Target(product, panel, block.begin, block.end));
  }
}

template <int kParts>
void MultiplyAmx(const PanelProduct& product, const PackedMatrix& b, const Region& region) {
  const AmxRegisters registers;
  MultiplyInSlices(product, b, region, ConvertForAmx, MultiplyAmxSlice<kParts>);
}

template <int kParts>
constexpr MatrixKernel kAmx{.element = DataType::kBFloat16,
                            .lanes = kLanes,
                            .panel_vectors = 2,
                            .tile_rows = 2 * kAmxRows,
                            .products_per_operation = 64 / kParts,
                            .packed_bytes = AmxBytes<kParts>,
                            .pack = PackAmx<kParts>,
                            .working_bytes = AmxWorkingBytes,
                            .multiply = MultiplyAmx<kParts>};

}  // namespace
}  // namespace oar::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace oar::cpu {

// A smaller layer mostly waits for its memory. The system is asked last, so that a process which
// never gains by the unit stays as it was.
bool AmxPays(int64_t rows, int64_t columns) {
  return Cpu().amx && std::min(rows, columns) >= 48 && os::EnableAmx();
}

template <int kParts>
MatrixKernel AmxKernel(int64_t /*columns*/) {
#if HWY_TARGETS & HWY_AVX3
  return N_AVX3::kAmx<kParts>;
#else
  return {};
#endif
}
template MatrixKernel AmxKernel<1>(int64_t);
template MatrixKernel AmxKernel<2>(int64_t);

}  // namespace oar::cpu
#endif
