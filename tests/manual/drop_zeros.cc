// The op with a LoD of its own, from docs/writing-operators.md.
#include <algorithm>

#include "oar/registry.h"

namespace oar {
namespace {

struct DropZeros {
  In x;
  Out out;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Removes the zeros from each sequence.");
    maker.AddInput(x, "X", "Tokens, [T, 1], with a LoD of one level.").DecidesShape();
    maker.AddOutput(out, "Out", "The tokens that are left.");
  }
  void InferShape() const {
    OAR_ENFORCE(x.lod().levels() == 1 && x.rank() == 2 && DimsMatch(x.dim(1), 1),
                "X must be [T, 1] with a LoD of one level, but is ", x.dims());
    LoD& lod = out.NewLoD();
    if (!x.has_data()) {  // At load, the level has no offsets yet.
      lod.AddLevel({});
      return out.Set(x.dtype(), {kUnknown, 1});
    }
    const int64_t* tokens = x.data<int64_t>();
    const std::span<const int64_t> offsets = x.lod()[0];
    lod.AddLevel();
    for (size_t i = 1; i < offsets.size(); ++i) {
      const int64_t zeros = std::count(tokens + offsets[i - 1], tokens + offsets[i], 0);
      lod.AddSequence(offsets[i] - offsets[i - 1] - zeros);
    }
    out.Set(x.dtype(), {lod[0].back(), 1});
  }
};

template <class T>
struct DropZerosKernel {
  void Compute(const DropZeros& op, CpuDevice& /*device*/) const {
    const std::span<const T> tokens = op.x.span<T>();
    std::remove_copy(tokens.begin(), tokens.end(), op.out.data<T>(), 0);
  }
};

}  // namespace

OAR_PLUGIN(registry) {
  registry.Op<DropZeros>("drop_zeros").Kernels<DropZerosKernel>(kCpu, Types<int64_t>());
}

}  // namespace oar
