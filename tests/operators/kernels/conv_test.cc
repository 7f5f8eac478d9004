#include "operators/kernels/cpu/conv.h"

#include "operators/kernels/cpu/conv_methods.h"
#include "platform/allocator.h"
#include "tests/operators/kernels/conv_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(ConvTest);

TEST_P(ConvTest, DenseMatchesAPlainLoop) {
  for (const int outputs : {1, 5, 8, 18, 33}) {
    for (const bool planar : {false, true}) {
      Check(device_, {{3, outputs, {3, 2}, {3, 2}}, 13, 19, {1, 1, 1, 1}, planar});
      Check(device_, {{1, outputs, {2}, {5}}, 4, 9, {0, 1, 3, 0}, planar});
      Check(device_, {{9, outputs}, 5, 7, {}, planar});
    }
    Check(device_, {{5, outputs, {1, 2}, {1, 2}}, 7, 8, {}});
    Check(device_, {{4, outputs}, 3, 2, {1, 0, 0, 2}});
    Check(device_, {{6, outputs, {3}, {2, 3}}, 8, 12, {}});
    Check(device_, {{2, outputs, {3, 1, 2}, {3, 2, 3}}, 6, 9, {2, 2, 3, 4}});
    Check(device_, {{2, outputs, {3, 4}, {3, 9}}, 1, 1, {5, 5, 7, 1}});
  }
}

TEST_P(ConvTest, DenseSharesOutBandsAndPanels) {
  Check(device_, {{3, 9, {3}, {3}}, 31, 37, {1, 1, 1, 1}, true});
  Check(device_, {{2, 8, {3, 2}, {3}}, 15, 150, {1, 1, 1, 1}});
  Check(device_, {{30, 100, {3, 2}, {3, 2}}, 5, 7, {1, 1, 1, 1}});
}

// Of these, only the ends of the rows and the first and last rows are copied.
TEST_P(ConvTest, DenseReadsWideImagesInPlace) {
  for (const int outputs : {2, 8, 19}) {
    Check(device_, {{17, outputs, {3, 2}, {3, 2}}, 15, 211, {1, 1, 1, 1}});
    Check(device_, {{5, outputs, {2}, {2}}, 6, 97, {0, 1, 0, 1}});
    Check(device_, {{3, outputs, {3}, {3, 1, 2}}, 7, 101, {1, 1, 0, 0}});
    Check(device_, {{2, outputs, {2}, {4, 3}}, 4, 410, {5, 3, 41, 2}});
    Check(device_, {{2, outputs, {1}, {2}}, 3, 200, {0, 0, 0, 30}});
  }
  Check(device_, {{6, 18, {3}, {3}, 2}, 7, 99, {1, 1, 1, 1}});
  Check(device_, {.filter = {3, 49, {2}, {3}},
                  .height = 6,
                  .width = 96,
                  .pads = {1, 0, 1, 1},
                  .packed = false});
}

TEST_P(ConvTest, DenseSlicesADeepFilter) {
  Check(device_, {{130, 9, {3}, {3, 1, 2}}, 3, 4, {1, 1, 2, 2}});
  Check(device_, {{190, 9, {3, 2}, {3}}, 3, 4, {1, 1, 1, 1}});
}

TEST_P(ConvTest, DensePadsWholeImagesForAFarReachingFilter) {
  Check(device_, {{20, 1, {3, 1, 90}, {3, 1, 90}}, 9, 8, {90, 88, 85, 90}});
}

// Images of this size are fetched ahead, which must stop at their ends.
TEST_P(ConvTest, LargeImagesMatchAPlainLoop) {
  Check(device_, {{64, 64, {3, 2}, {3, 2}, 64}, 65, 65, {1, 1, 1, 1}});
  Check(device_, {{1, 64}, 65, 65, {}});
}

