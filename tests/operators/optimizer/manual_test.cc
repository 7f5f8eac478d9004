#include <gmock/gmock.h>

#include <fstream>
#include <sstream>
#include <string>

#include "tests/support/environment.h"

namespace oar::testing {
namespace {

std::string TextOf(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(SourceFolder() + "/" + path).rdbuf();
  return text.str();
}

// Each is cut from the file that the last link before it names.
TEST(Manual, SamplesAreExcerptsOfCompiledFiles) {
  const std::string page = TextOf("docs/optimizer.md");
  const std::string fence = "```cpp\n";
  const std::string link = "](../";
  ASSERT_THAT(page, ::testing::HasSubstr(fence));
  const auto between = [&page](size_t start, const char* end) {
    return page.substr(start, page.find(end, start) - start);
  };
  for (size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at + 1)) {
    const std::string path = between(page.rfind(link, at) + link.size(), ")");
    EXPECT_THAT(TextOf(path), ::testing::HasSubstr(between(at + fence.size(), "```"))) << path;
  }
}

}  // namespace
}  // namespace oar::testing
