#include "operators/kernels/cpu/vector_math.h"

#include <cfloat>

#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(VectorMathTest);

constexpr int kCounts[] = {0, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 45, 531};
constexpr Activation kActivations[] = {
    Activation::Affine(2, 1),    Activation::Relu(),      Activation::Clamp(0, 6),
    Activation::LeakyRelu(0.1F), Activation::HardSwish(), Activation::HardSigmoid(0.2F, 0.5F),
    {Activation::kSigmoid},      Activation::Swish(1.5F), {Activation::kTanh},
    {Activation::kGelu},         {Activation::kGeluTanh}, {Activation::kExp}};

TEST_P(VectorMathTest, ActivatesAnyCountInPlace) {
  for (const Activation& f : kActivations) {
    for (const int count : kCounts) {
      const Array x(count);
      std::vector<double> expected(count);
      for (int i = 0; i < count; ++i) expected[i] = Reference(f, x[i] *= 8);
      Activate(f, x.data(), x.data(), count);
      EXPECT_TRUE(Near(x, expected, 5e-7)) << "kind " << f.kind;
    }
  }
}

TEST_P(VectorMathTest, ExpSigmoidAndTanhAreWithinFourUlp) {
  std::vector<float> x;
  for (int i = -30000; i < 4460; ++i) {
    x.push_back(std::exp(static_cast<float>(i) / 1000));
    x.push_back(-x.back());
  }
  std::vector<float> out(x.size());
  for (const auto kind : {Activation::kExp, Activation::kSigmoid, Activation::kTanh}) {
    Activate({kind}, x.data(), out.data(), std::ssize(x));
    double worst = 0;
    for (size_t i = 0; i < x.size(); ++i) {
      worst = std::max(worst, std::abs(out[i] / Reference({kind}, x[i]) - 1));
    }
    EXPECT_LT(worst, 2 * FLT_EPSILON) << "kind " << kind;
  }
}

// Paddle's own 1 + erf(x) rounds to 6e-8, and so gives 0 from about -5.6 down.
TEST_P(VectorMathTest, GeluIsWithinAFewUlpOfItsInput) {
  std::vector<float> x;
  for (int i = -20000; i < 3000; ++i) {
    x.push_back(std::exp(static_cast<float>(i) / 1000));
    x.push_back(-x.back());
  }
  std::vector<float> out(x.size());
  Activate({Activation::kGelu}, x.data(), out.data(), std::ssize(x));
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_NEAR(out[i], Reference({Activation::kGelu}, x[i]), 3 * FLT_EPSILON * std::abs(x[i]));
    if (std::abs(x[i]) > 6) {
      ASSERT_EQ(out[i], std::max(x[i], 0.F));
    }
  }
}

TEST_P(VectorMathTest, ActivationsHandleExtremes) {
  for (const Activation& f : kActivations) {
    for (const float x :
         {NAN, -NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 88.7F, 89.F, -100.F, 0.F}) {
      float out = 0;
      Activate(f, &x, &out, 1);
      const auto expected = static_cast<float>(Reference(f, x));
      EXPECT_TRUE(out == expected || (std::isnan(out) && std::isnan(expected)) ||
                  std::abs(out - expected) < 1e-6 * std::abs(expected) + 1e-37)
          << "kind " << f.kind << " of " << x << " is " << out << ", not " << expected;
    }
  }
}

TEST_P(VectorMathTest, CombinesArraysAndScalars) {
  const auto plain = [](int op, float x, float y) {
    return std::array{x + y, x - y, x * y, x / y, x > y ? x : y, x < y ? x : y}[op];
  };
  for (int op = 0; op < 6; ++op) {
    for (const int count : kCounts) {
      const Array x(count);
      const Array y(count);
      const Array out(count);
      std::vector<double> expected[3];
      for (int i = 0; i < count; ++i) {
        y[i] += 0.0005F;
        expected[0].push_back(plain(op, x[i], y[i]));
        expected[1].push_back(plain(op, x[i], 0.3F));
        expected[2].push_back(plain(op, 0.3F, y[i]));
      }
      Binary(static_cast<BinaryOp>(op), x.data(), y.data(), out.data(), count);
      EXPECT_TRUE(Near(out, expected[0], 0));
      Binary(static_cast<BinaryOp>(op), x.data(), 0.3F, x.data(), count);
      EXPECT_TRUE(Near(x, expected[1], 0));
      Binary(static_cast<BinaryOp>(op), 0.3F, y.data(), y.data(), count);
      EXPECT_TRUE(Near(y, expected[2], 0));
    }
  }
}

TEST_P(VectorMathTest, SoftmaxMatchesAPlainLoopOnLargeValues) {
  for (const int length : kCounts) {
    for (const int inner : {1, 3, 19}) {
      const int rows = inner == 1 ? 131 : 2;
      const Array x(rows * length * inner);
      std::vector<double> expected(x.size());
      std::vector<double> sums(rows * inner);
      const auto sum_of = [&](int64_t i) -> double& {
        return sums[i / (length * inner) * inner + i % inner];
      };
      for (int64_t i = 0; i < x.size(); ++i) {
        x[i] = x[i] * 5 + 300;
        sum_of(i) += expected[i] = std::exp(double{x[i]});
      }
      for (int64_t i = 0; i < x.size(); ++i) expected[i] /= sum_of(i);
      Softmax(x.data(), x.data(), rows, length, inner);
      EXPECT_TRUE(Near(x, expected, 3e-7)) << length << " by " << inner;
    }
  }
}

TEST_P(VectorMathTest, LayerNormMatchesAPlainLoop) {
  constexpr int64_t kRows = 7;
  for (const int columns : {1, 3, 8, 21, 120}) {
    const Array x(kRows * columns);
    const Array scale(columns);
    const Array bias(columns);
    std::vector<double> expected = x.Doubles();
    std::vector<double> means(kRows);
    std::vector<double> variances(kRows);
    for (int i = 0; i < x.size(); ++i) means[i / columns] += expected[i] / columns;
    for (int i = 0; i < x.size(); ++i) {
      expected[i] -= means[i / columns];
      variances[i / columns] += expected[i] * expected[i] / columns;
    }
    for (int i = 0; i < x.size(); ++i) {
      expected[i] *= scale[i % columns] / std::sqrt(variances[i / columns] + 0.01);
      expected[i] += bias[i % columns];
    }
    const Array mean(kRows);
    const Array variance(kRows);
    LayerNorm(x.data(), x.data(), kRows, columns,
              {0.01F, scale.data(), bias.data(), mean.data(), variance.data()});
    EXPECT_TRUE(Near(x, expected));
    EXPECT_TRUE(Near(mean, means));
    EXPECT_TRUE(Near(variance, variances));
  }
}

TEST_P(VectorMathTest, TransposesAnyShape) {
  for (const int rows : kCounts) {
    for (const int columns : kCounts) {
      for (const int gap : {0, 2}) {
        const Array x(rows * (columns + gap));
        const Array out(columns * (rows + gap));
        std::vector<double> expected = out.Doubles();
        for (int i = 0; i < rows; ++i) {
          for (int j = 0; j < columns; ++j)
            expected[j * (rows + gap) + i] = x[i * (columns + gap) + j];
        }
        Transpose(x.data(), columns + gap, out.data(), rows + gap, rows, columns);
        EXPECT_TRUE(Near(out, expected, 0)) << rows << " by " << columns;
      }
    }
  }
}

}  // namespace
}  // namespace oar::cpu