TEST_P(ConvTest, GroupsMatchAPlainLoop) {
  Check(device_, {{6, 18, {3}, {3}, 2}, 5, 6, {1, 1, 1, 1}});
  Check(device_, {{4, 12, {3, 2}, {3, 2}, 4}, 7, 6, {0, 1, 0, 1}});
  Check(device_, {{12, 6, {}, {}, 3}, 4, 5, {}});
  Check(device_, {{3, 6, {3}, {3}, 3}, 5, 11, {1, 1, 1, 1}, true});
  Check(device_, {{10, 30, {3}, {3}, 10}, 5, 11, {1, 1, 1, 1}});
  Check(device_, {{2, 18, {3}, {3}, 2}, 5, 6, {1, 1, 1, 1}});
}

TEST_P(ConvTest, FewOutputsMatchAPlainLoop) {
  for (const int outputs : {1, 2, 3, 4}) {
    Check(device_, {{131, outputs}, 5, 7, {}});
    Check(device_, {{16, outputs, {3}, {3, 2}}, 7, 9, {1, 1, 1, 1}});
    Check(device_, {{19, outputs, {3}, {3, 1, 2}}, 6, 9, {}});
    Check(device_, {{3, outputs, {7}, {7}}, 8, 9, {3, 0, 0, 3}, true});
    Check(device_, {{20, outputs, {}, {7}}, 1, 501, {0, 0, 3, 3}});
  }
}

TEST_P(ConvTest, DepthwiseMatchesAPlainLoop) {
  for (const int channels : {2, 3, 8, 13, 21}) {
    for (const int size : {2, 3, 5, 7}) {
      for (const int stride : {1, 2, 3}) {
        const FilterShape filter{
            channels, channels, {size, 3 - stride % 2 * 2}, {size, stride}, channels};
        const int pad = size / 2;
        Check(device_, {filter, 2, 3, {pad, pad, pad, pad}});
        Check(device_, {filter, 4, 38, {pad, pad, pad, pad}});
        Check(device_, {filter, 7, 16 + size - 1, {}});
        Check(device_, {filter, 1, 2, {size + 1, size, 25, 30}});
      }
    }
    Check(device_, {{channels, channels, {1}, {9}, channels}, 2, 150, {0, 0, 4, 4}});
    Check(device_, {{channels, channels, {3}, {1}, channels}, 90, 1, {1, 1, 0, 0}});
    Check(device_, {{channels, channels, {3, 1, 2}, {3, 1, 2}, channels}, 6, 9, {3, 2, 2, 2}});
    Check(device_, {{channels, channels, {3}, {5, 1, 3}, channels}, 3, 70, {0, 0, 1, 8}});
    Check(device_, {{channels, channels, {3}, {3, 1, 12}, channels}, 3, 5, {0, 0, 12, 12}});
    Check(device_, {{channels, channels, {3}, {3, 2, 2}, channels}, 3, 19, {0, 0, 2, 2}});
    Check(device_, {{channels, channels, {3, 2, 3}, {3}, channels}, 40, 41, {4, 4, 1, 1}});
  }
}

TEST_P(ConvTest, DepthwiseTakesFewerPixelsWhereChannelsCrowdTheCache) {
  for (const int width : {1, 2, 7, 14}) {
    Check(device_, {{256, 256, {3}, {3}, 256}, 3, width, {1, 1, 1, 1}});
  }
  Check(device_, {{256, 256, {3, 2}, {3, 1, 2}, 256}, 5, 19, {0, 1, 2, 3}});
}

TEST_P(ConvTest, WinogradMatchesAPlainLoop) {
  for (const int outputs : {16, 21, 35}) {
    EXPECT_TRUE(Check(device_, {{19, outputs, {3}, {3}}, 11, 14, {1, 1, 1, 1}}));
    EXPECT_TRUE(Check(device_, {{16, outputs, {3}, {3}}, 10, 17, {}}));
    EXPECT_TRUE(Check(device_, {{32, outputs, {3}, {3}}, 11, 9, {2, 0, 0, 5}}));
  }
}

TEST_P(ConvTest, WinogradTransformsAMiddlingFilterOnceForManyTiles) {
  EXPECT_TRUE(Check(device_, {{17, 243, {3}, {3}}, 45, 41, {1, 1, 1, 1}}));
}

