// What the detection family shares.
#pragma once

#include <cmath>
#include <vector>

#include "oar/registry.h"

namespace oar {

template <class T>
OAR_HOST_DEVICE T Larger(T a, T b) {
  return a < b ? b : a;
}
template <class T>
OAR_HOST_DEVICE T Smaller(T a, T b) {
  return b < a ? b : a;
}

// In pixels both edges belong to a box, so its sides are 1 longer than in normalised coordinates.
// That 1 or 0 is the `margin` of these functions.
template <class T>
struct Rect {
  T left;
  T top;
  T right;
  T bottom;

  OAR_HOST_DEVICE static Rect Load(const T* from) { return {from[0], from[1], from[2], from[3]}; }
  OAR_HOST_DEVICE void Store(T* to) const {
    to[0] = left;
    to[1] = top;
    to[2] = right;
    to[3] = bottom;
  }

  OAR_HOST_DEVICE T width(T margin) const { return right - left + margin; }
  OAR_HOST_DEVICE T height(T margin) const { return bottom - top + margin; }
  OAR_HOST_DEVICE T area(T margin) const { return width(margin) * height(margin); }
  // Inside out if the two are apart.
  OAR_HOST_DEVICE Rect Intersect(const Rect& other) const {
    return {Larger(left, other.left), Larger(top, other.top), Smaller(right, other.right),
            Smaller(bottom, other.bottom)};
  }

  // Moves the centre by `dx` widths and `dy` heights, and scales the sides by e^dw and e^dh.
  OAR_HOST_DEVICE Rect Refine(T dx, T dy, T dw, T dh, T margin) const {
    const T x = dx * width(margin) + (left + width(margin) / 2);
    const T y = dy * height(margin) + (top + height(margin) / 2);
    const T half_width = std::exp(dw) * width(margin) / 2;
    const T half_height = std::exp(dh) * height(margin) / 2;
    return {x - half_width, y - half_height, x + half_width - margin, y + half_height - margin};
  }
  // Moves each edge into an image.
  OAR_HOST_DEVICE Rect Clip(T last_x, T last_y) const {
    return {Larger<T>(Smaller(left, last_x), 0), Larger<T>(Smaller(top, last_y), 0),
            Larger<T>(Smaller(right, last_x), 0), Larger<T>(Smaller(bottom, last_y), 0)};
  }
};

// Throws unless `x` has this dtype and these dims, of which kUnknown ones may be anything.
void CheckInput(const In& x, DataType dtype, const Dims& dims);

// The first row of each image's boxes, and the number of rows. They come from `counts` if it is
// there, on the host; else from the LoD of `boxes`; else all rows are one image's.
void FindImageOffsets(const In& boxes, const In& counts, std::vector<int64_t>& offsets);
// The number of those images, for InferShape.
int64_t CountImages(const In& boxes, const In& counts);

// For ops that rank boxes: throws unless an int32 can count the scores, and a LoD the images.
void CheckCounts(const In& scores, int64_t images);

// Finds the image of a row in a functor.
struct ImageOffsets {
  const int64_t* offsets;
  int64_t images;

  OAR_HOST_DEVICE int64_t ImageOf(int64_t row) const {
    int64_t first = 0;
    for (int64_t last = images - 1; first < last;) {
      const int64_t middle = (first + last + 1) / 2;
      if (offsets[middle] <= row) {
        first = middle;
      } else {
        last = middle - 1;
      }
    }
    return first;
  }
};

}  // namespace oar
