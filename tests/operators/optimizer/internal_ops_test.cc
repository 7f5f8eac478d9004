#include <gmock/gmock.h>

#include "oar/builder.h"
#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {
namespace {

// oar.matmul trusts that Y is a constant matrix, since the pass that emits it has seen to that.
TEST(InternalOps, AreRefusedInAProgram) {
  TestProgram program;
  program.Feed("x", RandomTensor({2, 2}));
  program.Op("oar.matmul", {{"X", "x"}, {"Y", "x"}}, {{"Out", "y"}});
  EXPECT_THAT(ErrorOf([&] { program.Load(); }), ::testing::HasSubstr("'oar.matmul' is internal"));

  const NameScope scope;
  const Variable x = scope.Feed("x", DataType::kFloat32, {2, 2});
  EXPECT_THROW(scope.Op("y", "oar.matmul", {{"X", x}, {"Y", x}}), Error);
}

}  // namespace
}  // namespace oar::testing