TEST_P(ConvTest, WinogradTransformsALargeFilterInPieces) {
  EXPECT_TRUE(Check(device_, {{67, 70, {3}, {3}}, 7, 10, {1, 1, 1, 1}}));
  EXPECT_TRUE(Check(device_, {{90, 49, {3}, {3}}, 21, 22, {1, 1, 1, 1}}));
}

TEST_P(ConvTest, WinogradTransformsADeepNarrowFilterInPieces) {
  EXPECT_TRUE(Check(device_, {{131, 35, {3}, {3}}, 8, 11, {1, 1, 1, 1}}));
}

TEST_P(ConvTest, DilatedWinogradMatchesAPlainLoop) {
  for (const int n : {2, 3, 5}) {
    EXPECT_TRUE(
        Check(device_, {{33, 35, {3, 1, n}, {3, 1, n}}, 4 * n + 1, 7 * n - 1, {n, n, n, n}}));
    EXPECT_TRUE(Check(device_, {{32, 32, {3, 1, n}, {3, 1, n}}, 6 * n, 5 * n, {0, 0, 1, 0}}));
  }
  EXPECT_TRUE(Check(device_, {{67, 70, {3, 1, 2}, {3, 1, 2}}, 7, 8, {2, 2, 2, 2}}));
}

TEST_P(ConvTest, WinogradAlongARowMatchesAPlainLoop) {
  for (const int size : {3, 4, 7, 11}) {
    for (const int dilation : {1, 3}) {
      const int pad = size / 2 * dilation;
      EXPECT_TRUE(
          Check(device_, {{35, 40, {}, {size, 1, dilation}}, 1, 450 + size, {0, 0, pad, pad}}));
    }
  }
  EXPECT_TRUE(Check(device_, {{16, 17, {}, {8}}, 3, 203, {0, 0, 0, 9}}));
  Check(device_, {{16, 16, {7}, {}}, 301, 1, {3, 3, 0, 0}});
}

TEST_P(ConvTest, FourierMatchesAPlainLoop) {
  EXPECT_TRUE(Check(device_, {{16, 19, {9}, {9}}, 11, 17, {4, 4, 4, 4}}));
  Check(device_, Fourier({19, 16, {7}, {7}}, 17, 18, {0, 0, 0, 0}));
  Check(device_, Fourier({17, 35, {5}, {5}}, 4, 13, {2, 7, 0, 5}));
  Check(device_, Fourier({16, 16, {15}, {2}}, 3, 17, {7, 7, 1, 0}));
  Check(device_, Fourier({16, 16, {7, 1, 2}, {}}, 23, 3, {6, 6, 0, 0}));
  Check(device_, Fourier({16, 16, {3, 1, 3}, {5, 1, 3}}, 4, 40, {3, 3, 6, 6}));
  Check(device_, Fourier({16, 16, {4}, {4}}, 1, 1, {20, 0, 0, 3}));
}

TEST(Fourier, TransformsALargeFilterInPieces) {
  CpuDevice device(3);
  Check(device, Fourier({400, 100, {4}, {2}}, 5, 3, {}));
}

// There are several blocks of tiles, and a last one that is not full.
TEST_P(ConvTest, FourierGivesEqualSamplesEqualBitsOnAnyNumberOfThreads) {
  constexpr int64_t kBatch = 51;
  const FilterShape f{16, 17, {5}, {5}};
  const Array weights(f.depth() * f.outputs);
  const ConvFilter filter(device_, weights.data(), f);
  const Array in(kBatch * 6 * 7 * 16);
  for (int64_t i = 0; i < in.size(); ++i) in[i] = in[i % (in.size() / kBatch)];
  const auto run = [&](int threads, int64_t batch) {
    CpuDevice device(threads);
    const Array out(batch * 2 * 3 * 17);
    filter.Run(device, ConvMethod::kFourier,
               {{in.data(), batch, 6, 7, 16}, {out.data(), batch, 2, 3, 17}});
    return out.Doubles();
  };
  const std::vector<double> alone = run(1, 1);
  for (const int threads : {1, 20}) {
    const std::vector<double> all = run(threads, kBatch);
    for (size_t i = 0; i < all.size(); ++i) ASSERT_EQ(all[i], alone[i % alone.size()]) << i;
  }
}

