// What loading takes, leaves out and refuses.
#include <gmock/gmock.h>

#include "oar/registry.h"
#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Loader, ForTestRunsTheForwardPartOfATrainingProgram) {
  constexpr int kBackward = 1, kOptimize = 2;  // Paddle's roles of ops.
  TestProgram program;
  program.Feed("x", F32({1, 2}, {1, 2}));
  program.Weight("w", F32({2, 1}, {1, 10}));
  program.Op("mul", {{"X", "x"}, {"Y", "w"}}, {{"Out", "h"}});
  program.Op("dropout", {{"X", "h"}}, {{"Out", "y"}},
             {{"is_test", false}, {"dropout_implementation", "upscale_in_train"}});
  program.Op("mul_grad", {{"X", "x"}}, {{"Y@GRAD", "w@GRAD"}}, {{"op_role", kBackward}});
  program.Op("sgd", {{"Param", "w"}, {"Grad", "w@GRAD"}}, {{"ParamOut", "w"}},
             {{"op_role", kOptimize}});
  EXPECT_THAT(ErrorOf([&] { program.Load({.fetch = {"y"}}); }), HasSubstr("--for_test"));
  ExpectTensor(program.Run({.fetch = {"y"}, .for_test = true})[0], F32({1, 1}, {21}));
}

TEST(Loader, AnyFeedDimsWaivesTheDimsButNotTheRank) {
  TestProgram program;
  program.Feed("x", F32({1}, {1}), true);
  program.Op("relu", {{"X", "x"}}, {{"Out", "y"}});
  Session session(program.Load({.any_feed_dims = true}));
  ExpectTensor(session.Run({{"x", F32({2}, {-1, 2})}})[0], F32({2}, {0, 2}));
  EXPECT_THAT(ErrorOf([&] { session.Run({{"x", F32({1, 1}, {1})}}); }), HasSubstr("rank 1"));
}

TEST(Loader, RefusesAnUnknownOutputOnlyIfItIsRead) {
  TestProgram program;
  program.Feed("x", F32({1}, {0}));
  program.Op("relu", {{"X", "x"}}, {{"Out", "y"}});
  program.Op("exp", {{"X", "x"}}, {{"Out", "z"}, {"Extra", "y"}});
  EXPECT_THAT(ErrorOf([&] { program.Load({.fetch = {"y"}}); }), HasSubstr("Extra"));
  ExpectTensor(program.Run({.fetch = {"z"}})[0], F32({1}, {1}));
}

TEST(Loader, TellsBookkeepingFromAttributesThatMatter) {
  const auto load = [](const Attributes& attrs) {
    TestProgram program;
    program.Feed("x", F32({1}, {0}));
    program.Op("relu", {{"X", "x"}}, {{"Out", "y"}}, attrs);
    program.Load();
  };
  std::vector<std::string> warnings;
  SetLogSink([&warnings](LogLevel, std::string_view text) { warnings.emplace_back(text); });
  load({{"out_threshold", 1.0}, {"Out0_threshold", 1.0}, {"max_threshold", 1.0}});
  SetLogSink(nullptr);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("max_threshold")));
  EXPECT_EQ(ErrorOf([&] { load({{"enable_int8", false}}); }), "");
  EXPECT_THAT(ErrorOf([&] { load({{"enable_int8", true}}); }), HasSubstr("enable_int8"));
}

TEST(Loader, AFaultInAFusedStepNamesTheOpAsWritten) {
  TestProgram program;
  program.Feed("x", Tensor::From({1, 8, 4, 4}, std::vector<float>(128)));
  program.Feed("other", Tensor::From({1, 8, 3, 4}, std::vector<float>(96)));
  program.Fill("filter", {8, 8, 1, 1}, 1);
  program.Op("conv2d", {{"Input", "x"}, {"Filter", "filter"}}, {{"Output", "h"}});
  program.Op("elementwise_add", {{"X", "h"}, {"Y", "other"}}, {{"Out", "sum"}});
  program.Op("relu", {{"X", "sum"}}, {{"Out", "y"}});
  EXPECT_THAT(ErrorOf([&] { program.Run(); }),
              AllOf(HasSubstr("(elementwise_add)"), HasSubstr("[1, 8, 3, 4]"), Not(HasSubstr("@")),
                    Not(HasSubstr("oar."))));
}

}  // namespace
}  // namespace oar::testing
