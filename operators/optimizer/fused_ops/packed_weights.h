// Lets the steps that read one weight share its packed copy, as those of an unrolled decoder do.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "oar/registry.h"
#include "platform/allocator.h"

namespace oar::fused {

// Remembers packed copies for as long as a kernel holds them. `Form` is all that decides a copy
// beside the weights and their scales. Thread-safe.
template <class Packed, class Form>
class PackedWeights {
 public:
  // The copy that another step of the model has, or else `pack()`, which may be null.
  template <class Pack>
  std::shared_ptr<const Packed> Get(const In& weights, const In& scales, const Form& form,
                                    const Pack& pack) {
    Entry wanted{DefaultAllocator::Get().get(), weights.raw(), scales.span<float>(), form, {}};
    std::shared_ptr<const Packed> packed = Find(wanted);
    if (packed) return packed;
    wanted.packed = packed = pack();
    const std::lock_guard lock(mutex_);
    entries_.push_back(std::move(wanted));
    return packed;
  }

 private:
  struct Entry {
    const Allocator* model;  // Weights are freed once packed, and another's may take their address.
    const void* weights;
    std::span<const float> scales;
    Form form;
    std::weak_ptr<const Packed> packed;
  };

  std::shared_ptr<const Packed> Find(const Entry& wanted) {
    const std::lock_guard lock(mutex_);
    std::erase_if(entries_, [](const Entry& entry) { return entry.packed.expired(); });
    for (const Entry& entry : entries_) {
      if (entry.model == wanted.model && entry.weights == wanted.weights &&
          entry.form == wanted.form && std::ranges::equal(entry.scales, wanted.scales)) {
        return entry.packed.lock();
      }
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace oar::fused
