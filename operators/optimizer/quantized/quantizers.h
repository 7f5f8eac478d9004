// How a quantiser gets from an op of the program to an integer op: as three attributes.
#pragma once

#include <string>

#include "operators/optimizer/queries.h"
#include "operators/quantization/family.h"

namespace oar::optimizer {

// Whether the op quantises with one constant scale, to levels that int8 can hold.
bool HasInt8Levels(const Node& node);
// Whether it also gives the values of those levels.
bool RoundsToInt8(const Node& node);

// These two are for such an op.
Quantizer QuantizerOf(const Node& node);
// What one level is worth in its result.
float StepOf(const Node& node);

void SetQuantizerAttrs(const std::string& prefix, const Quantizer& quantizer, Attributes& attrs);
void AddQuantizerAttrs(OpProtoMaker& maker, const std::string& prefix, Quantizer& quantizer);

}  // namespace oar::optimizer
