// Numbers a step apart.
#include <cmath>
#include <type_traits>

#include "oar/registry.h"
#include "operators/tensor/for_each.h"

namespace oar {
namespace {

struct Range {
  In start;
  In end;
  In step;
  Out out;
  DataType dtype = DataType::kUndefined;
  bool includes_end = false;

  void Make(OpProtoMaker& maker) {
    maker.AddComment("Numbers a step apart.");
    maker.AddInput(start, "Start", "The first.").DecidesShape();
    maker.AddInput(end, "End", includes_end ? "What they do not pass." : "What they stop before.")
        .DecidesShape();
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
    const long double steps = rounded(rounded(wide(end) - wide(start)) / wide(step));
    const long double count = includes_end ? std::floor(steps) + 1 : std::ceil(steps);
    OAR_ENFORCE(count < INT64_MAX, "the range from ", start.scalar(), " to ", end.scalar(),
                " in steps of ", step.scalar(), " has no end");
    return count > 0 ? static_cast<int64_t>(count) : 0;
  }
};

struct RangeV2 : Range {
  RangeV2() { includes_end = true; }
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

}  // namespace

OAR_REGISTER(registry) {
  registry.Op<Range>("range").Kernels<RangeKernel>(kAllPlaces, kNumberTypes);
  registry.Op<RangeV2>("range_v2").Kernels<RangeKernel>(kAllPlaces, kNumberTypes);

  registry.AddPaddle3Rows({
      {"arange", "range", "Start End Step"},
      {"range_v2", "*", "Start End Step"},
  });
}

}  // namespace oar
