#include "operators/detection/family.h"

namespace oar {

void CheckInput(const In& x, DataType dtype, const Dims& dims) {
  OAR_ENFORCE(x.dtype() == dtype && x.dims().Matches(dims), "'", x.name(), "' must be ", dtype, " ",
              dims, ", but is ", x.dtype(), " ", x.dims());
}

void FindImageOffsets(const In& boxes, const In& counts, std::vector<int64_t>& offsets) {
  const int64_t rows = boxes.dim(0);
  if (counts) {
    offsets.assign(1, 0);
    for (int64_t i = 0; i < counts.numel(); ++i) {
      const auto count = counts.at(i).as<int64_t>();
      OAR_ENFORCE(count >= 0, "image ", i, " cannot have ", count, " boxes");
      offsets.push_back(AddDims(offsets.back(), count));
    }
    OAR_ENFORCE(offsets.back() == rows, "'", counts.name(), "' counts ", offsets.back(),
                " boxes, but there are ", rows);
  } else if (boxes.lod().empty()) {
    offsets.assign({0, rows});
  } else {
    const std::span<const int64_t> level = boxes.sequences()[-1];
    offsets.assign(level.begin(), level.end());
  }
}

int64_t CountImages(const In& boxes, const In& counts) {
  if (counts) return counts.numel();
  return boxes.lod().empty() ? 1 : boxes.lod().num_sequences();
}

}  // namespace oar
