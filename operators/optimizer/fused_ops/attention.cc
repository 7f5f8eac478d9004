// Attention as one step, which reads each head where it lies.
#include "operators/kernels/cpu/attention.h"

#include <algorithm>
#include <array>
#include <utility>

#include "framework/core/samplewise.h"
#include "operators/kernels/common/broadcast.h"
#include "operators/kernels/common/matrix_dims.h"
#include "operators/optimizer/fused_ops/cache.h"
#include "operators/optimizer/fused_ops/family.h"
#include "operators/register.h"

namespace oar::fused {
namespace {

// A batch of matrices that slices and transpositions would cut from a tensor.
struct Heads {
  In whole;
  std::vector<int64_t> starts;  // These two have a number for each axis of `whole`.
  std::vector<int64_t> counts;
  std::vector<int64_t> axes;
  int64_t repeats = 1;
  int outer_axis = 0;

  void Make(OpProtoMaker& maker, const std::string& slot, const char* comment) {
    maker.AddInput(whole, slot, comment);
    maker.AddAttr(starts, slot + "_starts", "Where the part that is read starts on each axis.");
    maker.AddAttr(counts, slot + "_counts", "How long it is on each, or -1 for all.");
    maker.AddAttr(axes, slot + "_axes", "The order of its axes. Those left out have one position.");
    maker.AddAttr(repeats, slot + "_repeats", "How many neighbouring heads each one stands for.");
    maker.AddAttr(outer_axis, slot + "_outer_axis", "The axis that is stored as if it came first.");
  }
  int64_t Count(int64_t axis) const { return counts[axis] < 0 ? whole.dim(axis) : counts[axis]; }
  Dims dims() const {
    Dims dims;
    for (const int64_t axis : axes) dims.push_back(Count(axis));
    if (repeats > 1) dims[-3] = MultiplyDims(dims[-3], repeats);
    return dims;
  }
  // Whether axis 0 of `whole` is also the first of `rank`, and each position is one block of
  // memory.
  bool LeadsWithBatch(int rank) const {
    return std::ssize(axes) == rank && axes[0] == 0 && counts[0] < 0 && outer_axis == 0 &&
           (rank > 3 || repeats == 1);
  }
  // With each head once.
  StridedView View() const {
    StridedView view = WithOuterAxis(whole.dims(), outer_axis);
    for (int axis = 0; axis < whole.rank(); ++axis) view.Narrow(axis, starts[axis], Count(axis));
    const Dims strides = std::exchange(view.strides, {});
    view.dims = {};
    for (const int64_t axis : axes) {
      view.dims.push_back(Count(axis));
      view.strides.push_back(strides[axis]);
    }
    return view;
  }
};

struct Attention {
  Heads q;
  Heads k;
  Heads v;
  std::vector<In> biases;
  In window_mask;
  In mask;
  Scalar stated_images = -1;
  Scalar stated_windows = -1;
  Out out;
  float scale = 1;
  float out_scale = 1;
  bool fills_where = true;
  bool broadcasts = true;
  In fill;
  std::vector<int64_t> out_axes;
  trait::Samplewise samplewise;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("out_scale * softmax(scale * Q * transpose(K) + Bias + WindowMask) * V.");
    q.Make(maker, "Q", "Holds the queries, [..., queries, depth].");
    k.Make(maker, "K", "Holds the keys, [..., keys, depth].");
    v.Make(maker, "V", "Holds the values, [..., keys, width].");
    maker.AddInput(biases, "Bias", "Terms that broadcast with the scores.").Optional();
    maker.AddInput(window_mask, "WindowMask", "[windows, heads, queries, keys], for each image.")
        .Optional();
    maker.AddInput(mask, "Mask", "Bools that pick scores, once the biases are added.").Optional();
    maker.AddInput(fill, "Fill", "One number, which takes the place of those scores.").Optional();
    maker.AddAttr(fills_where, "fills_where", "The value with which Mask picks a score.");
    maker.AddAttr(broadcasts, "broadcasts", "If false, the products are bmm's, which do not.");
    maker.AddAttr(stated_images, "images", "How many images a reshape for that mask states, or -1.")
        .OrInput("Images");
    maker.AddAttr(stated_windows, "windows", "How many windows the reshape back states, or -1.")
        .OrInput("Windows");
    maker.AddOutput(out, "Out", "[..., queries, width], transposed by out_axes.");
    maker.AddAttr(scale, "scale", "The factor of the products.");
    maker.AddAttr(out_scale, "out_scale", "The factor of the result.");
    maker.AddAttr(out_axes, "out_axes", "The order of the result's axes.");
    AddTrait(maker, samplewise);
  }

