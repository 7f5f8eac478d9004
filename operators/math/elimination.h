// Gaussian elimination and its kin on one matrix, for a functor to call. The matrices that models
// invert are small and many, such as poses and covariances, so each gets one thread.
#pragma once

#include <cmath>
#include <cstdint>

#include "oar/export.h"

namespace oar::math {

// A square matrix, or with its strides swapped, the transpose of one.
template <class T>
struct Square {
  T* data;
  int64_t n;
  int64_t row_stride = n;
  int64_t column_stride = 1;

  OAR_HOST_DEVICE T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  OAR_HOST_DEVICE Square Transposed() const { return {data, n, column_stride, row_stride}; }
};

// The n rows of the right side of a system. The solution takes their place.
template <class T>
struct RightSide {
  T* data = nullptr;
  int64_t columns = 0;

  OAR_HOST_DEVICE T* operator[](int64_t row) const { return data + row * columns; }
};

template <class T>
OAR_HOST_DEVICE void SubtractMultiple(T* row, T factor, const T* other, int64_t count) {
  for (int64_t i = 0; i < count; ++i) row[i] -= factor * other[i];
}

template <class T>
OAR_HOST_DEVICE void SwapRows(T* row, T* other, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T kept = row[i];
    row[i] = other[i];
    other[i] = kept;
  }
}

// Makes a row-major `a` upper triangular, with partial pivoting, and does the same to the rows of
// `b`. Returns the factor by which that changed the determinant, 1 or -1; or 0 if `a` is singular.
template <class T>
OAR_HOST_DEVICE int Eliminate(const Square<T>& a, const RightSide<T>& b) {
  int sign = 1;
  for (int64_t k = 0; k < a.n; ++k) {
    int64_t pivot = k;
    for (int64_t row = k + 1; row < a.n; ++row) {
      if (std::abs(a(row, k)) > std::abs(a(pivot, k))) pivot = row;
    }
    if (a(pivot, k) == 0) return 0;
    if (pivot != k) {
      SwapRows(&a(k, k), &a(pivot, k), a.n - k);
      SwapRows(b[k], b[pivot], b.columns);
      sign = -sign;
    }
    for (int64_t row = k + 1; row < a.n; ++row) {
      const T factor = a(row, k) / a(k, k);
      SubtractMultiple(&a(row, k), factor, &a(k, k), a.n - k);
      SubtractMultiple(b[row], factor, b[k], b.columns);
    }
  }
  return sign;
}

// Solves with one triangle of `a`. A unit diagonal is taken to be ones.
template <class T>
OAR_HOST_DEVICE void Substitute(const Square<T>& a, bool upper, bool unit, const RightSide<T>& b) {
  for (int64_t step = 0; step < a.n; ++step) {
    const int64_t row = upper ? a.n - 1 - step : step;
    for (int64_t known = upper ? row + 1 : 0; known < (upper ? a.n : row); ++known) {
      SubtractMultiple(b[row], a(row, known), b[known], b.columns);
    }
    for (int64_t i = 0; !unit && i < b.columns; ++i) b[row][i] /= a(row, row);
  }
}

// Replaces `a`, of which it reads the lower triangle, by its lower Cholesky factor. Returns whether
// it was positive definite.
template <class T>
OAR_HOST_DEVICE bool Cholesky(const Square<T>& a) {
  for (int64_t row = 0; row < a.n; ++row) {
    for (int64_t column = 0; column <= row; ++column) {
      T rest = a(row, column);
      for (int64_t k = 0; k < column; ++k) rest -= a(row, k) * a(column, k);
      if (column == row && !(rest > 0)) return false;
      a(row, column) = column == row ? std::sqrt(rest) : rest / a(column, column);
    }
    for (int64_t column = row + 1; column < a.n; ++column) a(row, column) = 0;
  }
  return true;
}

}  // namespace oar::math
