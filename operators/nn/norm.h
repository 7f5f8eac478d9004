// Normalisation. Statistics that only training reads or updates are not written.
#pragma once

#include "operators/nn/images.h"
#include "operators/traits.h"

namespace oar {

// y = (x - mean) / sqrt(variance + epsilon) * scale + bias
struct NormOp {
  In x;
  In scale;
  In bias;
  Out y;
  float epsilon = 1e-5F;
  Layout layout = Layout::kChannelsFirst;
  ImageShape images;  // From InferShape: `x`, with a channel for each scale and bias.
  trait::SameDims same_dims;

  void Make(OpProtoMaker& maker);
  void InferShape();

 protected:
  void SetOutput() const;
};

struct BatchNorm : NormOp {
  In mean;
  In variance;
  bool is_test = false;
  bool use_global_stats = false;
  bool trainable_statistics = false;

  void Make(OpProtoMaker& maker);
  void InferShape();
  // If not, the statistics are those of the batch, and the op cannot be folded into weights.
  bool uses_stored_statistics() const {
    return use_global_stats || (is_test && !trainable_statistics);
  }
};

}  // namespace oar
