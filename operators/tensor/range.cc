// Ops whose elements follow from their positions: ramps, diagonals, triangles and one-hot rows.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include "oar/registry.h"
#include "operators/kernels/common/word.h"
#include "operators/tensor/family.h"
#include "operators/tensor/for_each.h"
#include "operators/tensor/indexing.h"

namespace oar {
namespace {

struct Range {
  In start;
  In end;
  In step;
  Out out;
  DataType dtype = DataType::kUndefined;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Numbers a step apart.");
    maker.AddInput(start, "Start", "The first.").DecidesShape();
    maker.AddInput(end, "End", "What they stop before.").DecidesShape();
    maker.AddInput(step, "Step", "The step, which may be negative.").DecidesShape();
    maker.AddOutput(out, "Out", "A vector; empty if the step leads away from the end.")
        .SelectsKernel();
    maker.AddAttr(dtype, "dtype", "Its type; by default that of Start.");
  }

  void InferShape() const {
    const bool known = start.has_data() && end.has_data() && step.has_data();
    out.Set(dtype == DataType::kUndefined ? start.dtype() : dtype, {known ? Count() : kUnknown});
  }

  int64_t Count() const {
    OAR_ENFORCE(step.scalar() != Number(0), "the step is 0");
    // Wide enough that integers divide exactly. Floats round as they do in their own type.
    const auto rounded = [this](long double value) -> long double {
      if (start.dtype() == DataType::kFloat32) return static_cast<float>(value);
      return start.dtype() == DataType::kFloat64 ? static_cast<double>(value) : value;
    };
    const auto wide = [&](const In& in) -> long double {
      if (start.scalar().is_integer()) return in.scalar().as<int64_t>();
      return rounded(in.scalar().as<double>());
    };
    const long double count = std::ceil(rounded(rounded(wide(end) - wide(start)) / wide(step)));
    OAR_ENFORCE(count < INT64_MAX, "the range from ", start.scalar(), " to ", end.scalar(),
                " in steps of ", step.scalar(), " has no end");
    return count > 0 ? static_cast<int64_t>(count) : 0;
  }
};

template <class T>
struct StepForward {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

  T* out;
  Wrapping start;
  Wrapping step;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    out[i] = static_cast<T>(start + static_cast<Wrapping>(i) * step);
  }
};

template <class T>
struct RangeKernel {
  void Compute(const Range& op, Device& device) const {
    using Wrapping = typename StepForward<T>::Wrapping;
    ForEachOn(device, op.out.numel(),
              StepForward<T>{op.out.data<T>(), static_cast<Wrapping>(op.start.scalar().as<T>()),
                             static_cast<Wrapping>(op.step.scalar().as<T>())});
  }
};

struct Linspace {
  In start;
  In stop;
  In num;
  Out out;
  DataType dtype = DataType::kUndefined;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Evenly spaced numbers.");
    maker.AddInput(start, "Start", "The first.").OnHost();
    maker.AddInput(stop, "Stop", "The last.").OnHost();
    maker.AddInput(num, "Num", "How many.").DecidesShape();
    maker.AddOutput(out, "Out", "A vector.").SelectsKernel();
    maker.AddAttr(dtype, "dtype", "Its type; by default that of Start.");
  }
  void InferShape() const {
    const int64_t count = num.has_data() ? num.scalar().as<int64_t>() : kUnknown;
    OAR_ENFORCE(count >= 0 || !num.has_data(), "Num cannot be ", count);
    out.Set(dtype == DataType::kUndefined ? start.dtype() : dtype, {count});
  }
};

// Each half counts from its own end, so both ends are exact.
template <class T>
struct StepInward {
  T* out;
  T start;
  T stop;
  int64_t count;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t last = count - 1;
    if (i == 0 || i == last) {
      out[i] = i == 0 ? start : stop;
      return;
    }
    const auto from = static_cast<double>(start);
    const auto to = static_cast<double>(stop);
    const double step = (to - from) / static_cast<double>(last);
    const double value = i < count / 2 ? from + step * static_cast<double>(i)
                                       : to - step * static_cast<double>(last - i);
    // The largest int64 values round up to a double that does not convert back.
    out[i] = std::is_integral_v<T> && value >= 0x1p63 ? stop : static_cast<T>(value);
  }
};

