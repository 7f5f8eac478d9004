// The loop behind every recurrent op. Sequences are sorted by length and step together, so that a
// step is one matrix product over those that have not ended, and nothing is padded.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "operators/sequence/cell.h"
#include "operators/sequence/family.h"
#include "operators/sequence/weight_matrix.h"

namespace oar::sequence {

inline void AddSquash(OpProtoMaker& maker, Squash& member, std::string_view name,
                      std::string_view comment) {
  maker.AddEnum(member, name, comment, {"identity", "sigmoid", "tanh", "relu"});
}

// What the LSTMs over sequences share.
inline void AddLstmAttrs(OpProtoMaker& maker, Cell& cell, bool& use_peepholes, bool& reverse) {
  maker.AddAttr(use_peepholes, "use_peepholes", "Whether the gates see the cell state.");
  maker.AddAttr(reverse, "is_reverse", "Whether to walk each sequence from its end.");
  AddSquash(maker, cell.gate, "gate_activation", "For the gates.");
  AddSquash(maker, cell.output, "cell_activation", "For the cell state's way out.");
  AddSquash(maker, cell.candidate, "candidate_activation", "For the candidate.");
}

// The tracks of a batch, longest first. It keeps its room from run to run.
class Schedule {
 public:
  // `rows_of(i)` gives the first row and the length of sequence i.
  template <class RowsOf>
  std::span<const Track> Plan(int64_t count, const RowsOf& rows_of) {
    tracks_.resize(count);
    for (int64_t i = 0; i < count; ++i) {
      const Rows rows = rows_of(i);
      tracks_[i] = {i, rows.first, rows.count};
    }
    return Sort();
  }
  std::span<const Track> Plan(Offsets offsets);

 private:
  std::span<const Track> Sort();

  std::vector<Track> tracks_;
};

template <class T>
struct Pass {
  PassData<T> data;
  // A kGru has its candidate's columns in the second; other cells use the first alone.
  std::array<WeightMatrix, 2> weights;
};

// Runs passes that do not depend on each other, such as a layer's two directions. For float and
// double, on either place.
template <class T, class Device>
void Recur(Device& device, const Cell& cell, std::span<const Track> tracks,
           std::span<const Pass<T>> passes);

// What Recur does for float32 on the CPU.
void RecurPacked(CpuDevice& device, const Cell& cell, std::span<const Track> tracks,
                 std::span<const Pass<float>> passes);

// Takes `tracks` from start to end. `multiply(weight, count, x, bias, out)` and
// `gates(phase, count)` work on the first `count` of them.
template <class T, class Multiplier, class Gates>
void Walk(Step<T>& step, std::span<const Track> tracks, const Multiplier& multiply,
          const Gates& gates) {
  const T* bias = step.data.bias;
  int64_t active = std::ssize(tracks);
  gates(Phase::kStart, active);
  for (step.time = 0; tracks.front().length > step.time; ++step.time) {
    while (tracks[active - 1].length <= step.time) --active;
    multiply(0, active, step.hidden, bias, step.product);
    if (step.cell.kind == Cell::kGru) {
      const int64_t candidate = 2 * step.cell.width;
      gates(Phase::kReset, active);
      multiply(1, active, step.memory, bias ? bias + candidate : nullptr, step.product + candidate);
    }
    gates(Phase::kUpdate, active);
  }
  if (step.data.last_hidden || step.data.last_memory) gates(Phase::kFinish, std::ssize(tracks));
}

}  // namespace oar::sequence
