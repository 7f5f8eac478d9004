// The arrays and strings that callers are given.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "bindings/c/guard.h"
#include "oar/data_type.h"
#include "pd_utils.h"

namespace oar::c {

struct Destroy {
  void operator()(PD_OneDimArrayInt32* array) const { PD_OneDimArrayInt32Destroy(array); }
  void operator()(PD_OneDimArrayInt64* array) const { PD_OneDimArrayInt64Destroy(array); }
  void operator()(PD_OneDimArraySize* array) const { PD_OneDimArraySizeDestroy(array); }
  void operator()(PD_OneDimArrayCstr* array) const { PD_OneDimArrayCstrDestroy(array); }
  void operator()(PD_TwoDimArraySize* array) const { PD_TwoDimArraySizeDestroy(array); }
  void operator()(PD_Cstr* text) const { PD_CstrDestroy(text); }
  void operator()(PD_IOInfo* info) const { PD_IOInfoDestroy(info); }
  void operator()(PD_IOInfos* infos) const { PD_IOInfosDestroy(infos); }
};

// A new array of `convert(item)` for each of `items`.
template <class Array, class Range, class Convert = std::identity>
Array* NewArray(const Range& items, const Convert& convert = {}) {
  std::unique_ptr<Array, Destroy> array(new Array{});
  auto& [size, data] = *array;
  using Element = std::remove_reference_t<decltype(*data)>;
  data = new Element[std::distance(std::begin(items), std::end(items))];
  for (const auto& item : items) {
    data[size] = static_cast<Element>(convert(item));
    ++size;
  }
  return array.release();
}

// Guard for a function that returns an array. Bindings read one without looking for NULL.
template <class Body>
auto* GuardArray(const char* function, const Body& body) {
  auto* array = Guard(function, body);
  return array != nullptr ? array : new (std::nothrow) std::remove_pointer_t<decltype(array)>{};
}

char* NewChars(std::string_view text);
PD_Cstr* NewCstr(std::string_view text);
PD_DataType ToPaddle(DataType dtype);

}  // namespace oar::c
