// An element of any dtype, as it passes from JSON or from one dtype to another.
#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "oar/data_type.h"

namespace oar {

// No one type holds every integer and every float exactly.
using AnyNumber = std::variant<int64_t, uint64_t, double>;

struct AnyElement {
  double RoundedReal() const {
    return std::visit([](auto value) { return static_cast<double>(value); }, real);
  }

  AnyNumber real;
  double imag = 0;
};

std::string ToString(const AnyElement& element);

// What storing an element does to its value.
enum class Change {
  kNone,
  kRounded,  // To a float nearby.
  kLost,     // It is out of range, or has a fraction or an imaginary part that the type lacks.
};

// Reads and writes element `index` of an array of one dtype.
struct ElementAccess {
  explicit ElementAccess(DataType dtype);

  AnyElement (*load)(const void* elements, int64_t index) = nullptr;
  Change (*store)(AnyElement value, void* elements, int64_t index) = nullptr;
  bool is_integer = false;  // As bool is.
  bool is_complex = false;
};

}  // namespace oar
