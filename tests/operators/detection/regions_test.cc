// What the recorded cases leave out: no boxes, empty levels and images, wild boxes, and refusals.
#include <gtest/gtest.h>

#include <limits>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
const Tensor kNoBoxes = F32({0, 4}, {});
const Tensor kMap = F32({1, 1, 2, 3}, {1, 2, 3, 4, 5, 6});
const Attributes kProposalAttrs{
    {"pre_nms_topN", 9}, {"post_nms_topN", 9}, {"nms_thresh", 0.5}, {"min_size", 4}};
const Attributes kLevelAttrs{
    {"min_level", 2}, {"max_level", 4}, {"refer_level", 3}, {"refer_scale", 8}};

// Two images with two anchors, which their offsets leave where they are.
std::vector<NamedTensor> ProposalInputs(const Tensor& scores, const NamedTensor& sizes) {
  return {{"Scores", scores},
          {"BboxDeltas", F32({2, 8, 1, 1}, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0})},
          sizes,
          {"Anchors", F32({2, 4}, {0, 0, 7, 7, 10, 10, 30, 30})},
          {"Variances", F32({2, 4}, {1, 1, 1, 1, 1, 1, 1, 1})}};
}

TEST(GenerateProposals, GivesAnImageWithNoneOneOfZeros) {
  const LoD lod{{0, 1, 3}};
  ExpectOp({"generate_proposals",
            ProposalInputs(F32({2, 2, 1, 1}, {1, 2, 3, 4}),
                           {"ImInfo", F32({2, 3}, {2, 2, 1, 20, 25, 1})}),
            kProposalAttrs,
            {{"RpnRois", F32({3, 4}, {0, 0, 0, 0, 10, 10, 24, 19, 0, 0, 7, 7}, lod)},
             {"RpnRoiProbs", F32({3, 1}, {0, 4, 3}, lod)},
             {"RpnRoisLod", I64({2}, {1, 3})}}});
}

TEST(GenerateProposals, RanksNaNLastAndTiesInOrder) {
  Attributes attrs = kProposalAttrs;
  attrs["pre_nms_topN"] = 1;
  const LoD lod{{0, 1, 2}};
  ExpectOp({"generate_proposals_v2",
            ProposalInputs(F32({2, 2, 1, 1}, {kNaN, -2, 3, 3}),
                           {"ImShape", F32({2, 2}, {40, 40, 40, 40})}),
            attrs,
            {{"RpnRois", F32({2, 4}, {10, 10, 30, 30, 0, 0, 7, 7}, lod)},
             {"RpnRoiProbs", F32({2, 1}, {-2, 3}, lod)}}});
}

TEST(GenerateProposals, TakesNoImages) {
  ExpectOp({"generate_proposals_v2",
            {{"Scores", F32({0, 1, 1, 1}, {})},
             {"BboxDeltas", F32({0, 4, 1, 1}, {})},
             {"ImShape", F32({0, 2}, {})},
             {"Anchors", RandomTensor({1, 4})},
             {"Variances", RandomTensor({1, 4})}},
            kProposalAttrs,
            {{"RpnRois", F32({0, 4}, {}, {{0}})},
             {"RpnRoiProbs", F32({0, 1}, {}, {{0}})},
             {"RpnRoisNum", I32({0}, {})}}});
}

TEST(DistributeFpnProposals, LeavesLevelsAndImagesEmpty) {
  ExpectOp({"distribute_fpn_proposals",
            {{"FpnRois", F32({3, 4}, {0, 0, 99, 99, 5, 5, 1, 1, 0, 0, 1, 1})},
             {"RoisNum", I32({3}, {2, 0, 1})}},
            kLevelAttrs,
            {{"MultiFpnRois", F32({2, 4}, {5, 5, 1, 1, 0, 0, 1, 1}, {{0, 1, 1, 2}})},
             {"MultiFpnRois", F32({0, 4}, {}, {{0, 0, 0, 0}})},
             {"MultiFpnRois", F32({1, 4}, {0, 0, 99, 99}, {{0, 1, 1, 1}})},
             {"RestoreIndex", I32({3, 1}, {2, 0, 1})},
             {"MultiLevelRoIsNum", I32({3}, {1, 0, 1})},
             {"MultiLevelRoIsNum", I32({3}, {0, 0, 0})},
             {"MultiLevelRoIsNum", I32({3}, {1, 0, 0})}}});
  const NamedTensor empty{"MultiFpnRois", kNoBoxes.WithLoD({{0, 0}})};
  ExpectOp({"distribute_fpn_proposals",
            {{"FpnRois", empty.tensor}},
            kLevelAttrs,
            {empty, empty, empty, {"RestoreIndex", I32({0, 1}, {})}}});
}

TEST(CollectFpnProposals, CountsImagesThatHaveNone) {
  const std::vector<NamedTensor> inputs{
      {"MultiLevelRois", kNoBoxes},
      {"MultiLevelRois", F32({3, 4}, {1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3})},
      {"MultiLevelScores", F32({0, 1}, {})},
      {"MultiLevelScores", F32({3, 1}, {0.25, 0.5, 0.75})},
      {"MultiLevelRoIsNum", I32({3}, {0, 0, 0})},
      {"MultiLevelRoIsNum", I32({3}, {1, 0, 2})}};
  ExpectOps({
      {"collect_fpn_proposals",
       inputs,
       {{"post_nms_topN", 2}},
       {{"FpnRois", F32({2, 4}, {3, 3, 3, 3, 2, 2, 2, 2}, {{0, 0, 0, 2}})},
        {"RoisNum", I32({3}, {0, 0, 2})}}},
      {"collect_fpn_proposals",
       inputs,
       {{"post_nms_topN", 0}},
       {{"FpnRois", kNoBoxes.WithLoD({{0, 0, 0, 0}})}}},
  });
}

