// Sorting along an axis, whole or in part. A NaN counts as the largest value, and equal values stay
// in the order of their positions.
#include <algorithm>
#include <bit>

#include "operators/math/family.h"
#include "operators/math/reduction.h"

namespace oar::math {
namespace {

// Gives the elements that come from place `first` up to place `last` in each sorted fiber.
struct Sort {
  In x;
  Out out;
  Out indices;
  int64_t axis = -1;
  bool descending = false;
  AxisSplit split;
  int64_t first = 0;
  int64_t last = 0;

  void Declare(OpProtoMaker& maker, std::string_view comment) {
    maker.AddComment(comment);
    maker.AddInput(x, "X", "The tensor to sort.");
    maker.AddOutput(out, "Out", "The values, in order.").Optional();
    maker.AddOutput(indices, "Indices", "Their positions along the axis, as int64.").Optional();
  }

  void CheckCount(int64_t k, int64_t least) const {
    OAR_ENFORCE(k >= least && (k <= split.length || split.length == kUnknown), "k is ", k,
                ", but must be from ", least, " to the length of axis ", axis, " of ", x.dims());
  }

  // The dims of X, with `count` along the axis.
  Dims With(int64_t count) const {
    Dims dims = x.dims();
    if (dims.rank() > 0) dims[axis] = count;
    return dims;
  }

  void SetOutputs(const Dims& dims) const {
    out.Set(x.dtype(), dims);
    indices.Set(DataType::kInt64, dims);
    ShareLoDIfRowsMatch(out, x);
    ShareLoDIfRowsMatch(indices, x);
  }
};

struct ArgSort : Sort {
  void Make(OpProtoMaker& maker) {
    Declare(maker, "Sorts along an axis. The sort is stable, and NaN is the largest value.");
    maker.AddAttr(axis, "axis", "The axis to sort along.");
    maker.AddAttr(descending, "descending", "Whether the largest comes first.");
    maker.IgnoreAttrs({"stable"});
  }
  void InferShape() {
    split = AxisSplit::Of(x.dims(), axis);
    last = split.length;
    SetOutputs(x.dims());
  }
};

struct TopK : Sort {
  Scalar k = 1;

  TopK() { descending = true; }
  void Make(OpProtoMaker& maker) {
    Declare(maker, "The k most extreme elements along an axis, by default the last.");
    maker.AddAttr(k, "k", "How many.").OrInput("K");
  }
  void InferShape() {
    split = AxisSplit::Of(x.dims(), axis);
    last = k.known() ? k.as<int64_t>() : kUnknown;
    if (k.known()) CheckCount(last, x.rank() == 0 ? 1 : 0);
    SetOutputs(With(last));
  }
};

struct TopKV2 : TopK {
  void Make(OpProtoMaker& maker) {
    TopK::Make(maker);
    maker.AddAttr(axis, "axis", "The axis to search along.");
    maker.AddAttr(descending, "largest", "Whether to take the largest, or the smallest.");
    maker.IgnoreAttrs({"sorted"});
  }
};

struct KthValue : Sort {
  int64_t k = 1;
  bool keep_axis = false;

  void Make(OpProtoMaker& maker) {
    Declare(maker, "The k-th smallest element along an axis.");
    maker.AddAttr(k, "k", "Which one, counting from 1.");
    maker.AddAttr(axis, "axis", "The axis to search along.");
    maker.AddAttr(keep_axis, "keepdim", "Whether that axis stays, as a dim of 1.");
  }
  void InferShape() {
    split = AxisSplit::Of(x.dims(), axis);
    CheckCount(k, 1);
    first = k - 1;
    last = k;
    SetOutputs(Reduction(x.dims(), {&axis, 1}).ResultDims(keep_axis));
  }
};

// Every dtype is sorted as these.
struct Entry {
  int64_t key;
  int64_t position;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }
};

// An integer that is ordered as `x` is.
template <class T>
int64_t KeyOf(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    const auto bits = std::bit_cast<int64_t>(static_cast<double>(x));
    return IsNan(x) ? INT64_MAX : bits < 0 ? INT64_MIN - bits : bits;
  }
}

// Puts the right entries, in order, from `first` up to `last`.
void SortPart(Entry* entries, int64_t count, int64_t first, int64_t last) {
  constexpr int64_t kFew = 64;  // A heap wins while most entries never enter it.
  if (last <= count / kFew) return std::partial_sort(entries, entries + last, entries + count);
  if (last < count) std::nth_element(entries, entries + last - 1, entries + count);
  if (first + 1 < last || last == count) std::sort(entries, entries + last);
}

template <class T>
struct SortKernel {
  static void Compute(const Sort& op, CpuDevice& device) {
    constexpr int64_t kCost = 8;
    const AxisSplit& split = op.split;
    const AxisSplit result{split.outer, op.last - op.first, split.inner};
    const int64_t flip = op.descending ? -1 : 0;
    const T* x = op.x.data<T>();
    T* out = op.out.data<T>();
    auto* indices = op.indices.data<int64_t>();
    // Each task has its own entries, so a single long fiber does not take room for every thread.
    const int64_t tasks = std::min<int64_t>(device.threads(), split.fibers());
    const int64_t share = (split.fibers() + tasks - 1) / tasks;
    Scratch scratch(device);
    auto* room = scratch.Take<Entry>(tasks * split.length);
    const auto sort_share = [&](int64_t task) {
      Entry* entries = room + task * split.length;
      for (int64_t fiber = task * share; fiber < std::min((task + 1) * share, split.fibers());
           ++fiber) {
        const T* from = x + split.StartOf(fiber);
        for (int64_t i = 0; i < split.length; ++i) {
          entries[i] = {KeyOf(from[i * split.inner]) ^ flip, i};
        }
        SortPart(entries, split.length, op.first, op.last);
        for (int64_t i = op.first, at = result.StartOf(fiber); i < op.last;
             ++i, at += split.inner) {
          if (out != nullptr) out[at] = from[entries[i].position * split.inner];
          if (indices != nullptr) indices[at] = entries[i].position;
        }
      }
    };
    device.ForEach(tasks, sort_share, share * split.length * kCost);
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<ArgSort>("argsort").Kernels<SortKernel>(kCpu, kNumberTypes);
  registry.Op<TopK>("top_k").Kernels<SortKernel>(kCpu, kNumberTypes);
  registry.Op<TopKV2>("top_k_v2").Kernels<SortKernel>(kCpu, kNumberTypes);
  registry.Op<KthValue>("kthvalue").Kernels<SortKernel>(kCpu, kNumberTypes);

  registry.AddPaddle3Rows({
      {"topk", "top_k_v2", "X @k", "Out Indices"},
      {"argsort kthvalue", "*", "X", "Out Indices"},
  });
}

}  // namespace oar::math
