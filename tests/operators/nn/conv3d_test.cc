// What the fixtures recorded from Paddle leave out for einsum, addmm and the ops on volumes.
#include <gtest/gtest.h>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

OpCase Einsum(const char* equation, const std::vector<Tensor>& operands, const Tensor& out = {}) {
  OpCase op{"einsum", {}, {{"equation", equation}}, {{"Out", out}}};
  for (const Tensor& operand : operands) op.inputs.push_back({"Operands", operand});
  return op;
}

const Tensor kSquare = F32({2, 2}, {1, 2, 3, 4});
const Tensor kPair = F32({2}, {1, 10});

TEST(Einsum, ChainsBroadcastsAndSumsNothing) {
  ExpectOps({
      Einsum("i,ij,j->", {kPair, kSquare, kPair}, F32({}, {451})),
      Einsum("ii->", {kSquare}, F32({}, {5})),
      Einsum("...j,...j->...", {kSquare, kPair}, F32({2}, {21, 43})),
      Einsum("ij,ij->ji", {kSquare, F32({2, 1}, {1, 10})}, F32({2, 2}, {1, 30, 2, 40})),
      Einsum("ij,j->i", {F32({2, 0}, {}), F32({0}, {})}, F32({2}, {0, 0})),
  });
}

TEST(Einsum, RefusesAnEquationThatDoesNotFit) {
  ExpectOpFails(Einsum("ij", {kSquare}), "has no ->");
  ExpectOpFails(Einsum("ij,j->i", {kSquare}), "is not for 1 operand(s)");
  ExpectOpFails(Einsum("i->i", {kSquare}), "'i' does not fit");
  ExpectOpFails(Einsum("...ijk->i", {kSquare}), "does not fit");
  ExpectOpFails(Einsum("i.->i", {kSquare}), "only letters");
  ExpectOpFails(Einsum("ij->k", {kSquare}), "no operand has");
  ExpectOpFails(Einsum("ij->ii", {kSquare}), "repeats a letter");
  ExpectOpFails(Einsum("i,i->", {kPair, RandomTensor({3})}), "meets one of 2");
  const Tensor deep = RandomTensor(Dims::Filled(7, 1));
  ExpectOpFails(Einsum("abcdefg,hijklmn,opqrstu->", {deep, deep, deep}), "more than 18 indices");
}

TEST(Addmm, RefusesAnInputLargerThanTheProduct) {
  ExpectOpFails({"addmm", {{"Input", RandomTensor({2, 2, 2})}, {"X", kSquare}, {"Y", kSquare}}},
                "cannot add");
}

TEST(Volumes, RefuseWindowsThatDoNotFit) {
  const Tensor x = RandomTensor({1, 2, 3, 3, 3});
  ExpectOpFails({"conv3d", {{"Input", x}, {"Filter", RandomTensor({1, 3, 1, 1, 1})}}},
                "does not fit an Input");
  ExpectOpFails({"conv3d", {{"Input", x}, {"Filter", x}}, {{"strides", {1, 1}}}}, "3 values");
  ExpectOpFails({"pool3d", {{"X", x}}, {{"pooling_type", "max"}, {"ksize", {2, 2}}}}, "ksize");
  ExpectOpFails({"pool3d", {{"X", kSquare}}, {{"pooling_type", "max"}}}, "rank 5");
  ExpectOpFails({"unfold", {{"X", RandomTensor({1, 1, 2, 2})}}, {{"kernel_sizes", {4, 1}}}},
                "does not fit");
  ExpectOpFails({"fold",
                 {{"X", RandomTensor({1, 4, 3})}},
                 {{"kernel_sizes", {2, 2}}, {"output_sizes", {3, 3}}}},
                "there are 4 windows");
  ExpectOpFails({"conv3d_transpose", {{"Input", x}, {"Filter", x}}}, "does not fit an Input");
  ExpectOpFails(
      {"fractional_max_pool3d", {{"x", x}}, {{"output_size", {2, 2, 4}}, {"random_u", 0.5}}},
      "4 windows do not fit");
}

TEST(Volumes, AdaptivePoolingThatIsAlsoGlobalKeepsEveryElement) {
  const Tensor x = RandomTensor({1, 2, 2, 3, 2});
  ExpectOp({"max_pool3d_with_index",
            {{"X", x}},
            {{"global_pooling", true}, {"adaptive", true}},
            {{"Out", x}}});
}

TEST(Unpool, RefusesAnIndexOutsideTheResult) {
  ExpectOpFails({"unpool",
                 {{"X", F32({1, 1, 1, 1}, {1})}, {"Indices", I32({1, 1, 1, 1}, {4})}},
                 {{"ksize", {2, 2}}}},
                "an index");
}

TEST(TemporalShift, RefusesAPartOfAClip) {
  ExpectOpFails({"temporal_shift", {{"X", RandomTensor({3, 4, 1, 1})}}, {{"seg_num", 2}}},
                "3 images cannot form clips of 2");
}

}  // namespace
}  // namespace oar::testing
