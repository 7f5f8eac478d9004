// The methods with transforms must keep an outlier out of the outputs that give it no weight.
#include <cstring>
#include <functional>

#include "tests/operators/kernels/conv_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(OutlierGuardTest);

// One layer for each of Winograd's loops, and one for Fourier transforms.
const Case kTransformedCases[] = {
    {{16, 19, {3}, {3}}, 11, 14, {1, 1, 1, 1}},
    {{17, 16, {3, 1, 2}, {3, 1, 2}}, 15, 16, {2, 2, 2, 2}, false, false, 1},
    {{67, 64, {3}, {3}}, 8, 11, {1, 1, 1, 1}, false, false, 1},
    {{16, 19, {}, {7}}, 1, 203, {0, 0, 3, 3}},
    {{17, 16, {}, {8, 1, 2}}, 2, 211, {}, false, false, 1},
    Fourier({16, 17, {9}, {9}}, 5, 33, {4, 4, 4, 4})};

// Changes the random inputs and weights of a case. `pixel` counts through the batch.
struct Spoiler {
  std::function<float(float value, int64_t pixel, int64_t channel, int64_t width)> input;
  std::function<float(float value, int64_t output, int64_t input, int64_t tap)> weight = nullptr;
  // Whether an input counts towards a window's size by its own weight, and not by the largest one
  // of its pair of channels.
  bool by_own_weights = false;
};

// Each output must be as exact as the size of its own window allows, on any number of threads.
void CheckEachWindow(CpuDevice& device, const Case& c, const Spoiler& spoil) {
  const FilterShape& f = c.filter;
  ConvArgs args{{nullptr, c.batch, c.height, c.width, f.inputs},
                {nullptr, c.batch, c.OutSize(f.y, c.height, c.pads[0] + c.pads[1]),
                 c.OutSize(f.x, c.width, c.pads[2] + c.pads[3]), f.outputs},
                c.pads[0],
                c.pads[2]};
  ASSERT_TRUE(c.method || TransformsPay(f, args)) << f.inputs;
  const Array in(args.in.size());
  const Array weights(f.depth() * f.outputs);
  const int64_t taps = f.y.size * f.x.size;
  for (int64_t i = 0; i < in.size(); ++i) {
    in[i] = spoil.input(in[i], i / f.inputs, i % f.inputs, c.width);
  }
  for (int64_t i = 0; i < weights.size() && spoil.weight; ++i) {
    weights[i] = spoil.weight(weights[i], i / f.depth(), i / taps % f.inputs, i % taps);
  }
  const ConvFilter filter(device, weights.data(), f);
  const Array out(args.out.size());
  const Array alone(out.size());
  CpuDevice one(1);
  args.in.data = in.data();
  args.out.data = alone.data();
  const ConvMethod method = c.method.value_or(filter.ChooseMethod(device, args));
  filter.Run(one, method, args);
  args.out.data = out.data();
  filter.Run(device, method, args);
  EXPECT_EQ(std::memcmp(out.data(), alone.data(), out.size() * sizeof(float)), 0);

  std::vector<float> worths(weights.size());
  for (int64_t i = 0; i < weights.size(); ++i) worths[i] = std::abs(weights[i]);
  for (auto pair = worths.begin(); pair != worths.end() && !spoil.by_own_weights; pair += taps) {
    std::fill_n(pair, taps, *std::max_element(pair, pair + taps));
  }
  for (int64_t i = 0; i < out.size(); ++i) {
    double size = 0;
    const double sum = PlainSum(c, args, weights.data(), i, worths.data(), &size);
    const bool right = std::isfinite(sum) ? std::abs(out[i] - sum) <= 1e-5 * size
                       : std::isnan(sum)  ? std::isnan(out[i])
                                          : out[i] == sum;
    ASSERT_TRUE(right) << "[" << i << "] is " << out[i] << ", not " << sum << ", with " << f.inputs
                       << " inputs and " << taps << " taps";
  }
}

void CheckEachWindow(CpuDevice& device, const Spoiler& spoil) {
  for (const Case& c : kTransformedCases) CheckEachWindow(device, c, spoil);
}

// Fills the right part of each row, from a column that falls differently on each row's tiles.
auto Masked(float fill) {
  return [fill](float value, int64_t pixel, int64_t /*channel*/, int64_t width) {
    return pixel % width > width / 2 + pixel / width / 3 ? fill : value;
  };
}

TEST_P(OutlierGuardTest, TransformsKeepAMaskOutOfOtherWindows) {
  CheckEachWindow(device_, {Masked(-1e9F)});
  CheckEachWindow(device_, {Masked(1e4F)});
}

TEST_P(OutlierGuardTest, TransformsGiveExactZerosBesideOrdinaryValues) {
  CheckEachWindow(device_, {Masked(0)});
}

TEST_P(OutlierGuardTest, TransformsKeepOutliersOfOneChannelOutOfOtherWindows) {
  CheckEachWindow(device_, {[](float value, int64_t pixel, int64_t channel, int64_t /*width*/) {
                    const float outliers[] = {NAN, 1e2F, 1e4F, INFINITY, 1e3F, -3e37F, -INFINITY};
                    return pixel % 37 == 5 && channel == pixel % 16 ? outliers[pixel / 37 % 7]
                                                                    : value;
                  }});
}

