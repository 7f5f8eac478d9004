// Writes loops and branches into a test program, and checks its runs.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/op_tester.h"
#include "tests/support/test_program.h"

namespace oar::testing {

// for (i = 0; i < limit; ++i) body();
inline void Loop(TestProgram& program, const std::string& i, const std::string& limit,
                 const std::function<void()>& body) {
  const auto test = [&] {
    program.Op("less_than", {{"X", i}, {"Y", limit}}, {{"Out", i + ".go"}});
  };
  program.Fill(i, {1}, 0, DataType::kInt64);
  test();
  program.BeginBlock();
  body();
  program.Op("increment", {{"X", i}}, {{"Out", i}});
  test();
  const int block = program.EndBlock();
  program.Op("while", {{"Condition", i + ".go"}}, {}, {{"sub_block", block}});
}

inline void If(TestProgram& program, const std::string& condition,
               const std::function<void()>& body) {
  program.BeginBlock();
  body();
  const int block = program.EndBlock();
  program.Op("conditional_block", {{"Cond", condition}}, {},
             {{"sub_block", block}, {"is_scalar_condition", true}});
}

inline void Assign(TestProgram& program, const std::string& to, const std::string& from) {
  program.Op("assign", {{"X", from}}, {{"Out", to}});
}

inline void Add(TestProgram& program, const std::string& to, const std::string& x,
                const std::string& y) {
  program.Op("elementwise_add", {{"X", x}, {"Y", y}}, {{"Out", to}});
}

// In every mode, and on three runs of one session.
inline void ExpectResults(const TestProgram& program, const std::vector<NamedTensor>& expected) {
  std::vector<std::string> fetch;
  fetch.reserve(expected.size());
  for (const NamedTensor& result : expected) fetch.push_back(result.name);
  for (const ModelOptions& mode : EachMode(fetch)) {
    Session session(program.Load(mode));
    for (int run = 0; run < 3; ++run) {
      session.Run(program.feeds);
      for (const auto& [name, tensor] : expected) {
        SCOPED_TRACE(StrCat(name, ' ', Describe(mode), ", run ", run));
        ExpectTensor(session.Output(name), tensor);
      }
    }
  }
}

inline void ExpectRefusal(const TestProgram& program, const std::string& fetch,
                          const std::string& says) {
  for (const ModelOptions& mode : EachMode({fetch})) {
    EXPECT_THAT(ErrorOf([&] { program.Run(mode); }), ::testing::HasSubstr(says)) << Describe(mode);
  }
}

}  // namespace oar::testing