template <class T>
struct LinspaceKernel {
  void Compute(const Linspace& op, Device& device) const {
    ForEachOn(device, op.out.numel(),
              StepInward<T>{op.out.data<T>(), op.start.scalar().as<T>(), op.stop.scalar().as<T>(),
                            op.out.numel()},
              8);
  }
};

// Clears a tensor of any dtype, and then lets a functor put ones in it.
struct Ones {
  std::byte* out;
  int64_t size;
  alignas(Complex128) std::byte one[sizeof(Complex128)];

  Ones(const Out& tensor, Device& device)
      : out(static_cast<std::byte*>(tensor.raw())),
        size(static_cast<int64_t>(SizeOf(tensor.dtype()))),
        one{} {
    device.Fill(std::span(out, tensor.bytes()), std::byte{0});
    Number(1).Store(one, tensor.dtype());
  }

  OAR_HOST_DEVICE void Put(int64_t element) const {
    for (int64_t i = 0; i < size; ++i) out[element * size + i] = one[i];
  }
};

struct Eye {
  Out out;
  Scalar rows = 0;
  Scalar columns = -1;
  DataType dtype = DataType::kFloat32;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("A matrix of zeros, with ones on its diagonal.");
    maker.AddOutput(out, "Out", "The matrix.");
    maker.AddAttr(rows, "num_rows", "Its rows.").Required();
    maker.AddAttr(columns, "num_columns", "Its columns; -1 means as many.");
    maker.AddAttr(dtype, "dtype", "Its type.");
  }
  void InferShape() const {
    if (!rows.known() || !columns.known()) return out.Set(dtype, {kUnknown, kUnknown});
    const auto height = rows.as<int64_t>();
    const auto width = columns.as<int64_t>();
    OAR_ENFORCE(height >= 0 && width >= -1, "a matrix cannot be ", height, " by ", width);
    out.Set(dtype, {height, width == -1 ? height : width});
  }
};

struct MarkDiagonal {
  Ones ones;
  int64_t columns;

  OAR_HOST_DEVICE void operator()(int64_t row) const { ones.Put(row * columns + row); }
};

struct EyeKernel {
  static void Compute(const Eye& op, Device& device) {
    ForEachOn(device, std::min(op.out.dim(0), op.out.dim(1)),
              MarkDiagonal{{op.out, device}, op.out.dim(1)}, 8);
  }
};

struct OneHotV2 {
  In x;
  Out out;
  Scalar depth = -1;
  DataType dtype = DataType::kFloat32;
  bool allow_out_of_range = false;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("For each index, a row of zeros with a one at that position.");
    maker.AddInput(x, "X", "The indices. For one_hot, the last dim is 1 and the rows replace it.");
    maker.AddOutput(out, "Out", "The rows, along the last axis, with the LoD of X.");
    maker.AddAttr(depth, "depth", "The length of a row.").OrInput("depth_tensor");
    maker.AddAttr(dtype, "dtype", "The type of Out.");
    maker.AddAttr(allow_out_of_range, "allow_out_of_range",
                  "Whether an index outside the row gives all zeros, and not an error.");
  }
  void InferShape() const { SetRowsAfter(x.dims()); }

  void SetRowsAfter(Dims dims) const {
    CheckIsIndex(x);
    dims.push_back(depth.known() ? depth.as<int64_t>() : kUnknown);
    OAR_ENFORCE(!depth.known() || dims[-1] > 0, "the depth must be above 0, but is ", dims[-1]);
    out.Set(dtype, dims);
    ShareLoDIfRowsMatch(out, x);
  }
};

struct OneHot : OneHotV2 {
  void InferShape() const {
    OAR_ENFORCE(x.rank() > 0 && DimsMatch(x.dim(-1), 1), "the last dim of X must be 1, but X is ",
                x.dims());
    SetRowsAfter(x.dims().Slice(0, x.rank() - 1));
  }
};

struct MarkIndex {
  Ones ones;
  IndexReader index;
  IndexCheck check;
  int64_t depth;
  bool allow_out_of_range;

