#include "framework/formats/any_element.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace oar {
namespace {

template <class T>
auto Widen(T value) {
  if constexpr (std::is_integral_v<T>) {
    return std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>{value};
  } else if constexpr (kIsHalf<T>) {
    return double{static_cast<float>(value)};
  } else {
    return double{value};
  }
}

// `From` is one of AnyNumber's types.
template <class From, class T>
Change NarrowFrom(From value, T& stored) {
  if constexpr (std::is_integral_v<T>) {
    const auto lowest = Widen(std::numeric_limits<T>::min());
    const auto highest = Widen(std::numeric_limits<T>::max());
    if constexpr (std::is_integral_v<From>) {
      if (std::cmp_less(value, lowest) || std::cmp_greater(value, highest)) return Change::kLost;
    } else {
      // One past the highest is a power of two, which a double holds exactly.
      const double end = std::ldexp(1.0, std::numeric_limits<T>::digits);
      if (!(value >= static_cast<double>(lowest) && value < end) || std::trunc(value) != value) {
        return Change::kLost;
      }
    }
    stored = static_cast<T>(value);
    return Change::kNone;
  } else {
    stored = T(static_cast<std::conditional_t<kIsHalf<T>, double, T>>(value));
    if constexpr (std::is_integral_v<From>) {
      From back = 0;
      if (NarrowFrom(Widen(stored), back) == Change::kNone && back == value) return Change::kNone;
    } else {
      if (Widen(stored) == value || std::isnan(value)) return Change::kNone;
    }
    return std::isinf(Widen(stored)) ? Change::kLost : Change::kRounded;
  }
}

template <class T>
Change Narrow(const AnyNumber& number, T& stored) {
  return std::visit([&stored](auto value) { return NarrowFrom(value, stored); }, number);
}

template <class T>
AnyElement Load(const void* elements, int64_t index) {
  const T element = static_cast<const T*>(elements)[index];
  if constexpr (kIsComplex<T>) {
    return {Widen(element.real), element.imag};
  } else {
    return {Widen(element)};
  }
}

template <class T>
Change Store(AnyElement value, void* elements, int64_t index) {
  T& element = static_cast<T*>(elements)[index];
  if constexpr (kIsComplex<T>) {
    return std::max(Narrow(value.real, element.real), Narrow(value.imag, element.imag));
  } else {
    return value.imag == 0 ? Narrow(value.real, element) : Change::kLost;
  }
}

}  // namespace

std::string ToString(const AnyElement& element) {
  int64_t whole = 0;
  uint64_t large = 0;
  std::string text = Narrow(element.real, whole) == Change::kNone   ? StrCat(whole)
                     : Narrow(element.real, large) == Change::kNone ? StrCat(large)
                                                                    : StrCat(element.RoundedReal());
  return element.imag == 0 ? text : StrCat(text, element.imag < 0 ? "" : "+", element.imag, 'j');
}

ElementAccess::ElementAccess(DataType dtype) {
  VisitDataType(dtype, [&](auto element) {
    using T = decltype(element);
    load = Load<T>;
    store = Store<T>;
    is_integer = std::is_integral_v<T>;
    is_complex = kIsComplex<T>;
  });
}

}  // namespace oar
