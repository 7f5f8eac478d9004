// Pooling and resizing of channels-last images.
#include "operators/kernels/common/broadcast.h"
#include "operators/kernels/cpu/channels.h"
#include "operators/kernels/cpu/pooling.h"
#include "operators/kernels/cpu/resize.h"
#include "operators/nn/interpolate.h"
#include "operators/nn/pool.h"
#include "operators/optimizer/fused_ops/family.h"

namespace oar::fused {
namespace {

// `entry(i)` for each i below `count`.
template <class Entry>
auto* Tabulate(Scratch& scratch, int64_t count, const Entry& entry) {
  auto* table = scratch.Take<decltype(entry(0))>(count);
  for (int64_t i = 0; i < count; ++i) table[i] = entry(i);
  return table;
}

cpu::PoolRange RangeOf(const PoolSpan& span) {
  if (span.end <= span.begin) return {0, 0, span.counted};
  return {span.begin, span.end, span.counted};
}

struct Pool : Pool2D {
  trait::ChannelsLast layouts{"X Out"};

  void Make(OpProtoMaker& maker) {
    Pool2D::Make(maker);
    AddTrait(maker, layouts);
  }
};

template <class T>
struct PoolKernel {
  void Compute(const Pool2D& op, CpuDevice& device) const {
    const PoolGeometry& pool = op.geometry;
    Scratch scratch(device);
    (op.kind == Pool2D::Kind::kMax ? cpu::MaxPool : cpu::AveragePool)(
        device, View(op.x.data<T>(), pool.in), View(op.out.data<T>(), pool.out),
        Tabulate(scratch, pool.out.height, [&](int64_t y) { return RangeOf(pool.Rows(y)); }),
        Tabulate(scratch, pool.out.width, [&](int64_t x) { return RangeOf(pool.Columns(x)); }));
  }
};

// Nearest or bilinear. The nearest may also be the last step of a feature pyramid's level.
template <bool kV2>
struct Resize : Interpolate {
  In base;
  In gate;
  In lod_source;
  trait::ChannelsLast layouts{"X Base Gate Out"};

  Resize() { v2 = kV2; }
  void Make(OpProtoMaker& maker) {
    OutputMaker result = Interpolate::Make(maker);
    maker.AddInput(base, "Base", "Images to add to the result.").Optional();
    result.MayOverwrite(base);
    maker.AddInput(gate, "Gate", "What to multiply Base by first.").Optional();
    maker.AddInput(lod_source, "LoDSource", "What the result takes its LoD from.")
        .Optional()
        .ShapeOnly();
    AddTrait(maker, layouts);
  }
  void InferShape() {
    Interpolate::InferShape();
    if (lod_source) out.ShareLoD(lod_source);
    if (base) BroadcastWith(out, Gated());
  }
  Dims Gated() const { return gate ? BroadcastDims(base.dims(), gate.dims()) : base.dims(); }
};

template <class T>
struct ResizeKernel {
  template <bool kV2>
  void Compute(const Resize<kV2>& op, CpuDevice& device) const {
    const ImageShape& sizes = op.geometry.out;
    const bool plain = op.base.dims() == sizes.dims() &&
                       (!op.gate || op.gate.dims() == Dims{sizes.batch, sizes.channels, 1, 1});
    if (!op.base || plain) {
      return Sample(op, device, op.out.template data<T>(),
                    {op.base.template data<T>(), op.gate.template data<T>()});
    }
    // The sum or the product has turned out to broadcast.
    Scratch scratch(device);
    T* resized = scratch.Take<T>(sizes.numel());
    Sample(op, device, resized, {});
    cpu::ConstImages base = Read(op.base);
    if (op.gate) {
      const Dims dims = op.Gated();
      const ImageShape product{dims[0], dims[1], dims[2], dims[3]};
      T* gated = scratch.Take<T>(dims.numel());
      cpu::CombineImages(device, cpu::BinaryOp::kMul, base, Read(op.gate), {},
                         View(gated, product));
      base = View<const T>(gated, product);
    }
    cpu::CombineImages(device, cpu::BinaryOp::kAdd, base, View<const T>(resized, sizes), {},
                       Write(op.out));
  }

  static void Sample(const Interpolate& op, CpuDevice& device, T* out, const cpu::Blend& blend) {
    const InterpolationGeometry& map = op.geometry;
    const bool nearest =
        op.method == InterpolationMethod::kNearest || op.x.dims() == map.out.dims();
    Scratch scratch(device);
    const auto samples = [&](const InterpolationAxis& axis, int64_t count) {
      return Tabulate(scratch, count, [&](int64_t i) {
        if (nearest) return cpu::Sample{axis.Nearest(i)};
        const InterpolationAxis::Blend at = axis.Linear(i);
        return cpu::Sample{at.low, at.high, at.weight};
      });
    };
    const cpu::Sample* rows = samples(map.rows, map.out.height);
    const cpu::Sample* columns = samples(map.columns, map.out.width);
    const cpu::ConstImages in = View(op.x.data<T>(), map.in);
    nearest ? cpu::ResizeNearest(device, in, View(out, map.out), rows, columns, blend)
            : cpu::ResizeBilinear(device, in, View(out, map.out), rows, columns);
  }
};

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Pool>("oar.pool2d").Kernels<PoolKernel>(kCpu, kFloat32);
  registry.Op<Resize<false>>("oar.resize").Kernels<ResizeKernel>(kCpu, kFloat32);
  registry.Op<Resize<true>>("oar.resize_v2").Kernels<ResizeKernel>(kCpu, kFloat32);
}

}  // namespace oar::fused
