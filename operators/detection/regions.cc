#include "operators/detection/regions.h"

namespace oar {

void RegionPooling::MakeSlots(OpProtoMaker& maker) {
  maker.AddInput(x, "X", "An NCHW feature map.");
  maker.AddInput(rois, "ROIs", "[regions, 4], with a sequence for each image.");
  maker.AddInput(counts, "RoisNum", "The lengths of those sequences.").Optional().OnHost();
  maker.AddInput(stated_offsets, "RoisLod", "Or their offsets.").Optional().OnHost();
  maker.AddOutput(out, "Out", "[regions, C, pooled_height, pooled_width].");
}

void RegionPooling::MakeBins(OpProtoMaker& maker) {
  maker.AddAttr(height, "pooled_height", "The bins down a region.").InRange(1, INT32_MAX);
  maker.AddAttr(width, "pooled_width", "The bins across it.").InRange(1, INT32_MAX);
  maker.AddAttr(scale, "spatial_scale", "From the coordinates of ROIs to those of X.");
}

void RegionPooling::InferOutput(int64_t out_channels, int64_t coordinates) const {
  CheckInput(rois, x.dtype(), {kUnknown, coordinates});
  OAR_ENFORCE(rois.dim(0) <= 0 || (x.dim(2) != 0 && x.dim(3) != 0), "X has no pixels: ", x.dims());
  out.Set(x.dtype(), {rois.dim(0), out_channels, height, width});
}

int64_t RegionPooling::channels() const {
  CheckInput(x, x.dtype(), Dims::Filled(4, kUnknown));
  return x.dim(1);
}

void RegionPooling::FindOffsets(std::vector<int64_t>& offsets) const {
  if (stated_offsets) {
    offsets.resize(stated_offsets.numel());
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      offsets[i] = stated_offsets.at(i).as<int64_t>();
    }
    OAR_ENFORCE(!offsets.empty() && offsets.front() == 0 && offsets.back() == rois.dim(0) &&
                    std::is_sorted(offsets.begin(), offsets.end()),
                "RoisLod must rise from 0 to ", rois.dim(0), ", but is ",
                ToString(std::span<const int64_t>(offsets)));
  } else {
    FindImageOffsets(rois, counts, offsets);
  }
  OAR_ENFORCE(std::ssize(offsets) - 1 == x.dim(0), "X has ", x.dim(0),
              " images, but the regions belong to ", offsets.size() - 1);
}

}  // namespace oar