  void InferShape() {
    const Dims queries = q.dims();
    const Dims keys = k.dims();
    const Dims values = v.dims();
    Dims scores = MatricesOf(BroadcastDims(BatchOf(queries), BatchOf(keys)), queries[-2], keys[-2]);
    for (const In& bias : biases) scores = BroadcastDims(scores, bias.dims());
    if (mask) scores = BroadcastDims(scores, mask.dims());
    const bool batches_fit =
        broadcasts || (DimsMatch(queries[0], keys[0]) && DimsMatch(scores[0], values[0]));
    OAR_ENFORCE(
        batches_fit && DimsMatch(queries[-1], keys[-1]) && DimsMatch(scores[-1], values[-2]),
        "the queries ", queries, ", keys ", keys, " and values ", values, " do not fit");
    if (window_mask && scores[0] != kUnknown) CheckWindows(scores[0]);
    const Dims result =
        MatricesOf(BroadcastDims(BatchOf(scores), BatchOf(values)), scores[-2], values[-1]);
    Dims dims;
    for (const int64_t axis : out_axes) dims.push_back(result[axis]);
    out.Set(DataType::kFloat32, dims);
    samplewise = SlotsOfSamples();
  }

  trait::Samplewise SlotsOfSamples() const {
    const int rank = out.rank();
    if (rank < 3 || out_axes[0] != 0 || window_mask || !q.LeadsWithBatch(rank) ||
        !k.LeadsWithBatch(rank) || !v.LeadsWithBatch(rank)) {
      return {};
    }
    const auto has_batch = [rank](const In& term) { return term.rank() == rank; };
    const bool mask_has_batch = mask && has_batch(mask);
    if (std::ranges::all_of(biases, has_batch)) {
      return {mask_has_batch ? "Q K V Bias Mask" : "Q K V Bias", true};
    }
    if (std::ranges::any_of(biases, has_batch)) return {};
    return {mask_has_batch ? "Q K V Mask" : "Q K V", true};
  }

  void CheckWindows(int64_t windows) const {
    const auto allows = [](const Scalar& stated, int64_t count) {
      return !stated.known() || stated.as<int64_t>() == -1 || stated.as<int64_t>() == count;
    };
    const int64_t each = window_mask.dim(-4);
    OAR_ENFORCE(windows % each == 0 && allows(stated_images, windows / each) &&
                    allows(stated_windows, windows),
                windows, " windows do not fit the mask ", window_mask.dims());
  }
};

template <class T>
struct AttentionKernel {
  void Compute(const Attention& op, CpuDevice& device) const {
    const int rank = op.out.rank();
    // Leading dims of 1 come or go.
    const auto in_rank = [rank](StridedView view) {
      while (view.dims.rank() != rank) {
        for (Dims* list : {&view.dims, &view.strides}) {
          list->rank() < rank ? list->Insert(0, 1) : list->Erase(0);
        }
      }
      return view;
    };
    const auto whole = [&](const In& tensor) { return in_rank(StridedView(tensor.dims())); };
    const auto matrices = [&](const Heads& heads) {
      return cpu::StridedMatrices{heads.whole.data<T>(), in_rank(heads.View()), heads.repeats};
    };
    std::array<cpu::StridedMatrices, cpu::Attention::kMostBiases> biases;
    size_t count = 0;
    for (const In& bias : op.biases) biases[count++] = {bias.data<T>(), whole(bias)};
    if (op.window_mask) biases[count++] = {op.window_mask.data<T>(), whole(op.window_mask)};
    cpu::ScoreMask mask;
    if (op.mask) mask = {op.mask.data<bool>(), whole(op.mask), op.fills_where, *op.fill.data<T>()};
    Dims inverse = Dims::Filled(rank, 0);
    for (int axis = 0; axis < rank; ++axis) inverse[op.out_axes[axis]] = axis;
    cpu::Attend(device,
                {matrices(op.q), matrices(op.k), matrices(op.v), std::span(biases).first(count),
                 op.scale, op.out_scale, mask},
                op.out.data<T>(), StridedView(op.out.dims()).Permute(inverse));
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Attention>("oar.attention").Kernels<AttentionKernel>(kCpu, kFloat32);
}

}  // namespace oar::fused
