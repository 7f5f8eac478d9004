#include "operators/nn/channel_affine.h"

#include <cmath>

#include "operators/nn/for_each_pixel.h"

namespace oar {
namespace {

template <class T>
struct Coefficients {
  T centre;
  T factor;
  T shift;
};

template <class T>
struct FindCoefficients {
  ChannelAffine<T> affine;
  int64_t channels;
  Coefficients<T>* table;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t channel = i % channels;
    const int64_t group = i / affine.group_size;
    Coefficients<T> found{affine.mean ? affine.mean[group] : 0,
                          affine.scale ? affine.scale[channel] : 1,
                          affine.bias ? affine.bias[channel] : 0};
    if (affine.variance) found.factor /= std::sqrt(affine.variance[group] + affine.epsilon);
    table[i] = found;
  }
};

template <class T>
struct ApplyCoefficients {
  const T* x;
  T* out;
  const Coefficients<T>* table;
  int64_t per_image;

  OAR_HOST_DEVICE void operator()(int64_t i, const Pixel& at) const {
    const Coefficients<T>& mine = table[at.n * per_image + at.c];
    out[i] = (x[i] - mine.centre) * mine.factor + mine.shift;
  }
};

template <class T, class Device>
void RunAffine(const ChannelAffine<T>& affine, Device& device, const ImageShape& images) {
  if (images.numel() == 0) return;
  const int64_t count = images.channels * (affine.per_image ? images.batch : 1);
  Scratch scratch(device);
  auto* table = scratch.Take<Coefficients<T>>(count);
  device.ForEach(count, FindCoefficients<T>{affine, images.channels, table});
  ForEachPixel(
      device, images,
      ApplyCoefficients<T>{affine.x, affine.out, table, affine.per_image ? images.channels : 0});
}

}  // namespace

template <class T>
void ChannelAffine<T>::Run(CpuDevice& device, const ImageShape& images) const {
  RunAffine(*this, device, images);
}

template <class T>
void ChannelAffine<T>::Run(CudaDevice& device, const ImageShape& images) const {
  RunAffine(*this, device, images);
}

template struct ChannelAffine<float>;
template struct ChannelAffine<double>;

}  // namespace oar
