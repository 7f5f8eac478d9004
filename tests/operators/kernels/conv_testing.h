// A convolution to test, and the plain loop that it must match.
#pragma once

#include <array>
#include <optional>

#include "operators/kernels/cpu/conv_methods.h"
#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {

struct Case {
  FilterShape filter;
  int64_t height;
  int64_t width;
  std::array<int64_t, 4> pads;  // Top, bottom, left, right.
  bool planar = false;
  bool transposed = false;
  int64_t batch = 2;
  bool packed = true;
  int64_t zeros_from = -1;                // The column from which the inputs are 0, if any.
  std::optional<ConvMethod> method = {};  // For images that are too small for it to be chosen.

  int64_t OutSize(const FilterAxis& axis, int64_t in, int64_t padding) const {
    return transposed ? (in - 1) * axis.stride + axis.extent() - padding
                      : (in + padding - axis.extent()) / axis.stride + 1;
  }
};

// The input coordinate that `tap` joins to output coordinate `at`, or -1.
inline int64_t Source(const Case& c, const FilterAxis& axis, int64_t pad, int64_t at, int64_t tap) {
  if (!c.transposed) return at * axis.stride + tap * axis.dilation - pad;
  const int64_t spread = at + pad - tap * axis.dilation;
  return spread >= 0 && spread % axis.stride == 0 ? spread / axis.stride : -1;
}

// Unless `size` is null, it gets the size of the window: the sum of each input's magnitude
// times its entry in `worths`, which are laid out like the weights.
inline double PlainSum(const Case& c, const ConvArgs& args, const float* weights, int64_t index,
                       const float* worths = nullptr, double* size = nullptr) {
  const FilterShape& f = c.filter;
  const int64_t output = index % f.outputs;
  const int64_t pixel = index / f.outputs % args.out.pixels();
  const float* image = args.in.Row(index / f.outputs / args.out.pixels(), 0);
  const int64_t inputs = f.inputs / f.groups;
  const int64_t first = output / (f.outputs / f.groups) * inputs;
  const int64_t taps = f.y.size * f.x.size;
  double sum = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const int64_t y = Source(c, f.y, args.pad_top, pixel / args.out.width, tap / f.x.size);
    const int64_t x = Source(c, f.x, args.pad_left, pixel % args.out.width, tap % f.x.size);
    if (y < 0 || y >= c.height || x < 0 || x >= c.width) continue;
    for (int64_t i = 0; i < inputs; ++i) {
      const int64_t at = c.planar ? ((first + i) * c.height + y) * c.width + x
                                  : (y * c.width + x) * f.inputs + first + i;
      const int64_t pair = c.transposed ? i * f.outputs + output : output * inputs + i;
      sum += double{image[at]} * weights[pair * taps + tap];
      if (size == nullptr) continue;
      *size += std::abs(double{image[at]}) * worths[pair * taps + tap];
    }
  }
  return sum;
}

inline bool TransformsPay(const FilterShape& f, const ConvArgs& args) {
  if (SuitsFourier(f)) return FourierPays(f, args);
  return f.y.size == 1 ? Winograd1DPays(f, args) : WinogradPays(f, args);
}

// Returns whether a method with transforms pays for the images.
inline bool Check(CpuDevice& device, const Case& c) {
  static int calls = 0;
  const FilterShape& f = c.filter;
  ConvArgs args{{nullptr, c.batch, c.height, c.width, f.inputs},
                {nullptr, c.batch, c.OutSize(f.y, c.height, c.pads[0] + c.pads[1]),
                 c.OutSize(f.x, c.width, c.pads[2] + c.pads[3]), f.outputs},
                c.pads[0],
                c.pads[2],
                {},
                c.planar};
  const Array in(args.in.size());
  const Array out(args.out.size());
  const Array residual(out.size());
  const Array bias(f.outputs);
  const Array factors(f.outputs);
  const float* scales = calls % 2 == 0 ? factors.data() : nullptr;
  const Array weights(f.inputs / f.groups * f.outputs * f.y.size * f.x.size);
  for (int64_t i = 0; i < in.size() && c.zeros_from >= 0; ++i) {
    if (i / f.inputs % c.width >= c.zeros_from) in[i] = 0;
  }
  args.in.data = in.data();
  args.out.data = out.data();
  args.epilogue = {++calls % 5 != 0 ? bias.data() : nullptr,
                   calls % 3 == 0 && !c.transposed ? residual.data() : nullptr, NextActivation()};
  std::vector<double> expected(out.size());
  for (int64_t i = 0; i < out.size(); ++i) {
    double sum = PlainSum(c, args, weights.data(), i);
    if (scales != nullptr) sum *= scales[i % f.outputs];
    if (args.epilogue.bias != nullptr) sum += bias[i % f.outputs];
    if (args.epilogue.residual != nullptr) sum += residual[i];
    expected[i] = Reference(args.epilogue.activation, sum);
  }
  const CpuDevice loader(1);  // The weights do not count against the limit of `device`.
  if (c.transposed) {
    TransposedConvFilter(loader, weights.data(), f, scales).Run(device, args);
  } else if (c.packed) {
    const ConvFilter filter(loader, weights.data(), f, scales);
    filter.Run(device, c.method.value_or(filter.ChooseMethod(device, args)), args);
  } else {
    ConvUnpacked(device, weights.data(), f, scales, args);
  }
  EXPECT_TRUE(Near(out, expected, 1e-4))
      << f.inputs << " to " << f.outputs << " channels, filter " << f.y.size << "x" << f.x.size
      << ", stride " << f.x.stride << ", image " << c.height << "x" << c.width;
  return TransformsPay(f, args);
}

inline Case Fourier(const FilterShape& filter, int64_t height, int64_t width,
                    std::array<int64_t, 4> pads, int64_t batch = 1) {
  return {filter, height, width, pads, false, false, batch, true, -1, ConvMethod::kFourier};
}

}  // namespace oar::cpu
