#pragma once

#include <utility>

#include "oar/registry.h"

namespace oar {

// Owns an op or a kernel whose type only its registration knew. Copying it copies that object.
class TypeErased {
 public:
  TypeErased() = default;
  explicit TypeErased(const internal::Lifecycle* lifecycle, const void* original = nullptr)
      : lifecycle_(lifecycle),
        object_(lifecycle != nullptr ? lifecycle->create(original) : nullptr) {}
  TypeErased(const TypeErased& other) : TypeErased(other.lifecycle_, other.object_) {}
  TypeErased(TypeErased&& other) noexcept
      : lifecycle_(std::exchange(other.lifecycle_, nullptr)),
        object_(std::exchange(other.object_, nullptr)) {}
  TypeErased& operator=(TypeErased other) noexcept {
    std::swap(lifecycle_, other.lifecycle_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~TypeErased() {
    if (object_ != nullptr) lifecycle_->destroy(object_);
  }

  void* get() const { return object_; }

 private:
  const internal::Lifecycle* lifecycle_ = nullptr;
  void* object_ = nullptr;
};

}  // namespace oar
