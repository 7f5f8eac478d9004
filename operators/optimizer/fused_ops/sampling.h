// How a resize of the program tells the channels-last kernels where to sample.
#pragma once

#include "operators/kernels/cpu/resize.h"
#include "operators/nn/interpolate.h"
#include "operators/optimizer/fused_ops/family.h"

namespace oar::fused {

// For a nearest or bilinear op that has been inferred. The tables live in `scratch`.
cpu::Sampling SamplingOf(const Interpolate& op, Scratch& scratch);

}  // namespace oar::fused
