#include "tools/oar/compare.h"

#include <cmath>

#include "tools/oar/tensor_text.h"

namespace oar::cli {
namespace {

struct Judge {
  double rtol;
  double atol;
  double largest_error = 0;
  double largest_value = 0;

  template <class T>
  bool Agree(T got, T want) {
    if constexpr (kIsComplex<T>) {
      return Agree(got.real, want.real) && Agree(got.imag, want.imag);
    } else if constexpr (kIsHalf<T>) {
      return Agree(static_cast<float>(got), static_cast<float>(want));
    } else if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(got) || !std::isfinite(want)) {
        return got == want || (std::isnan(got) && std::isnan(want));
      }
      const double error = std::abs(double{got} - double{want});
      largest_error = std::max(largest_error, error);
      largest_value = std::max<double>(largest_value, std::abs(want));
      return error <= atol + rtol * std::abs(want);
    } else {
      return got == want;
    }
  }
};

Dims Position(int64_t index, Dims dims) {
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    const int64_t dim = dims[axis];
    dims[axis] = index % dim;
    index /= dim;
  }
  return dims;
}

}  // namespace

Comparison Compare(const Tensor& got, const Tensor& want, double rtol, double atol) {
  if (got.dtype() != want.dtype() || got.dims() != want.dims() || got.lod() != want.lod()) {
    return {StrCat("it is ", Heading(got), ", but should be ", Heading(want))};
  }
  Judge judge{rtol, atol};
  int64_t differing = 0;
  int64_t first = 0;
  VisitDataType(want.dtype(), [&]<class T>(T /*type*/) {
    const std::span<const T> got_elements = got.span<T>();
    const std::span<const T> want_elements = want.span<T>();
    for (int64_t i = 0; i < want.numel(); ++i) {
      if (!judge.Agree(got_elements[i], want_elements[i]) && differing++ == 0) first = i;
    }
  });
  if (differing == 0) return {std::nullopt, judge.largest_error};
  std::string difference = StrCat(differing, " of ", want.numel(), " elements differ; that at ",
                                  Position(first, want.dims()), " is ", ElementText(got, first),
                                  ", but should be ", ElementText(want, first));
  if (judge.largest_error > 0) {
    // Side by side, these two tell rounding from a fault.
    difference += StrCat("; the largest error is ", static_cast<float>(judge.largest_error),
                         ", among values up to ", static_cast<float>(judge.largest_value));
  }
  return {difference, judge.largest_error};
}

}  // namespace oar::cli
