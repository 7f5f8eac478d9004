#include "operators/sequence/selection.h"

namespace oar::sequence {

int64_t ItemCount(const In& x, int level) {
  EnforceRank(x, x.name(), 1);
  if (level == 0 && x.lod().empty()) return x.dim(0);
  const LoD& lod = x.sequences();
  return level == lod.levels() ? x.dim(0) : lod.num_sequences(level);
}

void Selection::Start(const In& like, int level) {
  EnforceRank(like, like.name(), 1);
  like_ = like;
  level_ = level;
  parts_.clear();
}

void Selection::Add(const In& x, int64_t item) {
  const int64_t count = ItemCount(x, level_);
  OAR_ENFORCE(item >= 0 && item < count, "'", x.name(), "' has ", count,
              level_ == x.lod().levels() ? " row(s)" : " sequence(s)", ", but number ", item,
              " is needed");
  OAR_ENFORCE(x.dtype() == like_.dtype() && RowDims(x) == RowDims(like_) &&
                  x.lod().levels() == like_.lod().levels(),
              "the tensors to join must be alike, but one is ", like_.dtype(), ' ', like_.dims(),
              " with ", like_.lod().levels(), " level(s) of LoD, and another is ", x.dtype(), ' ',
              x.dims(), " with ", x.lod().levels());
  parts_.push_back({x, {item, 1}});
}

Dims Selection::Finish(LoD& lod) {
  for (int level = level_; level < like_.lod().levels(); ++level) {
    lod.AddLevel();
    for (auto& [x, range] : parts_) {
      const Offsets offsets = x.lod()[level].subspan(range.first, range.count + 1);
      for (int64_t i = 0; i < range.count; ++i) lod.AddSequence(Length(offsets, i));
      range = {offsets.front(), offsets.back() - offsets.front()};
    }
  }
  int64_t rows = 0;
  for (const Part& part : parts_) rows = AddDims(rows, part.range.count);
  return WithRows(like_, rows);
}

Dims Selection::FinishUnknown(LoD& lod) const {
  for (int level = level_; level < like_.lod().levels(); ++level) lod.AddLevel({});
  return WithRows(like_, kUnknown);
}

void Selection::Plan(Splice& splice) const {
  for (const auto& [x, range] : parts_) splice.AddRows(x, range);
}

}  // namespace oar::sequence
