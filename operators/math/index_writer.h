// For results whose attribute `dtype` makes them int32 or int64.
#pragma once

#include "oar/operands.h"

namespace oar::math {

inline void CheckIndexType(DataType dtype) {
  OAR_ENFORCE(dtype == DataType::kInt32 || dtype == DataType::kInt64,
              "dtype must be int32 or int64, but is ", dtype);
}

// Writes either type, so that a kernel need not be a template on it. Ignores an absent slot.
class IndexWriter {
 public:
  explicit IndexWriter(const Out& out) : data_(out.raw()), wide_(out.dtype() == DataType::kInt64) {}

  OAR_HOST_DEVICE void Put(int64_t at, int64_t index) const {
    if (data_ == nullptr) return;
    if (wide_) {
      static_cast<int64_t*>(data_)[at] = index;
    } else {
      static_cast<int32_t*>(data_)[at] = static_cast<int32_t>(index);
    }
  }

 private:
  void* data_;
  bool wide_;
};

}  // namespace oar::math
