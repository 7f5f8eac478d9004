// Folding, placement, and how a GPU run behaves once it is steady.
#include <gmock/gmock.h>

#include "oar/registry.h"
#include "tests/support/environment.h"
#include "tests/support/op_tester.h"
#include "tests/support/test_device.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::ElementsAre;

// Each step as "TYPE PLACE".
std::vector<std::string> StepsOf(const TestProgram& program, const ModelOptions& options) {
  std::vector<std::string> steps;
  const auto observe = [&](const StepEvent& step) {
    steps.push_back(StrCat(step.type, ' ', step.place.kind));
  };
  Session(program.Load(options)).Run(program.feeds, {.observer = observe});
  return steps;
}

TEST(FoldConstants, ComputesSmallResultsOnceAndLeavesTheRest) {
  TestProgram program;
  program.Weight("w", F32({2}, {1, 2}));
  program.Fill("small", {2}, 3);
  program.Op("elementwise_mul", {{"X", "w"}, {"Y", "small"}}, {{"Out", "product"}});
  program.Fill("large", {1000, 1000}, 3);
  program.Op("uniform_random", {}, {{"Out", "noise"}}, {{"shape", {2}}});
  EXPECT_THAT(StepsOf(program, {}), ElementsAre("fill_constant cpu", "uniform_random cpu"));
  ExpectTensor(program.Run()[0], F32({2}, {3, 6}));
}

TEST(AssignPlaces, KeepsShapeArithmeticOnTheHost) {
  TestProgram program;
  program.Feed("x", F32({2, 3}, {1, 2, 3, 4, 5, 6}));
  program.Op("abs", {{"X", "x"}}, {{"Out", "a"}});
  program.Op("shape", {{"Input", "a"}}, {{"Out", "dims"}});
  program.Op("flip", {{"X", "dims"}}, {{"Out", "flipped"}}, {{"axis", {0}}});
  program.Op("reshape2", {{"X", "a"}, {"Shape", "flipped"}}, {{"Out", "y"}});
  EXPECT_THAT(StepsOf(program, {.place = kGpu}),
              ElementsAre("oar.upload cuda", "abs cuda", "reshape2 cuda"));
  ExpectTensor(program.Run({.place = kGpu})[0], F32({3, 2}, {1, 2, 3, 4, 5, 6}));
}

struct HostOnly {
  In x;
  Out out;

  void Make(OpProtoMaker& maker) {
    maker.AddInput(x, "X", "Any doubles.");
    maker.AddOutput(out, "Out", "Them in reverse.");
  }
  void InferShape() const { out.SetLike(x); }
};

struct HostOnlyKernel {
  void Compute(const HostOnly& op, CpuDevice& /*device*/) const {
    std::reverse_copy(op.x.span<double>().begin(), op.x.span<double>().end(),
                      op.out.data<double>());
  }
};

// Three ops on the GPU, one on the host, and three more on the GPU. No pass joins ops on doubles.
class MixedProgram : public ::testing::Test {
 protected:
  MixedProgram() {
    registry_.Op<HostOnly>("host_only").Kernel<HostOnlyKernel>(kCpu);
    program_.Feed("v", F64({1, 2}, {1, 2}));
    program_.Weight("w", F64({1}, {10}));
    for (int i = 0; i < 7; ++i) {
      i == 3 ? program_.Op("host_only", {{"X", "v"}}, {{"Out", "v"}})
             : program_.Op("elementwise_add", {{"X", "v"}, {"Y", "w"}}, {{"Out", "v"}});
    }
  }

  Registry registry_ = Registry::BuiltIn();
  const ModelOptions options_{.place = kGpu, .registry = &registry_};
  TestProgram program_;
};

TEST_F(MixedProgram, CopiesAroundAnOpWithNoCudaKernel) {
  const char* add = "elementwise_add cuda";
  EXPECT_THAT(StepsOf(program_, options_),
              ElementsAre("oar.upload cuda", add, add, add, "oar.download cuda", "host_only cpu",
                          "oar.upload cuda", add, add, add));
}

TEST_F(MixedProgram, FollowsItsFeedsThroughReplaysAndNewShapes) {
  Session session(program_.Load(options_));
  for (int run = 0; run < 12; ++run) {
    const auto first = static_cast<double>(run);
    const bool wide = run / 4 == 1;
    ExpectTensor(
        session.Run({{"v", wide ? F64({1, 3}, {first, 0, 0}) : F64({1, 2}, {first, 0})}})[0],
        wide ? F64({1, 3}, {60, 60, 60 + first}) : F64({1, 2}, {60, 60 + first}));
  }
}

TEST_F(MixedProgram, IsLaunchedCallByCallWhenItsRecordingsAreSpoilt) {
  if (UsesRealGpu()) GTEST_SKIP() << "only the test device spoils a recording on request";
  Session session(program_.Load(options_));
  const TestDeviceCounts before = TestDeviceCountsNow();
  test_device_troubles.spoils_recordings = true;
  for (const double first : {1., 2., 3.}) {
    ExpectTensor(session.Run({{"v", F64({1, 2}, {first, 0})}})[0], F64({1, 2}, {60, 60 + first}));
  }
  test_device_troubles = {};
  EXPECT_EQ(TestDeviceCountsNow().replays, before.replays);
}

TEST_F(MixedProgram, ASteadyRunReplaysGraphsAndMovesOnlyWhatItMust) {
  if (UsesRealGpu()) GTEST_SKIP() << "only the test device counts its calls";
  Session session(program_.Load(options_));
  session.Run(program_.feeds);
  session.Run(program_.feeds);
  const TestDeviceCounts before = TestDeviceCountsNow();
  session.Run(program_.feeds);
  const TestDeviceCounts after = TestDeviceCountsNow();
  EXPECT_EQ(after.replays - before.replays, 2);
  EXPECT_EQ(after.launches - before.launches, 0);
  EXPECT_EQ(after.allocations - before.allocations, 0);
  EXPECT_EQ(after.uploads - before.uploads, 2);
  EXPECT_EQ(after.downloads - before.downloads, 2);
}

}  // namespace
}  // namespace oar::testing
