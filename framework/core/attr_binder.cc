#include "framework/core/attr_binder.h"

#include <cmath>

#include "framework/core/suggest.h"

namespace oar {
namespace {

// Old programs store a list of one as a scalar, and the reverse, so the two are interchangeable.
template <class T>
const T& Only(const std::vector<T>& items, const char* wanted) {
  OAR_ENFORCE(items.size() == 1, "it must be one ", wanted);
  return items[0];
}

template <class Integer>
Integer Exactly(const Number& number) {
  const auto value = number.as<double>();
  OAR_ENFORCE(value == std::trunc(value), "it must be a whole number");
  return number.as<Integer>();
}

std::vector<int64_t> Integers(const Attribute& value) {
  std::vector<int64_t> integers;
  integers.reserve(value.numbers.size());
  for (const Number& number : value.numbers) integers.push_back(Exactly<int64_t>(number));
  return integers;
}

DataType DataTypeNumbered(int number) {
  constexpr int kSizeT = 19;
  if (number < 0) return DataType::kUndefined;
  const DataType dtype = number == kSizeT ? DataType::kUInt64 : static_cast<DataType>(number);
  OAR_ENFORCE(SizeOf(dtype) > 0, "a tensor cannot hold elements of type ", dtype);
  return dtype;
}

int ChoiceOf(const AttrSchema& attr, const std::string& text) {
  for (size_t i = 0; i < attr.choices.size(); ++i) {
    const bool listed =
        StrCat('|', attr.choices[i], '|').find(StrCat('|', text, '|')) != std::string::npos;
    if (listed && text.find('|') == std::string::npos) return static_cast<int>(i);
  }
  Fail(ErrorCode::kInvalidArgument, "it must be one of ", ListNames(attr.choices));
}

void CheckTypeAndRange(const AttrSchema& attr, const Attribute& value) {
  if (attr.kind == AttrKind::kFixed) {
    if (value == attr.default_value) return;
    Fail(ErrorCode::kUnsupported, "only ", *attr.default_value, " is implemented");
  }
  if (attr.kind == AttrKind::kString || attr.kind == AttrKind::kStrings ||
      attr.kind == AttrKind::kEnum) {
    OAR_ENFORCE(value.numbers.empty(), "it must be a string, not a number");
  } else {
    OAR_ENFORCE(value.strings.empty(), "it must be numeric, not a string");
  }
  if (!attr.range) return;
  const auto [lowest, highest] = *attr.range;
  for (const Number& number : value.numbers) {
    OAR_ENFORCE(number.as<double>() >= lowest && number.as<double>() <= highest, "it must be from ",
                lowest, " to ", highest);
  }
}

}  // namespace

void AttrBinder::Bind(const AttrSchema& attr, const Attribute& value, void* op) try {
  CheckTypeAndRange(attr, value);
  const auto set = [&]<class T>(T converted) {
    MemberAt<T>(op, attr.offset) = std::move(converted);
  };
  const auto number = [&] { return Only(value.numbers, "number"); };
  switch (attr.kind) {
    case AttrKind::kBool:
      return set(number().as<bool>());
    case AttrKind::kInt:
      return set(Exactly<int>(number()));
    case AttrKind::kInt64:
      return set(Exactly<int64_t>(number()));
    case AttrKind::kFloat:
      return set(number().as<float>());
    case AttrKind::kDouble:
      return set(number().as<double>());
    case AttrKind::kString:
      return set(Only(value.strings, "string"));
    case AttrKind::kDataType:
      return set(DataTypeNumbered(Exactly<int>(number())));
    case AttrKind::kEnum: {
      const int choice = ChoiceOf(attr, Only(value.strings, "string"));
      std::memcpy(&MemberAt<std::byte>(op, attr.offset), &choice, sizeof choice);
      return;
    }
    case AttrKind::kInts:
      return set(Integers(value));
    case AttrKind::kDoubles: {
      std::vector<double> doubles;
      doubles.reserve(value.numbers.size());
      for (const Number& item : value.numbers) doubles.push_back(item.as<double>());
      return set(std::move(doubles));
    }
    case AttrKind::kNumbers:
      return set(value.numbers);
    case AttrKind::kStrings:
      return set(value.strings);
    case AttrKind::kIntList:
      MemberAt<IntList>(op, attr.offset).values_ = Integers(value);
      return;
    case AttrKind::kScalar:
      MemberAt<Scalar>(op, attr.offset).value_ = number();
      return;
    case AttrKind::kBlock:  // The executor binds it.
    case AttrKind::kFixed:
      return;
  }
} catch (const Error& error) {
  Fail(error.code(), "the attribute '", attr.name, "' is ", value, ", but ", error.what());
}

std::vector<In>& AttrBinder::Sources(const AttrSchema& attr, void* op) {
  return attr.kind == AttrKind::kIntList ? MemberAt<IntList>(op, attr.offset).sources_
                                         : MemberAt<Scalar>(op, attr.offset).sources_;
}

void AttrBinder::Refresh(const AttrSchema& attr, void* op) {
  constexpr int64_t kMaxLength = 1 << 24;
  if (attr.kind != AttrKind::kIntList) return;
  auto& list = MemberAt<IntList>(op, attr.offset);
  if (list.sources_.empty()) return;
  list.values_.clear();
  list.unknown_.clear();
  list.size_known_ = true;
  for (const In& source : list.sources_) {
    OAR_ENFORCE(source.numel() <= kMaxLength - std::ssize(list.values_), "'", source.name(),
                "' is too large to stand for the attribute '", attr.name, "'");
    list.size_known_ = list.size_known_ && source.numel() != kUnknown;
    for (int64_t i = 0; i < source.numel(); ++i) {
      list.values_.push_back(source.has_data() ? source.at(i).as<int64_t>() : kUnknown);
      list.unknown_.push_back(!source.has_data());
    }
  }
}

}  // namespace oar