TEST_P(OutlierGuardTest, TransformsSeeAnOutlierPastAChannelOfLargeValues) {
  CheckEachWindow(device_, {[](float value, int64_t pixel, int64_t channel, int64_t /*width*/) {
                              if (channel == 0) return value + 1e7F;
                              return pixel % 37 == 5 && channel == 1 ? 1e5F : value;
                            },
                            [](float value, int64_t output, int64_t input, int64_t /*tap*/) {
                              return (output == 0) == (input == 0) ? value : 0;
                            }});
}

TEST_P(OutlierGuardTest, WinogradSeesAMaskThatTheWeightsHide) {
  const Case& c = kTransformedCases[0];
  CheckEachWindow(device_, c, {Masked(-1e9F), [](float value, int64_t, int64_t, int64_t tap) {
                                 return tap == 0 ? value : 0;
                               }});
  CheckEachWindow(device_, c,
                  {Masked(-1e9F), [](float, int64_t output, int64_t input, int64_t tap) {
                     return static_cast<float>((input % 2 * 2 - 1) * (1 + output + tap));
                   }});
  CheckEachWindow(device_, c,
                  {[](float value, int64_t pixel, int64_t channel, int64_t /*width*/) {
                     return channel == 3 && pixel % 5 > 0 && pixel % 14 > 6 ? 0 : 1e3F * value;
                   },
                   [](float value, int64_t output, int64_t input, int64_t /*tap*/) {
                     return output == input ? value : 0;
                   }});
}

// Outliers of one channel, to which each output gives next to no weight at some taps.
Spoiler BlindSpots(bool (*is_outlier)(int64_t y, int64_t x), float blind_weight) {
  return {[=](float value, int64_t pixel, int64_t channel, int64_t width) {
            return channel == 1 && is_outlier(pixel / width, pixel % width) ? 1e9F : value;
          },
          [=](float value, int64_t output, int64_t input, int64_t tap) {
            if (input == 1 && tap % 16 == output) return blind_weight;
            return value == 0 ? 0.5F : value;
          },
          true};
}

// No output pixel is small then, so the outputs alone do not show it.
TEST_P(OutlierGuardTest, TransformsSeeAnOutlierThatLiesInEveryWindowOfATile) {
  for (const float weight : {0.F, 1e-6F}) {
    CheckEachWindow(device_, kTransformedCases[3],
                    BlindSpots([](int64_t, int64_t x) { return x % 37 == 5; }, weight));
    CheckEachWindow(device_, kTransformedCases[0],
                    BlindSpots([](int64_t y, int64_t x) { return y == 9 && x == 13; }, weight));
    CheckEachWindow(device_, Fourier({16, 16, {9}, {9}}, 16, 16, {}),
                    BlindSpots([](int64_t y, int64_t x) { return y == 7 && x == 8; }, weight));
  }
  const Spoiler lattice = BlindSpots([](int64_t y, int64_t x) { return y % 3 + x % 3 == 0; }, 0);
  CheckEachWindow(device_, {{16, 16, {3}, {3}}, 10, 14, {}}, lattice);
  CheckEachWindow(device_, kTransformedCases[2], lattice);
}

TEST_P(OutlierGuardTest, APrunedRowFilterIgnoresAnOutlierWhereItHasNoWeight) {
  const FilterShape f{16, 16, {}, {8}};
  const Array weights(f.depth() * f.outputs);
  for (int64_t i = 0; i < weights.size(); i += 4) weights[i] = 0;  // Taps 0 and 4.
  const Array in(207 * 16);
  const Array out(200 * 16);
  const ConvArgs args{{in.data(), 1, 1, 207, 16}, {out.data(), 1, 1, 200, 16}};
  ASSERT_TRUE(Winograd1DPays(f, args));
  in[104 * 16] = 1e9F;
  ConvFilter(device_, weights.data(), f).Run(device_, args);
  for (int64_t i = 100 * 16; i < 101 * 16; ++i) {
    EXPECT_NEAR(out[i], PlainSum({f, 1, 207}, args, weights.data(), i), 1e-4);
  }
}

TEST_P(OutlierGuardTest, TransformsKeepAnInfiniteWeightInfinite) {
  const Spoiler spoil{[](float value, int64_t, int64_t, int64_t) { return value; },
                      [](float value, int64_t output, int64_t input, int64_t tap) {
                        return output == 2 && input == 5 && tap == 1 ? INFINITY : value;
                      }};
  CheckEachWindow(device_, {{16, 16, {3}, {3}}, 10, 14, {}}, spoil);
  CheckEachWindow(device_, kTransformedCases[4], spoil);
  CheckEachWindow(device_, Fourier({16, 16, {5}, {5}}, 6, 7, {}), spoil);
}

TEST_P(OutlierGuardTest, ARefusedTileGetsItsWholeEpilogue) {
  for (Case c : kTransformedCases) {
    c.zeros_from = c.width / 2;
    for (int i = 0; i < 4; ++i) Check(device_, c);
  }
}

}  // namespace
}  // namespace oar::cpu
