// Puts attributes into an op's members, whatever type or form a program gave them in.
#pragma once

#include "framework/core/op_info.h"

namespace oar {

// Thrown, before a run, by a read of what only the run will know. It ends that InferShape.
struct NotKnownYet {};

template <class T>
T& MemberAt(void* op, size_t offset) {
  return *reinterpret_cast<T*>(static_cast<std::byte*>(op) + offset);
}

class AttrBinder {
 public:
  static bool TakesTensors(const AttrSchema& attr) {
    return attr.kind == AttrKind::kIntList || attr.kind == AttrKind::kScalar;
  }

  // Throws if `value` has the wrong type, or is out of range.
  static void Bind(const AttrSchema& attr, const Attribute& value, void* op);
  // The tensors that override an IntList or a Scalar.
  static std::vector<In>& Sources(const AttrSchema& attr, void* op);
  // Reads an IntList's tensors again.
  static void Refresh(const AttrSchema& attr, void* op);
};

}  // namespace oar
