#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X",
       "sequence_softmax sequence_reverse sequence_conv sequence_enumerate row_conv "
       "add_position_encoding"},
      {"Y", "sequence_expand_as"},
      {"Ids", "lookup_table lookup_table_v2"},
      {"Input", "lstm lstmp gru"},
      {"Emission", "crf_decoding"},
      {kNoLoD,
       "sequence_pad sequence_mask rnn gru_unit lstm_unit viterbi_decode edit_distance "
       "sequence_scatter"},
      {kOwnLoD,
       "lod_reset sequence_pool sequence_expand sequence_concat sequence_reshape "
       "sequence_slice sequence_unpad sequence_erase im2sequence ctc_align "
       "lod_rank_table max_sequence_len lod_tensor_to_array array_to_lod_tensor "
       "shrink_rnn_memory reorder_lod_tensor_by_rank split_lod_tensor merge_lod_tensor "
       "merge_lod_tensor_infer beam_search beam_search_decode"},
  };
  const Tensor square = RandomTensor({2, 2});
  const std::vector<LoDExample> examples{
      {"lstm_unit", {{"X", RandomTensor({2, 8})}, {"C_prev", square}}, {}, "H"},
      {"lstmp",
       {{"Input", RandomTensor({2, 8})},
        {"Weight", RandomTensor({2, 8})},
        {"ProjWeight", square},
        {"Bias", RandomTensor({1, 14})}},
       {},
       "Projection"},
  };
  ExpectLoDRules("sequence", rules, examples);
}

}  // namespace
}  // namespace oar::testing
