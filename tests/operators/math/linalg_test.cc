// What Paddle's recorded answers leave out: singular and empty matrices, and wrong shapes.
#include "tests/operators/math/math_testing.h"

namespace oar::testing {
namespace {

const Tensor kSingular = F32({2, 2}, {1, 2, 2, 4});

TEST(Linalg, ASingularMatrixHasADeterminantButNoInverse) {
  ExpectOps({
      {"determinant", {{"Input", kSingular}}, {}, {{"Out", F32({}, {0})}}},
      {"slogdeterminant", {{"Input", kSingular}}, {}, {{"Out", F32({2}, {0, -kInf})}}},
  });
  ExpectOpFails({"inverse", {{"Input", kSingular}}, {}, {{"Output"}}}, "a matrix is singular");
  ExpectOpFails({"solve", {{"X", kSingular}, {"Y", kSingular}}}, "a matrix is singular");
  ExpectOpFails({"matrix_power", {{"X", kSingular}}, {{"n", -1}}}, "a matrix is singular");
  ExpectOpFails({"cholesky", {{"X", kSingular}}}, "not positive definite");
}

TEST(Linalg, PivotsPastAZero) {
  const Tensor x = F32({2, 2}, {0, 2, 4, 0});
  ExpectOps({
      {"inverse", {{"Input", x}}, {}, {{"Output", F32({2, 2}, {0, 0.25, 0.5, 0})}}},
      {"determinant", {{"Input", x}}, {}, {{"Out", F32({}, {-8})}}},
  });
}

TEST(Linalg, EmptyMatrices) {
  ExpectOps({
      {"determinant", {{"Input", F32({2, 0, 0}, {})}}, {}, {{"Out", F32({2}, {1, 1})}}},
      {"trace", {{"Input", kSingular}}, {{"offset", INT32_MIN}}, {{"Out", F32({}, {0})}}},
      {"multi_dot", {{"X", F32({1, 0}, {})}, {"X", F32({0}, {})}}, {}, {{"Out", F32({1}, {0})}}},
  });
}

TEST(Linalg, RefusesWrongShapes) {
  const Tensor wide = RandomTensor({2, 4});
  ExpectOpFails({"determinant", {{"Input", wide}}}, "must hold square matrices");
  ExpectOpFails({"solve", {{"X", kSingular}, {"Y", RandomTensor({3})}}},
                "do not suit the matrices");
  ExpectOpFails({"multi_dot", {{"X", wide}, {"X", wide}}}, "cannot multiply [2, 4] by [2, 4]");
  ExpectOpFails({"cross", {{"X", wide}, {"Y", wide}}}, "must have 3 elements");
  ExpectOpFails({"trace", {{"Input", wide}}, {{"axis2", -2}}}, "a diagonal needs two axes");
  ExpectOpFails({"partial_sum", {{"X", wide}}, {{"start_index", 3}, {"length", 2}}},
                "do not fit in 4 columns");
}

}  // namespace
}  // namespace oar::testing
