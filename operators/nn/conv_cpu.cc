// Convolution as a matrix product of the filter with patches of the input, which are laid out for a
// band of output rows at a time: one row for each channel and tap, one column for each output.
#include "operators/kernels/common/matmul.h"
#include "operators/nn/conv.h"

namespace oar {
namespace {

struct Band {
  int64_t image;
  int64_t first_row;
  int64_t rows;
  int64_t pixels;
};

// Calls `body(band, patches)` on bands that cover the output, with room for their patches.
template <class T, class Body>
void ForEachBand(CpuDevice& device, const ConvGeometry& conv, const Body& body) {
  constexpr int64_t kBandElements = 1 << 18;
  const int64_t per_row = Dims{conv.in.channels, conv.window.taps(), conv.out.width}.numel();
  const int64_t most = std::clamp<int64_t>(kBandElements / per_row, 1, conv.out.height);
  Scratch scratch(device);
  T* patches = scratch.Take<T>(most * per_row);
  for (int64_t image = 0; image < conv.out.batch; ++image) {
    for (int64_t row = 0; row < conv.out.height; row += most) {
      const int64_t rows = std::min(most, conv.out.height - row);
      body(Band{image, row, rows, rows * conv.out.width}, patches);
    }
  }
}

// Neighbouring outputs for which one tap of one channel lies inside the image.
struct Run {
  int64_t channel;
  int64_t tap;     // Counted over all channels.
  int64_t pixel;   // The first output, counted within the band.
  int64_t source;  // The input that it reads.
  int64_t step;    // To the input that the next one reads.
  int64_t count;
};

// The first output column at which `tap` reads column `x` or a later one.
int64_t FirstReaching(const ConvGeometry& conv, int64_t tap, int64_t x) {
  const WindowAxis& axis = conv.window.columns;
  return std::clamp<int64_t>((x - axis.Source(0, tap) + axis.stride - 1) / axis.stride, 0,
                             conv.out.width);
}

// Each channel stays on one thread.
template <class Visit>
void ForEachRun(CpuDevice& device, const ConvGeometry& conv, const Band& band, const Visit& visit) {
  const Window& window = conv.window;
  const auto visit_channel = [&](int64_t channel) {
    for (int64_t j = 0; j < window.columns.size; ++j) {
      const int64_t first = FirstReaching(conv, j, 0);
      const int64_t count = FirstReaching(conv, j, conv.in.width) - first;
      for (int64_t i = 0; i < window.rows.size && count > 0; ++i) {
        for (int64_t row = 0; row < band.rows; ++row) {
          const int64_t y = window.rows.Source(band.first_row + row, i);
          const int64_t x = window.columns.Source(first, j);
          if (!conv.in.Contains(y, x)) continue;
          visit(Run{channel, (channel * window.rows.size + i) * window.columns.size + j,
                    row * conv.out.width + first,
                    conv.in.Plane(band.image, channel) + conv.in.Offset(y, x),
                    count > 1 ? conv.in.Offset(0, window.columns.stride) : 0, count});
        }
      }
    }
  };
  device.ForEach(conv.in.channels, visit_channel, window.taps() * band.pixels);
}

// With one filter for each channel, laying out patches would cost more than using them.
template <class T>
void ConvolveDepthwise(CpuDevice& device, const ConvGeometry& conv, const T* in, const T* filter,
                       T* out) {
  device.Fill(std::span(out, conv.out.numel()), T{});
  const int64_t step = conv.out.pixel_stride();
  for (int64_t image = 0; image < conv.out.batch; ++image) {
    ForEachRun(device, conv, {image, 0, conv.out.height, conv.out.pixels()}, [=](const Run& run) {
      T* sums = out + conv.out.Plane(image, run.channel) + run.pixel * step;
      const T weight = filter[run.tap];
      for (int64_t i = 0; i < run.count; ++i)
        sums[i * step] += weight * in[run.source + i * run.step];
    });
  }
}

// The three matrices of each group.
template <class T>
struct Groups {
  Groups(const ConvGeometry& conv, const Band& band, const T* weights, const T* columns,
         const T* output)
      : depth(conv.group_inputs() * conv.window.taps()),
        offset(conv.out.Plane(band.image, 0) + conv.out.Offset(band.first_row, 0)),
        filter{weights, depth, false, conv.group_outputs() * depth},
        patches{columns, band.pixels, false, depth * band.pixels},
        out{output + offset, conv.out.channels_last() ? conv.out.channels : conv.out.pixels(),
            conv.out.channels_last(), conv.out.Plane(0, conv.group_outputs())} {}

  int64_t depth;
  int64_t offset;     // Of the band in the output.
  Factor<T> filter;   // Outputs by depth.
  Factor<T> patches;  // Depth by pixels.
  Factor<T> out;      // Outputs by pixels.
};

template <class T>
Factor<T> Transposed(Factor<T> factor) {
  factor.transposed = !factor.transposed;
  return factor;
}

}  // namespace

template <class T>
void Convolve(CpuDevice& device, const ConvGeometry& conv, const T* in, const T* filter, T* out) {
  if (conv.group_inputs() == 1 && conv.group_outputs() == 1) {
    return ConvolveDepthwise(device, conv, in, filter, out);
  }
  ForEachBand<T>(device, conv, [&](const Band& band, T* patches) {
    device.Fill(std::span(patches, conv.in.channels * conv.window.taps() * band.pixels), T{});
    ForEachRun(device, conv, band, [=](const Run& run) {
      T* patch = patches + run.tap * band.pixels + run.pixel;
      if (run.step == 1) {
        std::copy_n(in + run.source, run.count, patch);
      } else {
        for (int64_t i = 0; i < run.count; ++i) patch[i] = in[run.source + i * run.step];
      }
    });
    const Groups<T> g(conv, band, filter, patches, out);
    MatrixProduct<T> product{
        conv.group_outputs(), band.pixels,        g.depth,    g.filter, g.patches, out + g.offset,
        g.out.stride,         g.out.batch_stride, conv.groups};
    if (g.out.transposed) {
      std::swap(product.m, product.n);
      product.a = Transposed(g.patches);
      product.b = Transposed(g.filter);
    }
    MatMul(device, product);
  });
}

template <class T>
void ConvolveBack(CpuDevice& device, const ConvGeometry& conv, T* in, const T* filter,
                  const T* out) {
  device.Fill(std::span(in, conv.in.numel()), T{});
  ForEachBand<T>(device, conv, [&](const Band& band, T* patches) {
    const Groups<T> g(conv, band, filter, patches, out);
    MatMul<T>(device, {g.depth, band.pixels, conv.group_outputs(), Transposed(g.filter), g.out,
                       patches, g.patches.stride, g.patches.batch_stride, conv.groups});
    ForEachRun(device, conv, band, [=](const Run& run) {
      const T* patch = patches + run.tap * band.pixels + run.pixel;
      for (int64_t i = 0; i < run.count; ++i) in[run.source + i * run.step] += patch[i];
    });
  });
}

template void Convolve(CpuDevice&, const ConvGeometry&, const float*, const float*, float*);
template void Convolve(CpuDevice&, const ConvGeometry&, const double*, const double*, double*);
template void ConvolveBack(CpuDevice&, const ConvGeometry&, float*, const float*, const float*);
template void ConvolveBack(CpuDevice&, const ConvGeometry&, double*, const double*, const double*);

}  // namespace oar
