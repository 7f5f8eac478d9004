// Linear layers as parts of a pattern, for the fusions that move or merge them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "operators/optimizer/fusion.h"

namespace oar::optimizer {

// matrix * x + shift.
struct LinearMap {
  // This map and then `next`, as one.
  LinearMap Then(const LinearMap& next) const;
  // What the inputs in `columns` add to the result. The shift is kept only if `shifts`.
  LinearMap Part(std::span<const int64_t> columns, bool shifts) const;

  int64_t outputs;
  int64_t inputs;
  std::vector<float> matrix;  // [outputs, inputs]
  std::vector<float> shift;   // Empty, or [outputs].
};

// Whether one layer from `inputs` to `outputs` multiplies a quarter less than two by way of
// `between`. A smaller saving is not worth the product of their weights at load.
inline bool MergingPays(int64_t inputs, int64_t between, int64_t outputs) {
  return 4 * inputs * outputs <= 3 * between * (inputs + outputs);
}

// A product with a constant matrix, and any bias: the same map for each token.
class Linear {
 public:
  explicit Linear(const Pattern& x);

  const Pattern& pattern() const { return biased_; }
  // None if what is added is not a bias, or if the weights have too many readers to copy for each.
  std::optional<LinearMap> Fold(const Match& m, const Uses& uses) const;
  // Adds such a layer, and returns its result.
  static Var* AddTo(Rewrite& m, Var* x, const LinearMap& map);

 private:
  Pattern product_;
  Pattern biased_;
};

// A convolution of NCHW images with a constant filter, and any bias and batch norm: the same map
// for each window.
class Convolution {
 public:
  // `test` says which convolutions.
  Convolution(const Pattern& x, bool (*test)(const Node&));

  const Pattern& pattern() const { return normed_; }
  const Node* conv(const Match& m) const { return m.node(conv_); }
  // None if the ops after the convolution do not fold into it, or if its filter has too many
  // readers.
  std::optional<LinearMap> Fold(const Match& m, const Uses& uses) const;
  // Adds a layer of `x` with the windows of `conv`, and returns its result.
  static Var* AddLike(Rewrite& m, const Node& conv, Var* x, const LinearMap& map);

 private:
  Pattern conv_;
  Pattern biased_;
  Pattern normed_;
};

// Whether it is such a convolution.
bool IsFoldableConv(const Node& node);
// Whether it is one of 1x1.
bool IsProjection(const Node& node);

// Those convolutions, which are the same map for each pixel.
class Projection : public Convolution {
 public:
  explicit Projection(const Pattern& x) : Convolution(x, IsProjection) {}

  // Adds such a layer, and returns its result.
  static Var* AddTo(Rewrite& m, Var* x, const LinearMap& map);
};

}  // namespace oar::optimizer