  OAR_HOST_DEVICE void operator()(int64_t row) const {
    const int64_t column = index[row];
    if (allow_out_of_range ? column >= 0 && column < depth : check(column, depth)) {
      ones.Put(row * depth + column);
    }
  }
};

struct OneHotKernel {
  static void Compute(const OneHotV2& op, Device& device) {
    ForEachOn(device, op.x.numel(),
              MarkIndex{{op.out, device},
                        {op.x.raw(), op.x.dtype() == DataType::kInt64},
                        device.CheckIndex("the index"),
                        op.out.dim(-1),
                        op.allow_out_of_range},
              8);
  }
};

struct TrilTriu {
  In x;
  Out out;
  int diagonal = 0;
  bool lower = false;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Keeps a triangle of each matrix, and clears the rest.");
    maker.AddInput(x, "X", "Matrices, on the last two axes.");
    maker.AddOutput(out, "Out", "The triangles, with the LoD of X.").MayOverwrite(x);
    maker.AddAttr(diagonal, "diagonal", "The last diagonal kept, counted up from the main one.");
    maker.AddAttr(lower, "lower", "Whether the part below it is kept, and not that above.");
  }
  void InferShape() const {
    OAR_ENFORCE(x.rank() >= 2, "X must hold matrices, but is ", x.dims());
    out.SetLike(x);
    out.ShareLoD(x);
  }
};

// A piece of one row of a matrix.
template <class W>
struct KeepTriangle {
  const W* x;
  W* out;
  int64_t rows;
  int64_t row_words;
  int64_t element_words;
  int64_t piece_words;
  int64_t diagonal;
  bool lower;

  OAR_HOST_DEVICE void operator()(int64_t piece) const {
    const int64_t first = piece * piece_words;
    const int64_t row = first / row_words;
    const int64_t edge =
        row * row_words + (row % rows + diagonal + (lower ? 1 : 0)) * element_words;
    for (int64_t i = first; i < first + piece_words; ++i) out[i] = (i < edge) == lower ? x[i] : W{};
  }
};

struct TrilTriuKernel {
  static void Compute(const TrilTriu& op, Device& device) {
    const size_t size = SizeOf(op.x.dtype());
    const auto addresses =
        reinterpret_cast<uintptr_t>(op.x.raw()) | reinterpret_cast<uintptr_t>(op.out.raw());
    VisitWidestWord(addresses | size, [&](auto word) {
      using W = decltype(word);
      const auto element_words = static_cast<int64_t>(size / sizeof(W));
      const int64_t row_words = op.x.dim(-1) * element_words;
      const int64_t piece_words = device.place().kind == PlaceKind::kCpu ? row_words : 1;
      ForEachOn(device, op.x.numel() * element_words / piece_words,
                KeepTriangle<W>{static_cast<const W*>(op.x.raw()), static_cast<W*>(op.out.raw()),
                                op.x.dim(-2), row_words, element_words, piece_words, op.diagonal,
                                op.lower},
                piece_words);
    });
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Range>("range").Kernels<RangeKernel>(kAllPlaces, kNumberTypes);
  registry.Op<Linspace>("linspace").Kernels<LinspaceKernel>(kAllPlaces, kNumberTypes);
  registry.Op<Eye>("eye").Kernel<EyeKernel>(kAllPlaces);
  registry.Op<OneHot>("one_hot").Kernel<OneHotKernel>(kAllPlaces);
  registry.Op<OneHotV2>("one_hot_v2").Kernel<OneHotKernel>(kAllPlaces);
  registry.Op<TrilTriu>("tril_triu").Kernel<TrilTriuKernel>(kAllPlaces);

  registry.AddPaddle3Rows({
      {"arange", "range", "Start End Step"},
      {"linspace", "*", "Start Stop Num"},
      {"eye", "*", "@num_rows @num_columns"},
      {"tril", "tril_triu", "X", "Out", "lower=1"},
      {"triu", "tril_triu", "X", "Out", "lower=0"},
      {"one_hot", "*_v2", "X @depth"},
  });
}

}  // namespace oar
