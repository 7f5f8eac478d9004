#pragma once

#include <new>
#include <stdexcept>

#include "oar/error.h"

namespace oar {

// Returns `action()`. At the API's edge, the standard library's ways of running out of memory
// become an Error like any other.
template <class Action>
decltype(auto) CatchBadAlloc(const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::kOutOfMemory, "out of memory");
  } catch (const std::length_error&) {
    Fail(ErrorCode::kOutOfMemory, "out of memory: a list is too large");
  }
}

}  // namespace oar
