// Reflections and rotations of one matrix, for a functor to call. They work in double, whatever the
// dtype, and like those of elimination.h give each matrix one thread.
#pragma once

#include <cmath>
#include <cstdint>

#include "operators/math/elimination.h"

namespace oar::math {

// A matrix that is stored column by column.
struct Columns {
  double* data;
  int64_t rows;
  int64_t count;

  OAR_HOST_DEVICE double* operator[](int64_t column) const { return data + column * rows; }
  OAR_HOST_DEVICE int64_t diagonal() const { return rows < count ? rows : count; }

  OAR_HOST_DEVICE void SetIdentity() const {
    for (int64_t i = 0; i < rows * count; ++i) data[i] = i / rows == i % rows ? 1 : 0;
  }
  OAR_HOST_DEVICE void Negate(int64_t column) const {
    for (int64_t i = 0; i < rows; ++i) (*this)[column][i] *= -1;
  }
  OAR_HOST_DEVICE void Swap(int64_t p, int64_t q) const { SwapRows((*this)[p], (*this)[q], rows); }
  OAR_HOST_DEVICE void Rotate(int64_t p, int64_t q, double cosine, double sine) const {
    for (int64_t i = 0; i < rows; ++i) {
      const double x = (*this)[p][i];
      const double y = (*this)[q][i];
      (*this)[p][i] = cosine * x - sine * y;
      (*this)[q][i] = sine * x + cosine * y;
    }
  }
};

OAR_HOST_DEVICE inline double Dot(const double* x, const double* y, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

// x -= tau * (v . x) * v, where v[0] is taken to be 1.
OAR_HOST_DEVICE inline void Reflect(const double* v, double tau, double* x, int64_t count) {
  const double factor = tau * (x[0] + Dot(v + 1, x + 1, count - 1));
  x[0] -= factor;
  SubtractMultiple(x + 1, factor, v + 1, count - 1);
}

// Householder's QR, with LAPACK's signs. R replaces the upper triangle of `a`, and `q`, which may
// have any number of columns, gets the first ones of Q. `taus` is room for a diagonal.
OAR_HOST_DEVICE inline void FactorQr(const Columns& a, const Columns& q, double* taus) {
  for (int64_t k = 0; k < a.diagonal(); ++k) {
    double* v = a[k] + k;
    const int64_t length = a.rows - k;
    const double below = Dot(v + 1, v + 1, length - 1);
    taus[k] = 0;
    if (below == 0) continue;
    const double pivot = -std::copysign(std::sqrt(v[0] * v[0] + below), v[0]);
    taus[k] = (pivot - v[0]) / pivot;
    for (int64_t i = 1; i < length; ++i) v[i] /= v[0] - pivot;
    v[0] = pivot;
    for (int64_t j = k + 1; j < a.count; ++j) Reflect(v, taus[k], a[j] + k, length);
  }
  q.SetIdentity();
  for (int64_t k = a.diagonal() - 1; k >= 0; --k) {
    for (int64_t j = k; j < q.count; ++j) Reflect(a[k] + k, taus[k], q[j] + k, a.rows - k);
  }
}

// Jacobi's one-sided method: rotates pairs of columns of `a` until all are orthogonal, and does the
// same to `v`.
OAR_HOST_DEVICE inline void Orthogonalize(const Columns& a, const Columns& v) {
  constexpr int kMaxSweeps = 60;  // About ten are usual.
  constexpr double kEpsilon = 0x1p-52;
  const double tolerance = kEpsilon * std::sqrt(static_cast<double>(a.rows));
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < kMaxSweeps; ++sweep) {
    rotated = false;
    for (int64_t p = 0; p < a.count; ++p) {
      for (int64_t q = p + 1; q < a.count; ++q) {
        const double pp = Dot(a[p], a[p], a.rows);
        const double qq = Dot(a[q], a[q], a.rows);
        const double pq = Dot(a[p], a[q], a.rows);
        if (!(std::abs(pq) > tolerance * std::sqrt(pp) * std::sqrt(qq))) continue;
        const double ratio = (qq - pp) / (2 * pq);
        const double tangent = 1 / (ratio + std::copysign(std::hypot(1.0, ratio), ratio));
        const double cosine = 1 / std::hypot(1.0, tangent);
        a.Rotate(p, q, cosine, cosine * tangent);
        v.Rotate(p, q, cosine, cosine * tangent);
        rotated = true;
      }
    }
  }
}

// For an `a` that is no wider than it is tall. Writes its singular values, largest first, and its
// right singular vectors, each with its largest element positive; and replaces `a` by a * v.
OAR_HOST_DEVICE inline void FindSingularValues(const Columns& a, const Columns& v, double* values) {
  v.SetIdentity();
  Orthogonalize(a, v);
  for (int64_t k = 0; k < a.count; ++k) values[k] = std::sqrt(Dot(a[k], a[k], a.rows));
  for (int64_t k = 0; k < a.count; ++k) {
    int64_t next = k;
    for (int64_t j = k + 1; j < a.count; ++j) next = values[j] > values[next] ? j : next;
    SwapRows(values + k, values + next, 1);
    a.Swap(k, next);
    v.Swap(k, next);

    double peak = 0;
    for (int64_t i = 0; i < v.rows; ++i) peak = std::abs(v[k][i]) > std::abs(peak) ? v[k][i] : peak;
    if (peak >= 0) continue;
    a.Negate(k);
    v.Negate(k);
  }
}

}  // namespace oar::math
