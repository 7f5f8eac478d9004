// Ops that treat each channel in its own way, and that a pass may fold into a neighbour.
#pragma once

#include "operators/nn/images.h"

namespace oar {

struct AffineChannel {
  In x;
  In scale;
  In bias;
  Out out;
  Layout layout = Layout::kChannelsLast;
  ImageShape images;  // From InferShape.

  void Make(OpProtoMaker& maker);
  void InferShape();
};

struct PRelu {
  enum class Mode { kAll, kChannel, kElement };

  In x;
  In alpha;
  Out out;
  Mode mode = Mode::kAll;
  Layout layout = Layout::kChannelsFirst;
  ImageShape images;  // From InferShape: `x`, with a channel for each alpha.

  void Make(OpProtoMaker& maker);
  void InferShape();
};

}  // namespace oar
