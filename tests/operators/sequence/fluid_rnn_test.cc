// DynamicRNN's, IfElse's and beam search's ops, where Fluid has no answer: it crashes on most of
// these. tests/operators/control/fluid_test.cc replays whole programs of them.
#include <gmock/gmock.h>

#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::HasSubstr;

NamedTensor Table(std::initializer_list<int64_t> rows) {
  return {"RankTable", I64({std::ssize(rows) / 2, 2}, rows)};
}

TEST(RankTable, OrdersByLengthAndThenByIndex) {
  const Tensor x = F32({4, 1}, {1, 2, 3, 4}, {{0, 1, 4}, {0, 1, 1, 3, 4}});
  const NamedTensor second{"I", I64({1}, {1})};
  const NamedTensor table = Table({1, 3, 0, 1});
  ExpectOps({
      {"lod_rank_table", {{"X", x}}, {}, {{"Out", table.tensor}}},
      {"lod_rank_table",
       {{"X", x}},
       {{"level", 1}},
       {{"Out", I64({4, 2}, {2, 2, 0, 1, 3, 1, 1, 0}, {{0, 1, 4}})}}},
      {"max_sequence_len", {Table({})}, {}, {{"Out", I64({1}, {0})}}},
      {"reorder_lod_tensor_by_rank",
       {{"X", x}, table},
       {},
       {{"Out", F32({4, 1}, {2, 3, 4, 1}, {{0, 3, 4}, {0, 0, 2, 3, 4}})}}},
      {"shrink_rnn_memory", {{"X", F32({2}, {7, 8})}, table, second}, {}, {{"Out", F32({1}, {7})}}},
      {"shrink_rnn_memory",
       {{"X", F32({1}, {7})}, Table({0, 1}), second},
       {},
       {{"Out", F32({0}, {})}}},
  });
}

TEST(RankTable, MustFitWhatItRanks) {
  const NamedTensor x{"X", F32({3, 1}, {1, 2, 3}, {{0, 1, 3}})};
  ExpectOpFails({"lod_rank_table", {x}, {{"level", 1}}}, "there is no level 1");
  ExpectOpFails({"reorder_lod_tensor_by_rank", {x, Table({2, 1})}}, "but number 2 is needed");
  ExpectOpFails({"max_sequence_len", {{"RankTable", I64({2}, {0, 1})}}}, "RankTable must be int64");

  for (const auto& [rows, says] : {std::pair(Table({0, 2, 1, 1}), "gives sequence 0 the length 2"),
                                   {Table({1, 2, 1, 1}), "must name each sequence once"},
                                   {Table({1, 1, 0, -1}), "cannot have the length -1"},
                                   {Table({0, 0, 1, 0}), "no sequence has a step"}}) {
    TestProgram program;
    program.Feed("x", x.tensor);
    program.Feed("table", rows.tensor);
    program.Array("steps");
    program.Op("lod_tensor_to_array", {{"X", "x"}, {"RankTable", "table"}}, {{"Out", "steps"}});
    program.Op("array_to_lod_tensor", {{"X", "steps"}, {"RankTable", "table"}}, {{"Out", "y"}});
    EXPECT_THAT(ErrorOf([&] { program.Run({.fetch = {"y"}}); }), HasSubstr(says));
  }
}

