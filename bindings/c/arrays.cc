#include "bindings/c/arrays.h"

namespace oar::c {
namespace {

template <class Array>
void DestroyArray(Array* array) {
  if (array == nullptr) return;
  auto& [size, data] = *array;
  for (size_t i = 0; i < size; ++i) {
    if constexpr (std::is_same_v<Array, PD_OneDimArrayCstr>) {
      delete[] data[i];
    } else if constexpr (std::is_invocable_v<Destroy, decltype(*data)>) {
      Destroy()(data[i]);
    }
  }
  delete[] data;
  delete array;
}

}  // namespace

char* NewChars(std::string_view text) {
  char* chars = new char[text.size() + 1]{};
  text.copy(chars, text.size());
  return chars;
}

PD_Cstr* NewCstr(std::string_view text) { return new PD_Cstr{text.size() + 1, NewChars(text)}; }

PD_DataType ToPaddle(DataType dtype) {
  switch (dtype) {
    case DataType::kFloat32:
      return PD_DATA_FLOAT32;
    case DataType::kInt32:
      return PD_DATA_INT32;
    case DataType::kInt64:
      return PD_DATA_INT64;
    case DataType::kUInt8:
      return PD_DATA_UINT8;
    case DataType::kInt8:
      return PD_DATA_INT8;
    default:
      return PD_DATA_UNK;
  }
}

}  // namespace oar::c

using oar::c::DestroyArray;

void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32* array) { DestroyArray(array); }
void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64* array) { DestroyArray(array); }
void PD_OneDimArraySizeDestroy(PD_OneDimArraySize* array) { DestroyArray(array); }
void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr* array) { DestroyArray(array); }
void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize* array) { DestroyArray(array); }
void PD_CstrDestroy(PD_Cstr* text) { DestroyArray(text); }
void PD_IOInfosDestroy(PD_IOInfos* infos) { DestroyArray(infos); }

void PD_IOInfoDestroy(PD_IOInfo* info) {
  if (info == nullptr) return;
  DestroyArray(info->name);
  DestroyArray(info->shape);
  delete info;
}
