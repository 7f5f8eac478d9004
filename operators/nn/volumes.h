// Windows that slide over volumes, and the matrix of patches that they cut out.
#pragma once

#include <array>

#include "operators/nn/window.h"

namespace oar {

inline constexpr int kVolumeAxes = 3;  // Depth, height and width.
using Extents = std::array<int64_t, kVolumeAxes>;

// Images are volumes of one slice. Sizes may be kUnknown before a run.
struct VolumeGeometry {
  int64_t batch = 0;
  int64_t channels = 0;
  Layout layout = Layout::kChannelsFirst;
  Extents in{};
  Extents out{};  // The number of windows.
  std::array<WindowAxis, kVolumeAxes> window;

  // Sets `batch`, `channels` and `in`. Throws unless the rank is 5.
  void SetInput(const In& x);
  // Sets `window`. SAME padding is that of `in`.
  void Place(const WindowAttrs& attrs, const Extents& taps);
  // Sets `out` too.
  void Slide(const WindowAttrs& attrs, const Extents& taps, bool round_up = false);

  Dims DimsOf(int64_t count, const Extents& size) const {
    return layout == Layout::kChannelsFirst ? Dims{batch, count, size[0], size[1], size[2]}
                                            : Dims{batch, size[0], size[1], size[2], count};
  }
  // With the slices of a volume one below the other.
  OAR_HOST_DEVICE ImageShape AsImages(const Extents& size) const {
    return {batch, channels, size[0] * size[1], size[2], layout};
  }
  OAR_HOST_DEVICE int64_t taps() const { return window[0].size * window[1].size * window[2].size; }
};

// `patches` has a row for each tap of each channel, and a column for each window in one `slice` of
// windows. `volume` is one of the batch. Both are for float and double, on either place.
template <class T, class Device>
void GatherPatches(Device& device, const VolumeGeometry& g, const T* volume, int64_t slice,
                   T* patches);
// The reverse: adds each element of `patches` to the one that it would be gathered from.
template <class T, class Device>
void AddPatches(Device& device, const VolumeGeometry& g, T* volume, int64_t slice,
                const T* patches);

}  // namespace oar