TEST(RetinanetDetectionOutput, TakesAnEmptyLevelAndFindsNothing) {
  ExpectOp(
      {"retinanet_detection_output",
       {{"BBoxes", RandomTensor({1, 1, 4})},
        {"BBoxes", F32({1, 0, 4}, {})},
        {"Scores", F32({1, 1, 2}, {0.25, 0.5})},
        {"Scores", F32({1, 0, 2}, {})},
        {"Anchors", RandomTensor({1, 4})},
        {"Anchors", kNoBoxes},
        {"ImInfo", F32({1, 3}, {9, 9, 1})}},
       {{"score_threshold", 0.5}, {"nms_top_k", -1}, {"nms_threshold", 0.5}, {"keep_top_k", 9}},
       {{"Out", F32({0, 6}, {}, {{0, 0}})}}});
}

TEST(RegionPooling, TakesNoBoxesAndWildOnes) {
  const Tensor wild =
      F32({3, 4}, {1e30F, 1e30F, 2e30F, 2e30F, -9, -9, -5, -5, kNaN, kNaN, kNaN, kNaN});
  for (const char* type : {"roi_pool", "psroi_pool", "prroi_pool"}) {
    ExpectOp({type, {{"X", kMap}, {"ROIs", kNoBoxes}}, {}, {{"Out", F32({0, 1, 1, 1}, {})}}});
    ExpectOp({type, {{"X", kMap}, {"ROIs", wild}}, {}, {{"Out", F32({3, 1, 1, 1}, {0, 0, 0})}}});
  }
}

// The results are Fluid 1.8.5's. Later releases lack the op.
TEST(PrroiPool, IntegratesTheInterpolatedMap) {
  ExpectOp({"prroi_pool",
            {{"X", kMap},
             {"ROIs", F32({3, 4}, {0, 0, 4, 2, -1, 1, 5, 3, 2, 2, 2, 3})},
             {"BatchRoINums", I64({1}, {3})}},
            {{"spatial_scale", 0.5}, {"pooled_width", 2}},
            {{"Out", F32({3, 1, 1, 2}, {3, 4, 3.15625, 4.1770835F, 0, 0})}},
            1e-6});
}

TEST(DeformableConv, CountsWhatIsOutsideAsZero) {
  const Tensor offsets = F32({1, 2, 2, 3}, {0.5, kNaN, 1e30F, 0.5, -2, 0, 0.5, 0, 0, 0, 0, -1});
  ExpectOp({"deformable_conv",
            {{"Input", kMap}, {"Offset", offsets}, {"Filter", F32({1, 1, 1, 1}, {2})}},
            {},
            {{"Output", F32({1, 1, 2, 3}, {6, 0, 0, 4, 0, 10})}}});
}

// The tester also runs it with the filter as a weight, which takes the packed kernel.
TEST(DeformableConv, PackedKernelAgreesWithThePlainOne) {
  OpCase op{"deformable_conv",
            {{"Input", RandomTensor({2, 60, 9, 13})},
             {"Offset", RandomTensor({2, 54, 9, 13}, 1)},
             {"Filter", RandomTensor({38, 30, 3, 3}, 2)},
             {"Mask", RandomTensor({2, 27, 9, 13}, 3)}},
            {{"paddings", {1, 1}}, {"groups", 2}, {"deformable_groups", 3}},
            {{"Output", {}}},
            1e-4};
  op.outputs[0].tensor = RunOp(op)[0];
  ExpectOp(op);
}

TEST(Regions, MismatchesAreRefused) {
  const Tensor box = RandomTensor({1, 4});
  ExpectOpFails({"psroi_pool", {{"X", kMap}, {"ROIs", box}}, {{"pooled_width", 2}}},
                "for each of 1 by 2 bins");
  ExpectOpFails({"roi_pool", {{"X", kMap}, {"ROIs", box}, {"RoisNum", I32({1}, {2})}}},
                "counts 2 boxes");
  ExpectOpFails({"distribute_fpn_proposals",
                 {{"FpnRois", box}},
                 kLevelAttrs,
                 {{"MultiFpnRois", {}}, {"RestoreIndex", {}}}},
                "each level from 2 to 4");
  ExpectOpFails({"generate_proposals_v2",
                 ProposalInputs(RandomTensor({2, 2, 1, 1}), {"ImShape", RandomTensor({2, 1})}),
                 kProposalAttrs,
                 {{"RpnRois", {}}, {"RpnRoiProbs", {}}}},
                "a height and a width");
  ExpectOpFails({"deformable_conv",
                 {{"Input", kMap}, {"Offset", kMap}, {"Filter", RandomTensor({1, 1, 1, 1})}}},
                "but is float32 [1, 1, 2, 3]");
}

}  // namespace
}  // namespace oar::testing
