#include <gtest/gtest.h>

#include "tests/support/lod_rules.h"

namespace oar::testing {
namespace {

TEST(LoDRules, HoldForEveryOp) {
  const std::vector<LoDRule> rules{
      {"X", "iou_similarity"},
      {"Input", "box_clip"},
      {kNoLoD, "anchor_generator prior_box density_prior_box yolo_box nms roi_align"},
      {kOwnLoD, "box_coder multiclass_nms multiclass_nms2 multiclass_nms3 matrix_nms"},
  };
  ExpectLoDRules("detection", rules);
}

}  // namespace
}  // namespace oar::testing
