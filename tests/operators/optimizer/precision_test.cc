// The model's precision reaches each step that packs weights.
#include <algorithm>
#include <cmath>

#include "operators/kernels/cpu/kernel_table.h"
#include "tests/operators/optimizer/network.h"

namespace oar::testing {
namespace {

constexpr int64_t kWideChannels = 144;

// The mean error must be under `tolerance` times the largest result.
void ExpectNearButRounded(const Network& net, const std::vector<NamedTensor>& feeds,
                          double tolerance = 2e-3) {
  const auto result = [&](Precision precision) {
    return Session(net.Load({.precision = precision}), {.threads = 1}).Run(feeds)[0].Clone();
  };
  const Tensor exact = result(Precision::kFloat32);
  const Tensor fast = result(Precision::kFast);
  float largest = 0;
  float error = 0;
  for (int64_t i = 0; i < exact.numel(); ++i) {
    largest = std::max(largest, std::abs(exact.span<float>()[i]));
    error += std::abs(fast.span<float>()[i] - exact.span<float>()[i]);
  }
  EXPECT_GT(error, 0);
  EXPECT_LT(error / static_cast<float>(exact.numel()), tolerance * largest);
}

class FastPrecision : public ::testing::Test {
  void SetUp() override {
    for (const auto pays : {cpu::AmxPays, cpu::Int16Pays, cpu::BFloat16Pays}) {
      if (pays(kWideChannels, kWideChannels)) return;
    }
    GTEST_SKIP() << "this CPU is fastest in float32";
  }
};

TEST_F(FastPrecision, ReachesProductsAndConvolutions) {
  Network tokens;
  tokens.Fetch(tokens.Linear(tokens.Feed({kUnknown, kWideChannels}), kWideChannels));
  ExpectNearButRounded(tokens, tokens.Feeds({{3, kWideChannels}}));
  for (const bool has_depthwise : {false, true}) {
    Network net;
    const Variable x =
        net.Conv(net.Unary("relu", net.Conv(net.ImageShape(3), kWideChannels)), kWideChannels);
    net.Fetch(has_depthwise ? net.Conv(x, kWideChannels, 3, {}, kWideChannels) : x);
    ExpectNearButRounded(net, net.Feeds({{1, 3, 2, 3}}));
  }
}

// The image needs no rounding. With its weights in bfloat16, the error would be about 5e-4.
TEST_F(FastPrecision, AFilterKeepsMoreBitsThanBFloat16Has) {
  Network net;
  net.Fetch(net.Conv(net.ImageShape(kWideChannels), kWideChannels));
  std::vector<NamedTensor> feeds = net.Feeds({{1, kWideChannels, 2, 3}});
  std::ranges::fill(feeds[0].tensor.mutable_span<float>(), 1.F);
  ExpectNearButRounded(net, feeds, 1e-4);
}

}  // namespace
}  // namespace oar::testing
