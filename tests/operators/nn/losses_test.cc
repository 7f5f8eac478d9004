// What the fixtures recorded from Paddle leave out for the losses.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

const Tensor kHalves = F32({2, 2}, {0.5, 0.5, 0.25, 0.75});

TEST(CrossEntropy, TakesLabelsOfEitherWidthWithOrWithoutTheirLastAxis) {
  const float ln2 = std::log(2.0F);
  for (const Tensor& label : {I32({2}, {1, 0}), I64({2, 1}, {1, 0})}) {
    ExpectOp({"cross_entropy",
              {{"X", kHalves}, {"Label", label}},
              {},
              {{"Y", F32(label.dims(), {ln2, 2 * ln2})}},
              1e-6});
  }
}

TEST(Losses, RefuseALabelThatIsNoClass) {
  for (const Tensor& label : {I64({2}, {0, 2}), I64({2}, {-1, 0})}) {
    ExpectOpFails({"cross_entropy", {{"X", kHalves}, {"Label", label}}}, "a label");
    ExpectOpFails({"softmax_with_cross_entropy", {{"Logits", kHalves}, {"Label", label}}},
                  "a label");
    ExpectOpFails({"nll_loss", {{"X", kHalves}, {"Label", label}}}, "a label");
  }
}

TEST(Losses, RefuseLabelsThatDoNotFit) {
  for (const char* type : {"cross_entropy", "nll_loss", "bce_loss"}) {
    ExpectOpFails({type, {{"X", kHalves}, {"Label", I64({3}, {0, 0, 0})}}}, " must be ");
  }
}

TEST(Losses, OfAnEmptyBatchSumToZero) {
  ExpectOp(
      {"nll_loss", {{"X", F32({0, 2}, {})}, {"Label", I64({0}, {})}}, {}, {{"Out", F32({}, {0})}}});
}

}  // namespace
}  // namespace oar::testing
