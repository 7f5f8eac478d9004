// The frame of an op that broadcasts two tensors of one dtype.
#pragma once

#include <string_view>

#include "operators/kernels/common/broadcast.h"
#include "operators/math/family.h"

namespace oar::math {

struct Binary {
  In x;
  In y;
  Out out;
  int axis = -1;
  Broadcast broadcast;

  OutputMaker Declare(OpProtoMaker& maker, std::string_view comment);
  // Describes Out, with this dtype, and plans the broadcast.
  void Infer(DataType dtype);
};

}  // namespace oar::math
