// Pooling, resizing and the pointwise kernels on NHWC images.
#include <cfloat>
#include <cmath>

#include "operators/kernels/cpu/channels.h"
#include "operators/kernels/cpu/pooling.h"
#include "operators/kernels/cpu/resize.h"
#include "tests/operators/kernels/kernel_testing.h"

namespace oar::cpu {
namespace {

OAR_TEST_EACH_ISA(ImageTest);

constexpr int kChannels[] = {1, 2, 3, 8, 13, 32, 35, 73};

struct Position {
  int64_t image;
  int64_t y;
  int64_t x;
  int64_t c;
};

struct Batch {
  Batch(int64_t batch, int64_t height, int64_t width, int64_t channels)
      : values(batch * height * width * channels),
        in{values.data(), batch, height, width, channels},
        out{values.data(), batch, height, width, channels} {}

  // An axis of size 1 repeats.
  double operator[](const Position& p) const {
    return in.Row(p.image % in.batch,
                  p.y % in.height)[p.x % in.width * in.channels + p.c % in.channels];
  }
  template <class Function>
  std::vector<double> Expect(const Function& function) const {
    std::vector<double> expected;
    for (int64_t i = 0; i < in.size(); ++i) {
      const int64_t pixel = i / in.channels;
      expected.push_back(function(Position{pixel / in.pixels(), pixel / in.width % in.height,
                                           pixel % in.width, i % in.channels}));
    }
    return expected;
  }

