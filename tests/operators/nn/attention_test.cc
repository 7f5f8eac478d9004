// Paddle has these ops for GPUs alone, so the oracle is a plain loop.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/framework/pir/pir_text.h"
#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

struct Heads {
  Heads(int64_t queries, int64_t keys, int64_t groups)
      : q(RandomTensor({2, queries, 4, 5}, 1)),
        k(RandomTensor({2, keys, groups, 5}, 2)),
        v(RandomTensor({2, keys, groups, 3}, 3)),
        bias(RandomTensor({1, 4, queries, keys}, 4)) {}

  static double At(const Tensor& x, const Dims& index) {
    int64_t at = 0;
    for (int axis = 0; axis < 4; ++axis) at = at * x.dims()[axis] + index[axis];
    return x.span<float>()[at];
  }

  Tensor Attend(bool causal, double scale) const {
    const int64_t queries = q.dims()[1];
    std::vector<float> out;
    for (int64_t i = 0; i < 2 * queries * 4 * 3; ++i) {
      const int64_t n = i / 12 / queries;
      const int64_t query = i / 12 % queries;
      const int64_t head = i / 3 % 4;
      const int64_t group = head * k.dims()[2] / 4;
      double sum = 0;
      double total = 0;
      for (int64_t key = 0; key < k.dims()[1] && (!causal || key <= query); ++key) {
        double score = At(bias, {0, head, query, key});
        for (int d = 0; d < 5; ++d) {
          score += scale * At(q, {n, query, head, d}) * At(k, {n, key, group, d});
        }
        total += std::exp(score);
        sum += std::exp(score) * At(v, {n, key, group, i % 3});
      }
      out.push_back(static_cast<float>(sum / total));
    }
    return Tensor::From({2, queries, 4, 3}, out);
  }

  OpCase Flash(const Attributes& attrs, const Tensor& out = {}) const {
    return {"flash_attn",
            {{"q", q}, {"k", k}, {"v", v}, {"attn_mask", bias}},
            attrs,
            {{"out", out}},
            1e-5};
  }

  Tensor q;
  Tensor k;
  Tensor v;
  Tensor bias;
};

const double kUsualScale = 1 / std::sqrt(5);

TEST(Attention, AgreesWithAPlainLoop) {
  for (const bool causal : {false, true}) {
    for (const Heads& h : {Heads(1, 1, 4), Heads(7, 7, 2), Heads(131, 131, 1)}) {
      ExpectOp(h.Flash({{"causal", causal}}, h.Attend(causal, kUsualScale)));
    }
    for (const Heads& h : {Heads(1, 9, 4), Heads(19, 3, 4)}) {
      ExpectOp({"memory_efficient_attention",
                {{"query", h.q}, {"key", h.k}, {"value", h.v}, {"bias", h.bias}},
                {{"causal", causal}, {"scale", 0.3}},
                {{"output", h.Attend(causal, 0.3)}},
                1e-5});
    }
  }
}

TEST(Attention, RefusesWhatItCannotCompute) {
  ExpectOpFails(Heads(2, 2, 3).Flash({}), "do not fit each other");
  ExpectOpFails(Heads(2, 3, 4).Flash({{"causal", true}}), "as many queries as keys");
  ExpectOpFails(Heads(2, 2, 4).Flash({{"dropout", 0.1}}), "would be random");
  Heads heads(1, 2, 4);
  heads.bias = RandomTensor({3, 2});
  ExpectOpFails(heads.Flash({}), "does not broadcast");
}

TEST(Attention, RunsInPaddle3sForm) {
  const Heads h(3, 3, 4);
  const Texts ops{
      Data({1, TensorOf("f32", "2,3,4,5")}, "q"),
      Data({2, TensorOf("f32", "2,3,4,5")}, "k"),
      Data({3, TensorOf("f32", "2,3,4,3")}, "v"),
      Data({4, TensorOf("f32", "1,4,3,3")}, "bias"),
      Op("1.flash_attn", {1, 2, 3, 0, 4}, {{5, TensorOf("f32", "2,3,4,3")}, {6}, {7}, {8}}),
      Op("1.memory_efficient_attention", {1, 2, 3, 4, 0, 0, 0, 0, 0, 0},
         {{9, TensorOf("f32", "2,3,4,3")}, {10}, {11}}, {Attr("scale", "0.a_f32", "-1")}),
      Fetch(5, 0),
      Fetch(9, 1)};
  Session session(Model::FromMemory(Program(ops), ""));
  for (const Tensor& out : session.Run({{"q", h.q}, {"k", h.k}, {"v", h.v}, {"bias", h.bias}})) {
    ExpectTensor(out, h.Attend(false, kUsualScale), 1e-5);
  }
}

}  // namespace
}  // namespace oar::testing
