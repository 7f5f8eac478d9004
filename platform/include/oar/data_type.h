// Element types: their run-time tags, and the C++ types that stand for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "oar/error.h"
#include "oar/export.h"

namespace oar {

// The numbers are Paddle's, as its `dtype` attributes hold them.
enum class DataType : int {
  kUndefined = -1,
  kBool = 0,
  kInt16 = 1,
  kInt32 = 2,
  kInt64 = 3,
  kFloat16 = 4,
  kFloat32 = 5,
  kFloat64 = 6,
  kUInt8 = 20,
  kInt8 = 21,
  kBFloat16 = 22,
  kComplex64 = 23,
  kComplex128 = 24,
  kString = 25,  // Has no fixed size, so no tensor can hold it.
  kUInt16 = 36,
  kUInt32 = 37,
  kUInt64 = 38,
};

// A 16-bit float. Conversion to it rounds once, to nearest with ties to even.
template <int kExponentBits>
struct Half {
  uint16_t bits = 0;

  Half() = default;
  OAR_HOST_DEVICE explicit Half(double value) : bits(Round(value)) {}
  OAR_HOST_DEVICE explicit operator float() const { return Widen(bits); }

 private:
  static constexpr int kFractionBits = 15 - kExponentBits;
  static constexpr int kBias = (1 << (kExponentBits - 1)) - 1;
  static constexpr uint32_t kInfinity = ((1U << kExponentBits) - 1) << kFractionBits;

  OAR_HOST_DEVICE static uint16_t Round(double value) {
    constexpr uint64_t kLeadingOne = uint64_t{1} << 52;
    uint64_t wide = 0;
    memcpy(&wide, &value, sizeof wide);
    const auto sign = static_cast<uint16_t>(wide >> 48 & 0x8000);
    if (wide << 1 > uint64_t{0x7FF} << 53) return sign | kInfinity | 1 << (kFractionBits - 1);
    const int exponent = static_cast<int>(wide >> 52 & 0x7FF) - 1023 + kBias;
    const int dropped = 52 - kFractionBits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    const uint64_t digits = (wide & (kLeadingOne - 1)) | kLeadingOne;
    const uint64_t half = uint64_t{1} << (dropped - 1);
    // The leading one, and any carry out of the fraction, land in the exponent.
    uint64_t rounded = (digits + half - 1 + (digits >> dropped & 1)) >> dropped;
    if (exponent > 1) rounded += static_cast<uint64_t>(exponent - 1) << kFractionBits;
    return static_cast<uint16_t>(sign | (rounded < kInfinity ? rounded : kInfinity));
  }

  // No step has a subnormal float, which the processor may have been told to flush.
  OAR_HOST_DEVICE static float Widen(uint32_t narrow) {
    uint32_t wide = (narrow & 0x7FFF) << (23 - kFractionBits);
    float value = 0;
    if ((narrow & kInfinity) == kInfinity) {
      wide |= 0x7F800000;
    } else if (kExponentBits == 8 || (narrow & kInfinity) != 0) {
      wide += (127 - kBias) << 23;
    } else {
      value = static_cast<float>(narrow & 0x7FFF) * 0x1p-24F;
      memcpy(&wide, &value, sizeof wide);
    }
    wide |= (narrow & 0x8000) << 16;
    memcpy(&value, &wide, sizeof value);
    return value;
  }
};
using Float16 = Half<5>;
using BFloat16 = Half<8>;

// Laid out as std::complex, which device code cannot use.
template <class T>
struct Complex {
  T real = 0;
  T imag = 0;
};
using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool kIsComplex = std::is_same_v<T, Complex64> || std::is_same_v<T, Complex128>;

// X(C++ type, tag, NumPy's name) for each type that a tensor can hold.
#define OAR_FOR_EACH_DATA_TYPE(X)       \
  X(bool, kBool, "bool")                \
  X(int8_t, kInt8, "int8")              \
  X(int16_t, kInt16, "int16")           \
  X(int32_t, kInt32, "int32")           \
  X(int64_t, kInt64, "int64")           \
  X(uint8_t, kUInt8, "uint8")           \
  X(uint16_t, kUInt16, "uint16")        \
  X(uint32_t, kUInt32, "uint32")        \
  X(uint64_t, kUInt64, "uint64")        \
  X(Float16, kFloat16, "float16")       \
  X(BFloat16, kBFloat16, "bfloat16")    \
  X(float, kFloat32, "float32")         \
  X(double, kFloat64, "float64")        \
  X(Complex64, kComplex64, "complex64") \
  X(Complex128, kComplex128, "complex128")

template <class T>
inline constexpr DataType kDataTypeOf = DataType::kUndefined;
#define OAR_TAG(Type, tag, name) \
  template <>                    \
  inline constexpr DataType kDataTypeOf<Type> = DataType::tag;
OAR_FOR_EACH_DATA_TYPE(OAR_TAG)
#undef OAR_TAG

// Bytes per element, or 0 for a type that a tensor cannot hold.
constexpr size_t SizeOf(DataType type) {
#define OAR_SIZE(Type, tag, name) \
  if (type == DataType::tag) return sizeof(Type);
  OAR_FOR_EACH_DATA_TYPE(OAR_SIZE)
#undef OAR_SIZE
  return 0;
}

// NumPy's names, and "bfloat16".
OAR_API std::string ToString(DataType type);
OAR_API DataType ParseDataType(std::string_view name);

// Returns `visitor(T{})` for the C++ type T that `type` stands for.
template <class Visitor>
decltype(auto) VisitDataType(DataType type, Visitor&& visitor) {
#define OAR_VISIT(Type, tag, name) \
  if (type == DataType::tag) return visitor(static_cast<Type>(Type()));
  OAR_FOR_EACH_DATA_TYPE(OAR_VISIT)
#undef OAR_VISIT
  Fail(ErrorCode::kUnsupported, "a tensor cannot hold elements of type ", type);
}

// The element types that a kernel is registered for.
template <class... Ts>
struct Types {
  template <class... Us>
  constexpr Types<Ts..., Us...> operator+(Types<Us...> /*more*/) const {
    return {};
  }
};
inline constexpr Types<float> kFloat32Only;
inline constexpr Types<float, double> kFloatTypes;
inline constexpr Types<int32_t, int64_t> kIndexTypes;
inline constexpr auto kNumberTypes = kFloatTypes + kIndexTypes;
inline constexpr Types<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                       uint64_t, Float16, BFloat16, float, double, Complex64, Complex128>
    kAllTypes;

}  // namespace oar
