#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

constexpr char kJoined[] = "oar.pointwise_depthwise";

Variable Images(Network& net) { return net.Feed({kUnknown, 5, kUnknown, kUnknown}); }

TEST(ShareBands, JoinsAPointwiseLayerToTheDepthwiseOneAfterIt) {
  Network net;
  const Variable wide = net.Unary("hard_swish", net.BatchNorm(net.Conv(Images(net), 32)));
  const Attributes attrs{{"strides", {2, 2}}, {"padding_algorithm", "SAME"}};
  net.Fetch(net.Unary("relu", net.BatchNorm(net.Conv(wide, 32, 3, attrs, 32))));
  for (const Dims& dims : {Dims{2, 5, 7, 6}, Dims{1, 5, 90, 93}}) {
    EXPECT_THAT(net.Compare({dims}), Contains(kJoined));
  }
}

TEST(ShareBands, LeavesNearMissesApart) {
  Network net;
  const Variable x = Images(net);
  const auto depthwise = [&net](const Variable& wide) { return net.Conv(wide, 10, 3, {}, 10); };
  const Variable fetched = net.Conv(x, 10);
  net.Fetch(depthwise(fetched));
  net.Fetch(fetched);
  net.Fetch(depthwise(net.Conv(x, 10, 3)));
  net.Fetch(depthwise(net.Conv(x, 10, 1, {{"strides", {1, 2}}})));
  net.Fetch(depthwise(net.Conv(x, 10, 1, {{"paddings", {0, 0, 0, 1}}})));
  net.Fetch(depthwise(net.Conv(x, 10, 1, {}, 5)));
  net.Fetch(depthwise(net.Binary("add", net.Conv(x, 10), fetched)));
  net.Fetch(net.Binary("add", depthwise(net.Conv(x, 10)), fetched));
  net.Fetch(net.Conv(net.Conv(x, 10), 20, 3, {}, 10));
  EXPECT_THAT(net.Compare({{2, 5, 7, 6}}), Not(Contains(kJoined)));
}

TEST(ShareBands, ReportsAFaultAsTheProgramWouldHave) {
  Network net;
  net.Fetch(net.Conv(net.Conv(Images(net), 8), 8, 5, {{"paddings", {0, 0}}}, 8));
  net.ExpectRefusal({{1, 5, 3, 9}}, "conv2d");
}

}  // namespace
}  // namespace oar::testing
