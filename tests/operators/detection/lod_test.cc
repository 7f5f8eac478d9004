#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "iou_similarity"},
      {"Input", "box_clip"},
      {"TargetBox", "box_decoder_and_assign"},
      {kNoLoD, "roi_pool psroi_pool prroi_pool deformable_psroi_pooling"},
      {kNoLoD, "deformable_conv deformable_conv_v1 polygon_box_transform"},
      {kNoLoD, "anchor_generator prior_box density_prior_box yolo_box nms roi_align"},
      {kOwnLoD, "box_coder multiclass_nms multiclass_nms2 multiclass_nms3 matrix_nms"},
      {kOwnLoD, "locality_aware_nms retinanet_detection_output"},
      {kOwnLoD, "generate_proposals generate_proposals_v2"},
      {kOwnLoD, "distribute_fpn_proposals collect_fpn_proposals"},
  };
  ExpectLoDRules("detection", rules);
}

}  // namespace
}  // namespace oar::testing
