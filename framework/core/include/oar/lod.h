// Levels of detail: how a tensor's rows are grouped into sequences.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "oar/export.h"

namespace oar {

// Levels of offsets, outermost first. The last level counts rows, and each other one counts the
// sequences of the next: {{0, 2, 3}, {0, 3, 3, 5}} is 5 rows in 3 sequences in 2 groups.
// Assigning to a LoD or rebuilding it reuses its storage.
class OAR_API LoD {
 public:
  static constexpr int kMaxLevels = 8;

  LoD() = default;
  LoD(std::initializer_list<std::initializer_list<int64_t>> levels);
  explicit LoD(const std::vector<std::vector<int64_t>>& levels);

  int levels() const { return levels_; }
  bool empty() const { return levels_ == 0; }
  // The offsets of a level. A negative level counts from the end; one that is absent throws.
  std::span<const int64_t> operator[](int64_t level) const;
  int64_t num_sequences(int64_t level = -1) const { return std::ssize((*this)[level]) - 1; }
  // Before a run, a LoD has its levels but no offsets, and num_sequences() is kUnknown.
  bool known() const { return empty() || num_sequences() >= 0; }

  void Clear();
  // Appends a level that has no sequences yet.
  void AddLevel();
  // Appends a level with these offsets. If there are none, the level is unknown.
  void AddLevel(std::span<const int64_t> offsets);
  // Appends a sequence to the last level.
  void AddSequence(int64_t length);

  // Throws, naming the rule that is broken, unless this can describe `rows` rows.
  void Validate(int64_t rows) const;

  bool operator==(const LoD&) const = default;

 private:
  std::vector<int64_t> offsets_;
  std::array<size_t, kMaxLevels> ends_{};
  int levels_ = 0;
};

// As in "[[0, 2, 3]]".
OAR_API std::string ToString(const LoD& lod);

}  // namespace oar
