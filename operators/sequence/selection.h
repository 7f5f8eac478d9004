// Whole sequences, picked from tensors with all the levels of LoD beneath them.
#pragma once

#include <vector>

#include "operators/sequence/splice.h"

namespace oar::sequence {

// The items of a level are its sequences. Below the last level, and so with no LoD, they are rows.
// Throws if `x` has no such level.
int64_t ItemCount(const In& x, int level);

// A tensor described as a list of other tensors' items. It keeps its room from run to run.
class Selection {
 public:
  // Starts again, for items of `level` from tensors with the dtype, rows and levels of `like`.
  void Start(const In& like, int level);
  void Add(const In& x, int64_t item);

  // Ends the list: appends the items' levels to `lod`, and returns the result's dims.
  Dims Finish(LoD& lod);
  // The same before a run, when the items are not known.
  Dims FinishUnknown(LoD& lod) const;

  void Plan(Splice& splice) const;

 private:
  struct Part {
    In x;
    Rows range;  // Of items, and after Finish of rows.
  };

  In like_;
  int level_ = 0;
  std::vector<Part> parts_;
};

// The base of an op whose result is a selection, for RegisterSplice.
struct SelectingOp {
  Out out;
  Selection selection;

  void Plan(Splice& splice) const { selection.Plan(splice); }
};

}  // namespace oar::sequence
