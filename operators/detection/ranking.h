// Picking the boxes with the best scores. Host only.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <tuple>

namespace oar {

// A score must not be NaN, which has no place in an order.
template <class T>
struct Detection {
  T score;
  int32_t label;
  int32_t box;
};

// Each order is total, so that no sort has to be stable, which would allocate.
struct BestFirst {
  template <class T>
  bool operator()(const Detection<T>& a, const Detection<T>& b) const {
    return std::tie(b.score, a.label, a.box) < std::tie(a.score, b.label, b.box);
  }
};

// Class by class, and best first within each.
struct ByLabel {
  template <class T>
  bool operator()(const Detection<T>& a, const Detection<T>& b) const {
    return std::tie(a.label, b.score, a.box) < std::tie(b.label, a.score, b.box);
  }
};

// Leaves the best `limit`, in any order, at the front. A negative limit is none.
template <class T>
std::span<Detection<T>> KeepBest(std::span<Detection<T>> all, int64_t limit) {
  if (limit < 0 || std::ssize(all) <= limit) return all;
  std::nth_element(all.begin(), all.begin() + limit, all.end(), BestFirst());
  return all.first(limit);
}

// The same, in order.
template <class T>
std::span<Detection<T>> SortBest(std::span<Detection<T>> all, int64_t limit) {
  const std::span<Detection<T>> best = KeepBest(all, limit);
  std::sort(best.begin(), best.end(), BestFirst());
  return best;
}

// For ops that rank every score: a NaN comes last.
template <class T>
T Rankable(T score) {
  return std::isnan(score) ? -std::numeric_limits<T>::infinity() : score;
}

// Paddle's adaptive suppression: the overlap that is allowed once one more box has been kept.
template <class T>
T Tightened(T threshold, float eta) {
  return eta < 1 && threshold > 0.5 ? threshold * eta : threshold;
}

}  // namespace oar