  Array values;
  ConstImages in;
  Images out;
};

void CheckPooling(CpuDevice& device, const Batch& x, const std::vector<PoolRange>& rows,
                  const std::vector<PoolRange>& columns) {
  const Batch out(x.in.batch, std::ssize(rows), std::ssize(columns), x.in.channels);
  for (const bool max : {true, false}) {
    (max ? MaxPool : AveragePool)(device, x.in, out.out, rows.data(), columns.data());
    EXPECT_TRUE(Near(out.values, out.Expect([&](const Position& p) {
      double result = max ? -FLT_MAX : 0;
      for (int64_t i = rows[p.y].begin; i < rows[p.y].end; ++i) {
        for (int64_t j = columns[p.x].begin; j < columns[p.x].end; ++j) {
          const double value = x[{p.image, i, j, p.c}];
          result = max ? std::max(result, value) : result + value;
        }
      }
      return max ? result : result / static_cast<double>(rows[p.y].divisor * columns[p.x].divisor);
    }))) << x.in.channels
         << " channels";
  }
}

TEST_P(ImageTest, PoolsAnyWindows) {
  for (const int channels : kChannels) {
    CheckPooling(device_, Batch(2, 5, 7, channels), {{0, 2, 3}, {1, 4, 3}, {5, 5, 1}},
                 {{0, 0, 2}, {0, 1, 1}, {2, 5, 3}, {5, 7, 4}});
  }
}

// Runs of them are folded together, up to one whose size or divisor differs.
TEST_P(ImageTest, PoolsWindowsThatMoveByOnePixel) {
  for (const int channels : {1, 3, 8, 21}) {
    CheckPooling(
        device_, Batch(2, 3, 9, channels), {{0, 2, 2}, {1, 3, 2}},
        {{0, 2, 3}, {0, 3, 3}, {1, 4, 3}, {2, 5, 3}, {3, 6, 2}, {4, 7, 2}, {6, 9, 2}, {7, 9, 2}});
  }
}

TEST_P(ImageTest, PoolsWholeImages) {
  for (const int channels : {1, 8, 35, 300}) {
    for (const int side : {1, 3, 7, 27}) {
      CheckPooling(device_, Batch(2, side, side, channels), {{0, side, side}}, {{0, side, side}});
    }
  }
}

TEST_P(ImageTest, MaxPoolKeepsANaNWhereverItLies) {
  const PoolRange whole{0, 2, 2};
  for (int at = 0; at < 4; ++at) {
    const Batch x(1, 2, 2, 35);
    const Batch out(1, 1, 1, 35);
    x.out.data[at * 35 + 9] = NAN;
    MaxPool(device_, x.in, out.out, &whole, &whole);
    for (int c = 0; c < 35; ++c) EXPECT_EQ(std::isnan(out.out.data[c]), c == 9) << at;
  }
}

TEST_P(ImageTest, Resizes) {
  const Sample rows[] = {{0, 0, 0}, {0, 1, 0.25F}, {0, 1, 0.75F}, {2, 3, 0.5F}, {3, 3, 0.5F}};
  const Sample columns[] = {{0, 1, 0}, {1, 2, 0.1F}, {2, 2, 0.3F}};
  for (const int channels : kChannels) {
    const Batch x(2, 4, 3, channels);
    const Batch gate(2, 1, 1, channels);
    const Batch out(2, 5, 3, channels);
    const auto nearest = [&](const Position& p) {
      return x[{p.image, rows[p.y].low, columns[p.x].low, p.c}];
    };
    for (const float* factors : {gate.in.data, static_cast<const float*>(nullptr)}) {
      const auto blended = out.Expect(
          [&](const Position& p) { return out[p] * (factors ? gate[p] : 1) + nearest(p); });
      Resize(device_, x.in, out.out, {rows, columns}, {out.in.data, factors});
      EXPECT_TRUE(Near(out.values, blended));
    }
    Resize(device_, x.in, out.out, {rows, columns});
    EXPECT_TRUE(Near(out.values, out.Expect(nearest), 0));
    Resize(device_, x.in, out.out, {rows, columns, true});
    EXPECT_TRUE(Near(out.values, out.Expect([&](const Position& p) {
      const auto across = [&](int64_t y) {
        return std::lerp(x[{p.image, y, columns[p.x].low, p.c}],
                         x[{p.image, y, columns[p.x].high, p.c}], columns[p.x].weight);
      };
      return std::lerp(across(rows[p.y].low), across(rows[p.y].high), rows[p.y].weight);
    })));
  }
}

TEST_P(ImageTest, ChangesLayoutBothWays) {
  for (const int channels : kChannels) {
    const Array planes(2 * channels * 9 * 11);
    const Array back(planes.size());
    const Batch out(2, 9, 11, channels);
    ToChannelsLast(device_, planes.data(), out.out);
    EXPECT_TRUE(Near(out.values, out.Expect([&](const Position& p) {
      return planes[((p.image * channels + p.c) * 9 + p.y) * 11 + p.x];
    })));
    ToChannelsFirst(device_, out.in, back.data());
    EXPECT_TRUE(Near(back, planes.Doubles(), 0));
  }
}

TEST_P(ImageTest, MapsChannelsInPlace) {
  for (const int channels : kChannels) {
    const Batch x(2, 9, 11, channels);
    const Array scale(channels);
    const Array shift(channels);
    const Array slope(channels);
    const ChannelMap map{scale.data(), shift.data(), slope.data(), NextActivation()};
    const auto expected = x.Expect([&](const Position& p) {
      const double value = x[p] * scale[p.c] + shift[p.c];
      return Reference(map.activation, value < 0 ? value * slope[p.c] : value);
    });
    MapChannels(device_, x.in, map, x.out.data);
    EXPECT_TRUE(Near(x.values, expected));
  }
}

TEST_P(ImageTest, CombinesWithEveryKindOfRepetition) {
  // Four bits for each operand say which axes it repeats along.
  for (int bits = 0; bits < 256; ++bits) {
    if ((bits & bits >> 4) != 0) continue;
    const auto size = [bits](int bit, int full) { return (bits >> bit & 1) != 0 ? 1 : full; };
    const Batch x(size(0, 2), size(1, 3), size(2, 4), size(3, 11));
    const Batch y(size(4, 2), size(5, 3), size(6, 4), size(7, 11));
    const Batch out(2, 3, 4, 11);
    for (const BinaryOp op : {BinaryOp::kAdd, BinaryOp::kSub, BinaryOp::kMul}) {
      const Activation f = NextActivation();
      CombineImages(device_, op, x.in, y.in, f, out.out);
      EXPECT_TRUE(Near(out.values, out.Expect([&](const Position& p) {
        return Reference(f,
                         std::array{x[p] + y[p], x[p] - y[p], x[p] * y[p]}[static_cast<int>(op)]);
      }))) << bits;
    }
  }
}

TEST_P(ImageTest, GathersChannels) {
  for (const int channels : kChannels) {
    const Batch images[] = {{2, 4, 20, channels}, {2, 1, 5, channels + 1}};
    std::vector<ChannelSource> sources;
    for (int i = 0; i < channels; ++i) sources.push_back({1, i + 1});
    for (int i = 0; i < 2 * channels + 1; ++i) sources.push_back({1 - i % 2, i / 2});
    for (int i = channels; i-- > 0;) sources.push_back({0, i});
    const Batch out(2, 4, 20, std::ssize(sources));
    const ConstImages in[] = {images[0].in, images[1].in};
    for (int row = 0; row < 8; ++row) ChannelGather(sources).Run(in, out.out, row);
    EXPECT_TRUE(Near(out.values, out.Expect([&](const Position& p) {
      const int zoom = sources[p.c].image == 0 ? 1 : 4;
      return images[sources[p.c].image][{p.image, p.y / zoom, p.x / zoom, sources[p.c].channel}];
    })));
  }
}

}  // namespace
}  // namespace oar::cpu
