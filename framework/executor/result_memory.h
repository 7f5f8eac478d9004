// The memory of a result that a caller may keep beyond the next run, in place of a copy.
#pragma once

#include <memory>

#include "platform/buffer.h"

namespace oar {

// A caller mostly holds one result until it has the next, so two buffers take turns.
class ResultMemory {
 public:
  // Makes room that nobody else holds.
  void Renew(const std::shared_ptr<Allocator>& allocator, size_t bytes) {
    if (IsHeld(current_)) current_.swap(earlier_);
    if (!current_ || IsHeld(current_)) current_ = std::make_shared<Buffer>(allocator);
    current_->Reserve(bytes);
  }

  std::byte* data() const { return current_->data(); }
  // Holding this keeps the elements as they are. Any thread may drop it.
  std::shared_ptr<const void> Hold() const { return current_; }

 private:
  // Dropping `copy` is what orders this thread after the last one that read the buffer.
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  static bool IsHeld(std::shared_ptr<Buffer> copy) { return copy.use_count() > 2; }

  std::shared_ptr<Buffer> current_;
  std::shared_ptr<Buffer> earlier_;
};

}  // namespace oar
