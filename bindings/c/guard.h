// How a C function meets a failure.
#pragma once

#include <exception>
#include <type_traits>

#include "oar/error.h"

namespace oar::c {

void ClearLastError();
void Report(const char* function, const char* cause);

// Returns `body()`. If that throws, it reports why, and returns `failure`, or else zero.
template <class Body, class... Failure>
std::invoke_result_t<Body> Guard(const char* function, const Body& body, Failure... failure) {
  try {
    ClearLastError();
    return body();
  } catch (const std::bad_alloc&) {
    Report(function, "out of memory");
  } catch (const std::exception& error) {
    Report(function, error.what());
  }
  return std::invoke_result_t<Body>(failure...);
}

// Bindings go on with the NULL that a failed call gave them.
template <class T>
T* NotNull(T* argument, const char* name) {
  OAR_ENFORCE(argument != nullptr, "the ", name, " is NULL");
  return argument;
}

}  // namespace oar::c
