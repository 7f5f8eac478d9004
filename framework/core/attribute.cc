#include "oar/attribute.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace oar {
namespace {

template <class T>
bool ParseWhole(std::string_view text, T& value) {
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ec == std::errc() && result.ptr == text.data() + text.size();
}

}  // namespace

Number Number::Parse(std::string_view text) {
  if (text == "True" || text == "true") return 1;
  if (text == "False" || text == "false") return 0;
  const std::string_view digits =
      text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  Number number;
  // The wide type reads 64-bit integers exactly, and what overflows a double.
  OAR_ENFORCE(ParseWhole(digits, number.real_), "'", text, "' is not a number");
  number.is_integer_ = digits.find_first_not_of("-0123456789") == std::string_view::npos;
  if (double rounded_once = 0; !number.is_integer_ && ParseWhole(digits, rounded_once)) {
    number.real_ = rounded_once;
  }
  return number;
}

Number Number::Load(const void* element, DataType dtype) {
  return VisitDataType(dtype, [element]<class T>(T value) -> Number {
    value = *static_cast<const T*>(element);
    if constexpr (kIsComplex<T>) {
      return Number(Complex128{value.real, value.imag});
    } else if constexpr (kIsHalf<T>) {
      return static_cast<float>(value);
    } else {
      return value;
    }
  });
}

void Number::Store(void* element, DataType dtype) const {
  VisitDataType(dtype, [&]<class T>(T value) {
    if constexpr (kIsComplex<T>) {
      using Part = decltype(value.real);
      value = {static_cast<Part>(real_), static_cast<Part>(imag_)};
    } else if constexpr (kIsHalf<T>) {
      value = T(static_cast<double>(real_));
    } else if constexpr (std::is_same_v<T, bool>) {
      value = real_ != 0 || imag_ != 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(real_);
    } else {
      constexpr T kMax = std::numeric_limits<T>::max();
      constexpr long double kMin = std::numeric_limits<T>::min();
      const bool is_rounded_max = !is_integer_ && real_ == static_cast<float>(kMax);
      OAR_ENFORCE(is_rounded_max || (real_ > kMin - 1 && real_ < kMax + 1.0L), "the value ", *this,
                  " does not fit in ", dtype);
      value = is_rounded_max ? kMax : static_cast<T>(real_);
    }
    std::memcpy(element, &value, sizeof value);
  });
}

std::string ToString(const Number& number) {
  const auto value = number.as<Complex128>();
  if (value.imag != 0) return StrCat('(', value.real, value.imag < 0 ? "" : "+", value.imag, "j)");
  if (number.is_integer() && value.real >= 0 && value.real < 0x1p64)
    return StrCat(number.as<uint64_t>());
  if (number.is_integer() && std::abs(value.real) < 0x1p63) return StrCat(number.as<int64_t>());
  const auto narrow = static_cast<float>(value.real);
  return narrow == value.real ? StrCat(narrow) : StrCat(value.real);
}

std::string ToString(const Attribute& attribute) {
  constexpr size_t kShown = 16;
  std::string text;
  const size_t count = attribute.numbers.size() + attribute.strings.size();
  for (size_t i = 0; i < count && i < kShown; ++i) {
    text += i > 0 ? ", " : "";
    text += attribute.strings.empty() ? ToString(attribute.numbers[i])
                                      : StrCat('"', attribute.strings[i], '"');
  }
  return attribute.is_list ? StrCat('[', text, count > kShown ? ", ...]" : "]") : text;
}

}  // namespace oar
