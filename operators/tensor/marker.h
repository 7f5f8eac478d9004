// For ops that put one value at a few places of a tensor.
#pragma once

#include <cstddef>
#include <span>

#include "oar/operands.h"

namespace oar {

// Lets a functor write a value into a tensor of any dtype.
class Marker {
 public:
  Marker(const Out& tensor, const Number& value)
      : out_(static_cast<std::byte*>(tensor.raw())),
        size_(static_cast<int64_t>(SizeOf(tensor.dtype()))) {
    value.Store(value_, tensor.dtype());
  }

  // Clears the tensor first.
  static Marker OfOnes(const Out& tensor, Device& device) {
    device.Fill(std::span(static_cast<std::byte*>(tensor.raw()), tensor.bytes()), std::byte{0});
    return {tensor, 1};
  }

  OAR_HOST_DEVICE void Put(int64_t element) const {
    for (int64_t i = 0; i < size_; ++i) out_[element * size_ + i] = value_[i];
  }

 private:
  std::byte* out_;
  int64_t size_;
  alignas(Complex128) std::byte value_[sizeof(Complex128)] = {};
};

}  // namespace oar
