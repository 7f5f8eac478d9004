// A trait is a part of an op that passes may read, such as the formula of a pointwise op. The op
// declares it in Make and fills it in InferShape; a pass asks for it with Node::As. The op's own
// struct may be a trait too.
#pragma once

#include "oar/op_proto_maker.h"

namespace oar {

// Its address stands for the type.
template <class Trait>
inline constexpr char kTraitTag = 0;

void AddTrait(OpProtoMaker& maker, const void* tag, const void* member);

template <class Trait>
void AddTrait(OpProtoMaker& maker, const Trait& member) {
  AddTrait(maker, &kTraitTag<Trait>, &member);
}

}  // namespace oar
