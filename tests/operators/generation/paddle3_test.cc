// Paddle 3's ops that only its GPU build can export, in the form that it saves them.
#include <gtest/gtest.h>

#include "tests/framework/pir/pir_text.h"
#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

// `op` reads the values 1, 2, ..., and its results are fetched from 11 on.
void ExpectResults(const std::string& op, const std::vector<Tensor>& inputs,
                   const std::vector<Tensor>& expected) {
  Texts ops;
  std::vector<NamedTensor> feeds;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const std::string declared = ToString(inputs[i].dims());
    feeds.push_back({StrCat("in", i), inputs[i]});
    ops.push_back(
        Data({i + 1, TensorOf("f32", declared.substr(1, declared.size() - 2))}, feeds[i].name));
  }
  ops.push_back(op);
  for (int i = 0; i < std::ssize(expected); ++i) ops.push_back(Fetch(11 + i, i));
  Session session(Model::FromMemory(Program(ops), ""));
  const std::vector<Tensor>& results = session.Run(feeds);
  for (size_t i = 0; i < expected.size(); ++i) ExpectTensor(results[i], expected[i], 1e-6);
}

const std::string kNull = R"({"#":"NULL"})";

TEST(Paddle3, HasTwoFormsOfRmsNorm) {
  const std::vector<Tensor> inputs{F32({1, 2}, {1, 7}), F32({2}, {5, 10})};
  const std::string epsilon = Attr("epsilon", "0.a_f64", "0");
  const Tensor out = F32({1, 2}, {1, 14});
  ExpectResults(Op("1.rms_norm", {1, 2}, {{11}, {12}},
                   {epsilon, Array("normalized_shape", "0.a_i64", {"2"})}),
                inputs, {out, F32({1}, {0.2})});
  ExpectResults(Op("1.rms_norm", {1, 0, 0, 2, 0}, {{11}, {12, kNull}, {13}}, {epsilon}), inputs,
                {out});
}

TEST(Paddle3, SplitsAFusedLinearLayer) {
  const Texts attrs{Attr("trans_x", "0.a_bool", "false"), Attr("trans_y", "0.a_bool", "true"),
                    Text("activation", "relu")};
  ExpectResults(Op("1.fused_gemm_epilogue", {1, 2, 3}, {{11}, {12}}, attrs),
                {F32({1, 2}, {1, 2}), F32({2, 2}, {1, 2, 3, 4}), F32({2}, {-6, 1})},
                {F32({1, 2}, {0, 12})});
}

TEST(Paddle3, LeavesOptionalOperandsOut) {
  const Tensor q = F32({1, 1, 1, 2}, {1, 2});
  ExpectResults(
      Op("1.fused_rotary_position_embedding", {1, 0, 0, 0, 0, 0}, {{11}, {12, kNull}, {13, kNull}}),
      {q}, {q});
  ExpectResults(
      Op("1.top_p_sampling", {1, 2, 0, 0}, {{11}, {12, TensorOf("i64", "1,1")}, {13}, {14}}),
      {F32({1, 2}, {0.25, 0.75}), F32({1}, {0.5})}, {F32({1, 1}, {0.75}), I64({1, 1}, {1})});
  ExpectResults(Op("1.fused_bias_act", {1, 0, 0, 0, 0}, {{11}}), {F32({1}, {1})},
                {F32({1}, {0.8413447})});
}

}  // namespace
}  // namespace oar::testing
