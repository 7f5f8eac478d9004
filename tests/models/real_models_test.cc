// Real models, where ../shared/models is beside the checkout: on the CUDA place, and at new sizes.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "framework/formats/json.h"
#include "oar/io.h"
#include "tests/support/environment.h"
#include "tests/support/op_tester.h"
#include "tests/support/test_device.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

namespace fs = std::filesystem;

fs::path ModelsFolder() { return fs::path(SourceFolder()).parent_path() / "shared" / "models"; }

// A model's folder, as its case.json describes it.
struct RealModel {
  explicit RealModel(const fs::path& folder) {
    std::ostringstream text;
    text << std::ifstream(folder / "case.json").rdbuf();
    const JsonDocument json = ParseJson(text.str());
    const auto path_of = [&](const JsonValue& name) { return (folder / StringOf(name)).string(); };
    program = path_of(json["program"]);
    if (json["params"].IsString()) params = path_of(json["params"]);
    for (const auto& feed : json["feeds"].GetObject()) {
      const std::string name(StringOf(feed.name));
      LoD lod;
      const JsonValue* lods = FindMember(json, "lod");
      if (const JsonValue* levels = lods != nullptr ? FindMember(*lods, name) : nullptr) {
        for (const JsonValue& level : levels->GetArray()) {
          std::vector<int64_t> offsets;
          for (const JsonValue& offset : level.GetArray()) offsets.push_back(offset.GetInt64());
          lod.AddLevel(offsets);
        }
      }
      feeds.push_back({name, LoadTensor(path_of(feed.value)).WithLoD(lod)});
    }
  }

  Model Load(Place place = {}) const {
    return Model::Load(program, {.params = params, .place = place});
  }

  std::string program;
  std::string params;
  std::vector<NamedTensor> feeds;
};

class RealModels : public ::testing::Test {
  void SetUp() override {
    if (!fs::exists(ModelsFolder())) GTEST_SKIP() << "there is no " << ModelsFolder();
  }
};

// Their results on the CUDA place are checked by the acceptance suite.
TEST_F(RealModels, LeaveTheHostOnlyWhatNeedsIt) {
#ifdef OAR_WITH_SANITIZER
  GTEST_SKIP() << "every model on the test device takes minutes in a build with sanitizers";
#endif
  const std::set<std::string> host_only{"crf_decoding", "multiclass_nms3"};
  for (const auto& entry : fs::directory_iterator(ModelsFolder())) {
    const fs::path& folder = entry.path();
    if (!fs::exists(folder / "case.json")) continue;
    const RealModel model(folder);
    int device_steps = 0;
    const auto check = [&](const StepEvent& step) {
      if (step.place == kGpu) return void(++device_steps);
      const std::vector<NamedTensor> outputs = step.outputs();
      const bool is_shape_arithmetic =
          std::all_of(outputs.begin(), outputs.end(),
                      [](const NamedTensor& output) { return output.tensor.numel() <= 9; });
      EXPECT_TRUE(is_shape_arithmetic || host_only.contains(std::string(step.type)))
          << folder.filename() << ": " << step.type;
    };
    Session(model.Load(kGpu)).Run(model.feeds, {.observer = check});
    EXPECT_GT(device_steps, 0) << folder.filename();
  }
}

TEST_F(RealModels, TheDetectorCopiesOnlyItsFeedAndItsResult) {
  if (UsesRealGpu()) GTEST_SKIP() << "only the test device counts its calls";
  Session session(RealModel(ModelsFolder() / "ppocr_v3_det").Load(kGpu));
  const std::vector<NamedTensor> feeds{{"x", RandomTensor({1, 3, 32, 32})}};
  const Tensor first = session.Run(feeds)[0].Clone();
  session.Run(feeds);
  const TestDeviceCounts before = TestDeviceCountsNow();
  ExpectTensor(session.Run(feeds)[0], first);
  const TestDeviceCounts after = TestDeviceCountsNow();
  EXPECT_EQ(after.uploads - before.uploads, 1);
  EXPECT_EQ(after.downloads - before.downloads, 1);
  EXPECT_EQ(after.replays - before.replays, 1);
  EXPECT_EQ(after.launches - before.launches, 0);
  EXPECT_EQ(after.allocations - before.allocations, 0);
}

TEST_F(RealModels, AllocateNothingForASmallerImage) {
  for (const char* name : {"ppocr_v3_det", "ppocr_v2_rec_en", "humanseg_v1_lite"}) {
    Session session(RealModel(ModelsFolder() / name).Load(), {.threads = 2});
    const int64_t height = name == std::string("ppocr_v2_rec_en") ? 32 : 96;
    session.Run({{"x", RandomTensor({2, 3, height, 320})}});
    for (const Dims& dims : {Dims{2, 3, height, 288}, {2, 3, 32, 64}, {1, 3, height, 96}}) {
      const std::vector<NamedTensor> feeds{{"x", RandomTensor(dims)}};
      const int64_t allocations = AllocationCount();
      session.Run(feeds);
      EXPECT_EQ(AllocationCount(), allocations) << name << ' ' << ToString(dims);
    }
  }
}

}  // namespace
}  // namespace oar::testing
