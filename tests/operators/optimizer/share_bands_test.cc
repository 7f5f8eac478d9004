#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

constexpr char kJoined[] = "oar.conv2d_pair";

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

TEST(ShareBands, JoinsTwoPointwiseLayersWithAResidualThatMayBroadcast) {
  Network net;
  const Variable x = Images(net);
  const Variable residual = net.Conv(Images(net), 9, 3);
  const Variable wide = net.Unary("gelu", net.BatchNorm(net.Conv(x, 18)));
  const Variable sum = net.Binary("add", net.BatchNorm(net.Conv(wide, 9)), residual);
  net.Fetch(net.Unary("relu", sum));
  const std::vector<Dims> feeds[] = {{{2, 5, 17, 13}, {2, 5, 17, 13}},
                                     {{1, 5, 1, 1}, {1, 5, 1, 1}},
                                     {{2, 5, 17, 13}, {1, 5, 1, 13}},
                                     {{1, 5, 1, 6}, {2, 5, 7, 6}}};
  for (const std::vector<Dims>& shapes : feeds) {
    const Steps steps = net.Compare(shapes);
    EXPECT_THAT(steps, Contains(kJoined));
    EXPECT_THAT(steps, Contains("oar.conv2d").Times(1));
  }
}

TEST(ShareBands, LeavesPointwiseLayersApartThatGainNothing) {
  Network net;
  const Variable x = Images(net);
  const auto wide = [&net](const Variable& from, int64_t channels) {
    return net.Unary("tanh", net.Conv(from, channels));
  };
  net.Fetch(net.Conv(wide(net.GlobalAverage(x), 16), 8));
  net.Fetch(net.Conv(wide(x, 16), 3));
  net.Fetch(net.Conv(wide(x, 256), 256));
  net.Fetch(net.Conv(wide(x, 16), 8, 1, {{"strides", {2, 1}}}));
  net.Fetch(net.Conv(wide(x, 16), 8, 1, {}, 2));
  const Variable reused = wide(x, 8);
  net.Fetch(net.Binary("add", net.Conv(reused, 8), reused));
  EXPECT_THAT(net.Compare({{2, 5, 7, 6}}), Not(Contains(kJoined)));
}

TEST(ShareBands, ReportsAFaultAsTheProgramWouldHave) {
  Network net;
  net.Fetch(net.Conv(net.Conv(Images(net), 8), 8, 5, {{"paddings", {0, 0}}}, 8));
  net.ExpectRefusal({{1, 5, 3, 9}}, "conv2d");
}

}  // namespace
}  // namespace oar::testing
