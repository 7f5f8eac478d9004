#include "tests/fuzz/choices.h"

#include <algorithm>
#include <cmath>

#include "framework/formats/any_element.h"
#include "tests/fuzz/fuzzing.h"

namespace oar::fuzzing {
namespace {

constexpr size_t kSeedBytes = 4;
constexpr double kMostElements = 1 << 13;

bool IsTooLarge(const Dims& dims) {
  double all = 1;
  double nonzero = 1;
  for (const int64_t dim : dims) {
    all *= static_cast<double>(dim);
    nonzero *= static_cast<double>(std::max<int64_t>(dim, 1));
  }
  return all > kMostElements || nonzero > 0x1p58;
}

}  // namespace

Choices::Choices(std::string_view input)
    : generator_(std::hash<std::string_view>()(input.substr(0, kSeedBytes))),
      rest_(input.substr(std::min(kSeedBytes, input.size()))) {}

int Choices::Between(int lowest, int highest) {
  uint64_t drawn = generator_() >> 4;
  if (!rest_.empty()) {
    drawn += static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
  }
  return lowest + static_cast<int>(drawn % (highest - lowest + 1));
}

int64_t Choices::Integer() {
  if (!OneIn(3)) return Between(-3, 9);
  const int bits = Among({4, 8, 15, 16, 20, 30, 31, 31, 32, 40, 58, 62, 63, 63});
  const uint64_t near = (uint64_t{1} << bits) + Between(-2, 1);
  return static_cast<int64_t>(OneIn(3) ? -near : near);
}

double Choices::Real() {
  if (!OneIn(3)) return Between(-8, 24) / 8.0;
  if (OneIn(2)) return static_cast<double>(Integer());
  return Among<double>({NAN, INFINITY, 0, 1e-45, 1e-20, 1e-7, 1e10, 3e38, 1e300}) * Among({1, -1});
}

int64_t Choices::Dim() {
  return OneIn(4) ? Among({0, 0, 7, 8, 9, 16, 17, 25, 33, 70}) : Between(1, 4);
}

Dims Choices::Shape() {
  Dims dims;
  const int rank = OneIn(16) ? Between(5, Dims::kMaxRank) : Between(0, 4);
  while (dims.rank() < rank) dims.push_back(rank > 4 ? Between(1, 2) : Dim());
  return dims;
}

DataType Choices::Type() {
  if (OneIn(4)) return Among(kDataTypes);
  return Among({DataType::kFloat32, DataType::kFloat32, DataType::kInt64, DataType::kInt32});
}

LoD Choices::Sequences(int64_t rows, int levels) {
  std::vector<std::vector<int64_t>> lod(levels);
  for (auto level = lod.rbegin(); level != lod.rend(); ++level) {
    *level = {0};
    for (int cuts = Between(0, 3); cuts > 0; --cuts) {
      level->push_back(std::min<int64_t>(Between(0, 6), rows));
    }
    if (rows > 0) level->push_back(rows);
    std::sort(level->begin(), level->end());
    rows = std::ssize(*level) - 1;
  }
  return LoD(lod);
}

Tensor Choices::Elements(DataType dtype, Dims dims, int lod_levels) {
  for (int axis = dims.rank() - 1; IsTooLarge(dims); --axis) dims[axis] = 1;
  Tensor tensor(dtype, dims);
  const ElementAccess access(dtype);
  std::minstd_rand values(Between(1, 256));
  const int choices = dtype == DataType::kBool ? 2 : access.is_integer ? Between(1, 4) : 33;
  void* elements = tensor.mutable_raw();
  for (int64_t i = 0; i < tensor.numel(); ++i) {
    // Sixteenths add up exactly, in whatever order a kernel takes them.
    const auto drawn = static_cast<double>(values() / 16 % choices);
    access.store({access.is_integer ? drawn : drawn / 16 - 1}, elements, i);
  }
  return dims.rank() > 0 ? tensor.WithLoD(Sequences(dims[0], lod_levels)) : tensor;
}

Tensor Choices::Resized(const Tensor& tensor) {
  Dims dims = tensor.dims();
  if (dims.rank() > 0) dims[OneIn(2) ? 0 : Between(0, dims.rank() - 1)] = Dim();
  return Elements(tensor.dtype(), dims, tensor.lod().levels());
}

Tensor Choices::Mutated(const Tensor& tensor) {
  Dims dims = tensor.dims();
  DataType dtype = tensor.dtype();
  const int kind = Between(0, 11);
  if (kind < 4 && tensor.numel() > 0) {
    Tensor copy = tensor.Clone();
    const ElementAccess access(dtype);
    const AnyNumber value = access.is_integer ? AnyNumber(Integer()) : AnyNumber(Real());
    access.store({value}, copy.mutable_raw(), Between(0, static_cast<int>(copy.numel()) - 1));
    return copy;
  }
  if (kind < 7 || (kind < 9 && dims.rank() == 0)) return Resized(tensor);
  if (kind == 7) return tensor.WithLoD(Sequences(dims[0], Between(0, 3)));
  if (kind == 8) {
    // An empty tensor may have other dims of any size.
    dims[Between(0, dims.rank() - 1)] = Integer() & INT64_MAX;
    dims[Between(0, dims.rank() - 1)] = 0;
  } else if (kind == 9) {
    dtype = Type();
  } else if (kind == 10 && dims.rank() < Dims::kMaxRank) {
    dims.Insert(Between(0, dims.rank()), Between(1, 2));
  } else if (dims.rank() > 0) {
    dims.Erase(Between(0, dims.rank() - 1));
  }
  return Elements(dtype, dims, tensor.lod().levels());
}

Attribute Choices::Value(const AttrSchema& attr, const Attribute& earlier) {
  const bool real = attr.kind == AttrKind::kDoubles || attr.kind == AttrKind::kNumbers;
  const auto item = [&] { return real ? Number(Real()) : Number(Integer()); };
  switch (attr.kind) {
    case AttrKind::kBool:
      return OneIn(2);
    case AttrKind::kInt:
      return static_cast<int32_t>(std::clamp<int64_t>(Integer(), INT32_MIN, INT32_MAX));
    case AttrKind::kInt64:
      return Integer();
    case AttrKind::kFloat:
    case AttrKind::kDouble:
    case AttrKind::kScalar:
      return Real();
    case AttrKind::kDataType:
      return OneIn(8) ? DataType::kUndefined : Type();
    case AttrKind::kString:
      return OneIn(2) ? StrCat(Real()) : StrCat(Integer());
    case AttrKind::kEnum: {
      const std::string& spellings = Among(attr.choices);
      return spellings.substr(0, spellings.find('|'));
    }
    case AttrKind::kInts:
    case AttrKind::kIntList:
    case AttrKind::kDoubles:
    case AttrKind::kNumbers:
      break;
    case AttrKind::kStrings:
    case AttrKind::kBlock:
    case AttrKind::kFixed:
      return earlier;
  }
  std::vector<Number> list = earlier.numbers;
  if (list.empty() || OneIn(4)) {
    const size_t length = OneIn(16) ? Between(9, 20) : Between(0, 4);
    while (list.size() < length) list.push_back(item());
    list.resize(length);
  } else if (OneIn(4)) {
    std::fill(list.begin(), list.end(), item());
  } else {
    Among(list) = item();
  }
  return list;
}

}  // namespace oar::fuzzing