TEST(IfElse, KeepsEmptySequencesAndEmptyBranches) {
  const Tensor x = F32({3, 1}, {1, 2, 3}, {{0, 0, 1, 3}});
  const NamedTensor mask{"Mask", Bool({3, 1}, {true, false, true})};
  const Tensor yes = F32({2, 1}, {2, 3}, {{0, 0, 2}});
  const Tensor no = F32({1, 1}, {1}, {{0, 1}});
  ExpectOps({
      {"split_lod_tensor", {{"X", x}, mask}, {}, {{"OutTrue", yes}, {"OutFalse", no}}},
      {"split_lod_tensor",
       {{"X", x}, {"Mask", Bool({3, 1}, {true, true, true})}},
       {},
       {{"OutTrue", x}, {"OutFalse", F32({0, 1}, {}, {{0}})}}},
      {"merge_lod_tensor", {{"X", x}, mask, {"InTrue", yes}, {"InFalse", no}}, {}, {{"Out", x}}},
  });
  ExpectOpFails({"split_lod_tensor", {{"X", no}, mask}}, "Mask has 3 element(s)");
  ExpectOpFails({"merge_lod_tensor", {{"X", x}, mask, {"InTrue", no}, {"InFalse", no}}},
                "Mask picks 2");
  ExpectOpFails(
      {"merge_lod_tensor", {{"X", x}, mask, {"InTrue", yes}, {"InFalse", F32({1, 2}, {1, 2})}}},
      "must be alike");
}

// Older releases skip a branch that has no rows.
TEST(IfElse, ABranchThatGetsNothingNeedNotRun) {
  TestProgram program;
  program.Feed("x", F32({2, 1}, {1, 2}));
  program.Feed("mask", Bool({2, 1}, {false, false}));
  program.Op("split_lod_tensor", {{"X", "x"}, {"Mask", "mask"}},
             {{"OutTrue", "yes"}, {"OutFalse", "no"}});
  program.Declare("result");
  program.BeginBlock();
  program.Op("assign", {{"X", "yes"}}, {{"Out", "result"}});
  program.Op("conditional_block", {{"Cond", "yes"}}, {}, {{"sub_block", program.EndBlock()}});
  program.Op("merge_lod_tensor",
             {{"X", "x"}, {"Mask", "mask"}, {"InTrue", "result"}, {"InFalse", "no"}},
             {{"Out", "y"}});
  for (const ModelOptions& mode : EachMode({"y"})) {
    ExpectTensor(program.Run(mode)[0], F32({2, 1}, {1, 2}));
  }
}

std::vector<Tensor> Decode(const std::vector<Tensor>& steps, const ModelOptions& mode) {
  TestProgram program;
  program.Array("ids", DataType::kInt64);
  program.Array("scores");
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::string name = StrCat("step", i);
    program.Feed(name, steps[i]);
    program.Fill("i", {1}, static_cast<int64_t>(i), DataType::kInt64);
    program.Op("cast", {{"X", name}}, {{"Out", "score"}}, {{"out_dtype", DataType::kFloat32}});
    program.Op("write_to_array", {{"X", name}, {"I", "i"}}, {{"Out", "ids"}});
    program.Op("write_to_array", {{"X", "score"}, {"I", "i"}}, {{"Out", "scores"}});
  }
  program.Op("beam_search_decode", {{"Ids", "ids"}, {"Scores", "scores"}},
             {{"SentenceIds", "y"}, {"SentenceScores", "z"}}, {{"beam_size", 4}, {"end_id", 1}});
  return program.Run(mode);
}

TEST(BeamSearchDecode, GivesOnlyTheSentencesThatExist) {
  const Tensor start = I64({1, 1}, {9}, {{0, 1, 1}, {0, 1}});
  for (const ModelOptions& mode : EachMode({"y"})) {
    ExpectTensor(Decode({start, I64({2, 1}, {5, 6}, {{0, 1, 1}, {0, 2}})}, mode)[0],
                 I64({4}, {9, 6, 9, 5}, {{0, 2, 2}, {0, 2, 4}}));
  }
  const auto error = [&](const Tensor& next) {
    return ErrorOf([&] { Decode({start, next}, {.fetch = {"y"}}); });
  };
  EXPECT_THAT(error(I64({1, 1}, {5}, {{0, 2, 2}, {0, 0, 1}})), HasSubstr("extends row 1"));
  EXPECT_THAT(error(I64({1, 1}, {5}, {{0, 1}, {0, 1}})), HasSubstr("and 2 source(s)"));
}

}  // namespace
}  // namespace oar::testing
