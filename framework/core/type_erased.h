#pragma once

#include <utility>

#include "oar/registry.h"

namespace oar {

// Owns an op or a kernel whose type only its registration knew. Copying it copies that object.
class Object {
 public:
  Object() = default;
  explicit Object(const internal::Lifecycle* lifecycle, const void* original = nullptr)
      : lifecycle_(lifecycle),
        object_(lifecycle != nullptr ? lifecycle->create(original) : nullptr) {}
  Object(const Object& other) : Object(other.lifecycle_, other.object_) {}
  Object(Object&& other) noexcept
      : lifecycle_(std::exchange(other.lifecycle_, nullptr)),
        object_(std::exchange(other.object_, nullptr)) {}
  Object& operator=(Object other) noexcept {
    std::swap(lifecycle_, other.lifecycle_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~Object() {
    if (object_ != nullptr) lifecycle_->destroy(object_);
  }

  void* get() const { return object_; }

 private:
  const internal::Lifecycle* lifecycle_ = nullptr;
  void* object_ = nullptr;
};

}  // namespace oar