TEST_P(ConvTest, DenseMatchesAPlainLoopOnLongRowsAndLargeFilters) {
  Check(device_, {{3, 5, {}, {5, 2}}, 1, 1100, {0, 0, 2, 2}});
  Check(device_, {{3, 5, {5, 2}, {}}, 50, 1, {2, 1, 0, 0}});
  Check(device_, {{101, 150, {3, 2}, {3, 2}}, 9, 11, {1, 1, 1, 1}});
}

TEST_P(ConvTest, AnUnpackedFilterMatchesAPlainLoop) {
  for (const int outputs : {5, 49, 110}) {
    Check(device_, {.filter = {7, outputs, {3}, {3, 2}},
                    .height = 6,
                    .width = 9,
                    .pads = {1, 1, 0, 2},
                    .packed = false});
    Check(device_, {.filter = {3, outputs},
                    .height = 5,
                    .width = 7,
                    .pads = {},
                    .planar = true,
                    .packed = false});
  }
}

TEST_P(ConvTest, TransformsGiveWayWhereTheirWorkingMemoryDoesNotFit) {
  CpuDevice tight(1, NewHostAllocator(32 << 10));
  EXPECT_TRUE(Check(tight, {{32, 32, {3}, {3}}, 10, 10, {1, 1, 1, 1}}));
  EXPECT_TRUE(Check(tight, {{32, 32, {}, {7}}, 1, 300, {}}));
}

TEST_P(ConvTest, ChoosesItsMethodFromSizesAndSpareMemory) {
  const CpuDevice tight(1, NewHostAllocator(32 << 10));
  const auto choose = [&](const CpuDevice& device, const FilterShape& f, int64_t height,
                          int64_t width) {
    const Array weights(f.depth() * f.outputs);
    const ConvArgs sizes{{nullptr, 1, height, width, f.inputs},
                         {nullptr, 1, height - f.y.size + 1, width - f.x.size + 1, f.outputs}};
    return ConvFilter(device_, weights.data(), f).ChooseMethod(device, sizes);
  };
  EXPECT_EQ(choose(device_, {32, 32, {3}, {3}}, 30, 30), ConvMethod::kWinograd);
  EXPECT_EQ(choose(device_, {32, 32, {3}, {3}}, 3, 3), ConvMethod::kDirect);
  EXPECT_EQ(choose(tight, {32, 32, {3}, {3}}, 30, 30), ConvMethod::kDirect);
  EXPECT_EQ(choose(device_, {32, 32, {}, {7}}, 1, 300), ConvMethod::kWinograd1D);
  EXPECT_EQ(choose(tight, {32, 32, {}, {7}}, 1, 300), ConvMethod::kDirect);
  EXPECT_EQ(choose(device_, {32, 32, {9}, {9}}, 40, 40), ConvMethod::kFourier);
  EXPECT_EQ(choose(device_, {32, 32, {9}, {9}}, 12, 12), ConvMethod::kDirect);
  EXPECT_EQ(choose(tight, {32, 32, {9}, {9}}, 40, 40), ConvMethod::kDirect);
  EXPECT_EQ(choose(tight, {32, 32}, 30, 30), ConvMethod::kProduct);
  EXPECT_EQ(choose(tight, {32, 32, {3}, {3}, 32}, 30, 30), ConvMethod::kDepthwise);
}

