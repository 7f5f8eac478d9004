// The strided copy, and the ops' fast paths around it, against plain loops.
#include "operators/kernels/common/strided_copy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

// The position in its buffer of a view's element number `index`.
int64_t PositionOf(const StridedView& view, int64_t index) {
  int64_t position = view.offset;
  for (int axis = view.dims.rank() - 1; axis >= 0; --axis) {
    position += index % view.dims[axis] * view.strides[axis];
    index /= view.dims[axis];
  }
  return position;
}

void ExpectCopy(CpuDevice& device, const StridedView& to, int64_t to_size, const StridedView& from,
                int64_t from_size, DataType dtype) {
  const size_t size = SizeOf(dtype);
  std::vector<uint8_t> source(from_size * size);
  std::generate(source.begin(), source.end(), [random = std::minstd_rand()]() mutable {
    return static_cast<uint8_t>(random() >> 8);
  });
  std::vector<uint8_t> expected(to_size * size, 0xEE);
  std::vector<uint8_t> actual = expected;
  for (int64_t i = 0; i < to.dims.numel(); ++i) {
    std::copy_n(&source[PositionOf(from, i) * size], size, &expected[PositionOf(to, i) * size]);
  }
  StridedCopy(to, from, dtype).Run(device, actual.data(), source.data());
  ASSERT_TRUE(actual == expected) << ToString(dtype) << ToString(to.dims) << " from strides "
                                  << ToString(from.strides) << " to " << ToString(to.strides);
}

class RandomViews {
 public:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  // A view with these dims, somewhere in a tensor of `size` elements.
  StridedView Draw(const Dims& dims, int64_t lowest_step, int64_t& size) {
    std::vector<int64_t> order(dims.rank());
    std::iota(order.begin(), order.end(), 0);
    if (Below(2) == 0) std::shuffle(order.begin(), order.end(), random_);
    Dims whole = dims;
    Dims steps;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      steps.push_back(Below(3) > 0 ? 1 : std::array<int64_t, 3>{-1, 2, lowest_step}[Below(3)]);
      whole[order[axis]] = dims[axis] * (steps[axis] == 2 ? 2 : 1) + Below(3) / 2;
    }
    size = whole.numel();
    StridedView view(whole);
    view.Permute(Dims(order));
    for (int axis = 0; axis < dims.rank(); ++axis) {
      view.Narrow(axis, steps[axis] < 0 ? view.dims[axis] - 1 : 0, dims[axis], steps[axis]);
    }
    return view;
  }

 private:
  std::minstd_rand random_;
};

TEST(StridedCopy, MatchesAPlainLoopOnRandomViews) {
  CpuDevice device(2);
  RandomViews random;
  for (int trial = 0; trial < 600; ++trial) {
    Dims dims;
    for (int64_t rank = random.Below(6); rank > 0; --rank) {
      dims.push_back(1 + random.Below(dims.numel() < 40 && random.Below(3) == 0 ? 40 : 4));
    }
    int64_t to_size = 0;
    int64_t from_size = 0;
    const StridedView to = random.Draw(dims, -1, to_size);
    const StridedView from = random.Draw(dims, 0, from_size);
    const DataType dtypes[] = {DataType::kUInt8, DataType::kFloat16, DataType::kFloat32,
                               DataType::kInt32, DataType::kInt64,   DataType::kComplex128};
    ExpectCopy(device, to, to_size, from, from_size, dtypes[trial % 6]);
  }
}

TEST(StridedCopy, CopiesRunsOfEveryLengthAndNothingBetweenThem) {
  CpuDevice device(1);
  for (int64_t run = 0; run < 140; ++run) {
    ExpectCopy(device, StridedView({5, 150}).Narrow(1, 3, run), 750,
               StridedView({5, 141}).Narrow(1, 1, run), 705, DataType::kUInt8);
  }
}

TEST(StridedCopy, TransposesAcrossTilesAndThreads) {
  CpuDevice device(3);
  for (const Dims& dims :
       {Dims{2, 131, 197}, Dims{1, 3, 20011}, Dims{1, 20011, 2}, Dims{500, 2, 58}}) {
    for (const DataType dtype : {DataType::kFloat32, DataType::kInt16}) {
      const StridedView from = StridedView(dims).Permute({0, 2, 1});
      ExpectCopy(device, StridedView(from.dims), dims.numel(), from, dims.numel(), dtype);
    }
  }
}

TEST(Partition, JoinsAndSplitsAcrossBlocksOfRows) {
  for (const auto& [rows, left, right] :
       {std::array<int64_t, 3>{1501, 24, 58}, {3001, 1, 2}, {3, 2500, 7}}) {
    const Tensor whole = RandomTensor({rows, left + right});
    Tensor a(DataType::kFloat32, {rows, left});
    Tensor b(DataType::kFloat32, {rows, right});
    for (int64_t row = 0; row < rows; ++row) {
      const float* from = &whole.span<float>()[row * (left + right)];
      std::copy_n(from, left, &a.mutable_span<float>()[row * left]);
      std::copy_n(from + left, right, &b.mutable_span<float>()[row * right]);
    }
    ExpectOp({"concat", {{"X", a}, {"X", b}}, {{"axis", 1}}, {{"Out", whole}}});
    ExpectOp({"split",
              {{"X", whole}},
              {{"axis", 1}, {"sections", {left, -1}}},
              {{"Out", a}, {"Out", b}}});
  }
}

}  // namespace
}  // namespace oar::testing
