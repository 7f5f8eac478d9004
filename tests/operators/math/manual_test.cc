#include <gtest/gtest.h>

#include "tests/support/op_tester.h"

namespace oar::testing {
namespace {

TEST(Manual, ShowsCasesThatPass) {
  ExpectOp({"relu", {{"X", F32({2}, {-1, 2})}}, {}, {{"Out", F32({2}, {0, 2})}}});
  ExpectOpFails({"cumsum", {{"X", F32({2}, {1, 2})}}, {{"axis", 3}}}, "axis");
}

}  // namespace
}  // namespace oar::testing