// So many threads divide the channels as well as the pixels, and Winograd's blocks of tiles.
TEST_P(ConvTest, GivesTheSameBitsOnManyThreads) {
  CpuDevice one(1);
  CpuDevice many(64);
  const std::pair<FilterShape, int64_t> layers[] = {{{16, 40, {3}, {3}}, 43},
                                                    {{67, 70, {3}, {3}}, 27},
                                                    {{64, 130}, 14},
                                                    {{30, 100, {3, 2}, {3, 2}}, 14},
                                                    {{523, 523, {5}, {5}, 523}, 7},
                                                    {{165, 165, {4}, {4}, 165}, 19},
                                                    {{328, 328, {3, 2}, {3, 2}, 328}, 14},
                                                    {{4, 30, {3, 2}, {3, 2}}, 200}};
  for (const auto& [f, size] : layers) {
    const Array weights(f.depth() * f.outputs);
    const Array in(size * size * f.inputs);
    ConvArgs args{{in.data(), 1, size, size, f.inputs},
                  {nullptr, 1, size / f.y.stride, size / f.x.stride, f.outputs},
                  f.y.size / 2,
                  f.x.size / 2};
    const Array residual(args.out.size());
    const ConvFilter filter(one, weights.data(), f);
    for (const Epilogue& epilogue :
         {Epilogue{}, Epilogue{nullptr, residual.data(), {Activation::kTanh}}}) {
      const Array alone(args.out.size());
      const Array shared(args.out.size());
      args.epilogue = epilogue;
      args.out.data = alone.data();
      filter.Run(one, args);
      args.out.data = shared.data();
      filter.Run(many, args);
      EXPECT_TRUE(Near(shared, alone.Doubles(), 0)) << f.inputs << " to " << f.outputs;
    }
  }
}

TEST_P(ConvTest, GivesTheSameBitsOnAnyNumberOfThreads) {
  CpuDevice one(1);
  const FilterShape filters[] = {{24, 20, {3}, {3}},      {70, 130, {3}, {3}},
                                 {32, 32, {}, {7, 1, 2}}, {40, 100, {3, 2}, {3, 2}},
                                 {4, 4, {3}, {3}, 4},     {48, 48, {5}, {5}, 48},
                                 {20, 3, {3}, {3}}};
  for (const FilterShape& f : filters) {
    const int64_t height = f.y.size == 1 ? 1 : 37;
    const int64_t width = 1517 / height;
    const Array weights(f.depth() * f.outputs);
    const Array in(1517 * f.inputs);
    ConvArgs args{{in.data(), 1, height, width, f.inputs},
                  {nullptr, 1, CeilDiv(height, f.y.stride), CeilDiv(width, f.x.stride), f.outputs},
                  f.y.extent() / 2,
                  f.x.extent() / 2};
    const Array alone(args.out.size());
    const Array shared(args.out.size());
    const ConvFilter filter(device_, weights.data(), f);
    args.out.data = alone.data();
    filter.Run(one, args);
    args.out.data = shared.data();
    filter.Run(device_, args);
    EXPECT_TRUE(Near(shared, alone.Doubles(), 0)) << f.inputs << " to " << f.outputs;
  }
}

TEST_P(ConvTest, TransposedMatchesAPlainLoop) {
  for (const int outputs : {1, 3, 8, 13}) {
    Check(device_, {{24, outputs, {2, 2}, {2, 2}}, 9, 31, {}, false, true});
    Check(device_, {{5, outputs, {3, 3}, {1}}, 3, 4, {}, false, true});
    Check(device_, {{7, outputs, {4, 2}, {4, 2}}, 5, 6, {1, 1, 1, 1}, false, true});
    Check(device_, {{4, outputs, {3, 1, 2}, {2, 3}}, 4, 5, {0, -1, 2, 0}, false, true});
    Check(device_, {{5, outputs, {}, {6, 3}}, 1, 200, {0, 0, 2, 1}, false, true});
    Check(device_, {{5, outputs, {6, 3}, {}}, 200, 1, {2, 1, 0, 0}, false, true});
    Check(device_, {{5, outputs, {2, 5, 2}, {}}, 99, 1, {0, -2, 0, 0}, false, true});
  }
}

TEST_P(ConvTest, AnEmptyBatchWritesNothing) {
  Check(device_, {{3, 8, {3}, {3}}, 4, 4, {}, false, false, 0});
  Check(device_, {{3, 8, {3}, {3}}, 4, 4, {}, false, true, 0});
}

}  // namespace
}  // namespace oar::cpu
