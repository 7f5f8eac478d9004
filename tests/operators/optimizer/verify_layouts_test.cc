#include <gtest/gtest.h>

#include <stdexcept>

#include "operators/optimizer/nn_passes.h"
#include "tests/operators/optimizer/small_graph.h"

namespace oar::optimizer {
namespace {

struct VerifyLayoutsTest : ::testing::Test {
  static Var* ChannelsLast(Var* var) {
    var->layout = ElementOrder::kChannelsLast;
    return var;
  }
  Var* Images(const Dims& dims = {2, 3, 4, 5}) {
    return ChannelsLast(g.Op("oar.to_nhwc", g.Feed(dims)));
  }

  testing::SmallGraph g;
};

TEST_F(VerifyLayoutsTest, PointwiseOpsPassALayoutOn) {
  Var* result = ChannelsLast(g.Op("relu", Images()));
  g.Fetch(g.Op("oar.to_nchw", result));
  EXPECT_NO_THROW(VerifyLayouts(g.graph));
  result->layout = ElementOrder::kRowMajor;
  EXPECT_THROW(VerifyLayouts(g.graph), std::logic_error);
}

TEST_F(VerifyLayoutsTest, AProgramsOpTakesNoChannelsLastImages) {
  g.Op("softmax", Images());
  EXPECT_THROW(VerifyLayouts(g.graph), std::logic_error);
}

TEST_F(VerifyLayoutsTest, AFusedOpTakesNoOthers) {
  Images();
  g.Op("oar.to_nchw", g.Feed({2, 3, 4, 5}));
  EXPECT_THROW(VerifyLayouts(g.graph), std::logic_error);
}

TEST_F(VerifyLayoutsTest, ACallerNeverGetsThem) {
  g.Fetch(Images());
  EXPECT_THROW(VerifyLayouts(g.graph), std::logic_error);
}

TEST_F(VerifyLayoutsTest, OnePixelOrChannelIsInBothLayouts) {
  g.Fetch(Images({2, 3, 1, 1}));
  g.Op("softmax", Images({2, 1, 4, 5}));
  EXPECT_NO_THROW(VerifyLayouts(g.graph));
}

}  // namespace
}  // namespace oar::optimizer
