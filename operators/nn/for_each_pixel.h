// Calls `functor(index, pixel)` for each element of some images, on either place.
#pragma once

#include "oar/cuda_device.h"
#include "operators/nn/images.h"

namespace oar {

template <class Functor>
void ForEachPixel(CpuDevice& device, const ImageShape& images, const Functor& functor,
                  int64_t cost = 1) {
  device.ParallelFor(images.numel(), cost, [&](int64_t begin, int64_t end, int /*thread*/) {
    const Functor local = functor;  // Stores cannot alias a local.
    const bool last = images.channels_last();
    for (int64_t i = begin; i < end;) {
      Pixel at = images.PixelAt(i);
      const int64_t stop = std::min(end, i + (last ? images.channels - at.c : images.width - at.x));
      for (; i < stop; ++i, at.c += last, at.x += !last) local(i, at);
    }
  });
}

template <class Functor>
struct AtPixel {
  ImageShape images;
  Functor functor;

  OAR_HOST_DEVICE void operator()(int64_t i) const { functor(i, images.PixelAt(i)); }
};

template <class Functor>
void ForEachPixel(CudaDevice& device, const ImageShape& images, const Functor& functor,
                  int64_t /*cost*/ = 1) {
  device.ForEach(images.numel(), AtPixel<Functor>{images, functor});
}

}  // namespace oar
