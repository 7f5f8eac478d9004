#include "oar/attribute.h"

#include <bit>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstring>
#include <limits>

namespace oar {
namespace {

using Int128 = __int128;

template <class T>
std::errc ParseWhole(std::string_view text, T& value) {
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  return result.ptr == text.data() + text.size() ? result.ec : std::errc::invalid_argument;
}

// As a cast, but it also gives a subnormal while a run has the processor flush those.
float Narrow(double value) {
  if (!(std::abs(value) < std::numeric_limits<float>::min())) return static_cast<float>(value);
  const auto steps = static_cast<uint32_t>(std::nearbyint(std::abs(value) * 0x1p149));
  return std::bit_cast<float>((std::signbit(value) ? 1U << 31 : 0) | steps);
}

}  // namespace

void Number::KeepRest(uint64_t bits) {
  rest_ = static_cast<int32_t>(bits - static_cast<uint64_t>(static_cast<Int128>(real_)));
}

Number Number::Parse(std::string_view text) {
  if (text == "True" || text == "true") return 1;
  if (text == "False" || text == "false") return 0;
  const std::string_view digits =
      text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  if (int64_t whole = 0; ParseWhole(digits, whole) == std::errc() && whole != 0) return whole;
  if (uint64_t whole = 0; ParseWhole(digits, whole) == std::errc()) return whole;
  Number number;
  const std::errc fault = ParseWhole(digits, number.real_);
  OAR_ENFORCE(fault != std::errc::invalid_argument, "'", text, "' is not a number");
  if (fault == std::errc::result_out_of_range) {  // This gives 0 or infinity instead.
    static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
    number.real_ = strtod_l(std::string(digits).c_str(), nullptr, kPlain);
  }
  number.is_integer_ = digits.find_first_not_of("-0123456789") == std::string_view::npos;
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
      value = T(real_);
    } else if constexpr (std::is_same_v<T, bool>) {
      value = real_ != 0 || imag_ != 0;
    } else if constexpr (std::is_same_v<T, float>) {
      value = rest_ != 0 ? static_cast<T>(static_cast<Int128>(real_) + rest_) : Narrow(real_);
    } else if constexpr (std::is_same_v<T, double>) {
      value = real_;
    } else {
      constexpr T kMax = std::numeric_limits<T>::max();
      const bool is_rounded_max = !is_integer_ && real_ == static_cast<float>(kMax);
      const bool is_near = std::abs(real_) < 0x1p65;
      const Int128 whole = is_near ? static_cast<Int128>(real_) + rest_ : 0;
      OAR_ENFORCE(
          is_rounded_max || (is_near && whole >= std::numeric_limits<T>::min() && whole <= kMax),
          "the value ", *this, " does not fit in ", dtype);
      value = is_rounded_max ? kMax : static_cast<T>(whole);
    }
    std::memcpy(element, &value, sizeof value);
  });
}

std::string ToString(const Number& number) {
  const auto value = number.as<Complex128>();
  if (value.imag != 0) return StrCat('(', value.real, value.imag < 0 ? "" : "+", value.imag, "j)");
  if (number.is_integer() && ((value.real >= 0 && value.real < 0x1p64) || number == UINT64_MAX)) {
    return StrCat(number.as<uint64_t>());
  }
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
