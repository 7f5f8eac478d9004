#include "bindings/c/guard.h"

#include <array>
#include <cstdio>

#include "pd_utils.h"

namespace oar::c {
namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 4096> last_error;

}  // namespace

void ClearLastError() { last_error[0] = '\0'; }

void Report(const char* function, const char* cause) {
  std::snprintf(last_error.data(), last_error.size(), "%s", cause);
  // Code that was written for Paddle never asks for the message.
  std::fprintf(stderr, "oar: %s: %s\n", function, cause);
}

}  // namespace oar::c

const char* OAR_GetLastError() { return oar::c::last_error.data(); }
