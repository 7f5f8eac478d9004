// One step of a recurrent cell, as the portable and the vectorised gates both see it.
#pragma once

#include <cmath>
#include <cstdint>

#include "oar/export.h"

namespace oar::sequence {

// Numbered as gru_unit's attributes are.
enum class Squash { kIdentity, kSigmoid, kTanh, kRelu };

template <class T>
OAR_HOST_DEVICE T Apply(Squash f, T x) {
  if (f == Squash::kSigmoid) return 1 / (1 + std::exp(-x));
  if (f == Squash::kTanh) return std::tanh(x);
  return f == Squash::kRelu && x < 0 ? 0 : x;
}

// A bound of 0 or less is none.
template <class T>
OAR_HOST_DEVICE T Clip(T x, T bound) {
  if (bound <= 0) return x;
  return x > bound ? bound : x < -bound ? -bound : x;
}

// A row of a cell's input, and of the product of its hidden state with its weight, has a block of
// `width` columns for each gate and for the candidate.
struct Cell {
  enum Kind {
    kPlain,         // h = candidate(x + h W).
    kLstm,          // The output gate is the last block.
    kGru,           // Update, reset, candidate. The reset gate comes before the candidate's weight.
    kLateResetGru,  // Reset, update, candidate. The reset gate comes after that weight.
  };

  Kind kind = kPlain;
  int64_t width = 0;
  Squash gate = Squash::kSigmoid;
  Squash candidate = Squash::kTanh;
  Squash output = Squash::kTanh;  // From an LSTM's memory to its hidden state.
  bool update_keeps = false;      // Whether a GRU's update gate weighs the old state, or the new.
  int candidate_block = 0;        // These three are for an LSTM.
  int input_block = 1;
  int forget_block = 2;
  float memory_clip = 0;  // Only the portable gates heed it.

  OAR_HOST_DEVICE int64_t columns() const {
    return width * (kind == kPlain ? 1 : kind == kLstm ? 4 : 3);
  }
};

// Where one sequence lies among the rows.
struct Track {
  int64_t sequence;
  int64_t first_row;
  int64_t length;
};

// The tensors of one pass over a batch. All but `input` and `hidden` may be null.
template <class T>
struct PassData {
  const T* input = nullptr;      // A row for each step, already multiplied by the input weights.
  const T* bias = nullptr;       // Added to the product of the hidden state and the weight.
  const T* peepholes = nullptr;  // For the input, forget and output gates.
  T* hidden = nullptr;           // A row for each step, `hidden_stride` apart.
  int64_t hidden_stride = 0;
  T* memory = nullptr;  // A row for each step.
  // A row for each sequence. The states start as zeros by default.
  const T* first_hidden = nullptr;
  const T* first_memory = nullptr;
  T* last_hidden = nullptr;
  T* last_memory = nullptr;
  int64_t row_step = 1;  // From a step of a sequence to the next.
  bool reverse = false;
};

// What the gates do next. The first and the last move the states in and out, and only a kGru has
// the second.
enum class Phase { kStart, kReset, kUpdate, kFinish };

// Tracks that step together. The arrays have a row for each.
template <class T>
struct Step {
  Cell cell;
  PassData<T> data;
  const Track* tracks;
  T* hidden;
  T* memory;   // For a kGru, the hidden state times the reset gate.
  T* product;  // With the bias.
  int64_t time = 0;

  OAR_HOST_DEVICE int64_t Row(int64_t i) const {
    const Track& track = tracks[i];
    return track.first_row + (data.reverse ? track.length - 1 - time : time) * data.row_step;
  }

  // The input plus the product, in column `j` of a block, for track `i`.
  OAR_HOST_DEVICE T Sum(int64_t i, int64_t j, int block) const {
    const int64_t column = block * cell.width + j;
    return data.input[Row(i) * cell.columns() + column] + product[i * cell.columns() + column];
  }

  // Updates that column of an LSTM's memory, and returns that of its hidden state.
  OAR_HOST_DEVICE T Lstm(int64_t i, int64_t j) const {
    T& state = memory[i * cell.width + j];
    const T* peepholes = data.peepholes ? data.peepholes + j : nullptr;
    const T peep_in = peepholes ? peepholes[0] * state : 0;
    const T peep_forget = peepholes ? peepholes[cell.width] * state : 0;
    state = Clip<T>(Apply(cell.gate, Sum(i, j, cell.forget_block) + peep_forget) * state +
                        Apply(cell.gate, Sum(i, j, cell.input_block) + peep_in) *
                            Apply(cell.candidate, Sum(i, j, cell.candidate_block)),
                    cell.memory_clip);
    if (data.memory) data.memory[Row(i) * cell.width + j] = state;
    const T peep_out = peepholes ? peepholes[2 * cell.width] * state : 0;
    return Apply(cell.gate, Sum(i, j, 3) + peep_out) * Apply(cell.output, state);
  }

  // Does kStart or kFinish for some columns of track `i`.
  OAR_HOST_DEVICE void MoveStates(Phase phase, int64_t i, int64_t begin, int64_t end) const {
    const int64_t own = i * cell.width;
    const int64_t outer = tracks[i].sequence * cell.width;
    for (int64_t j = begin; j < end; ++j) {
      if (phase == Phase::kStart) {
        hidden[own + j] = data.first_hidden ? data.first_hidden[outer + j] : 0;
        memory[own + j] = data.first_memory ? data.first_memory[outer + j] : 0;
      } else {
        if (data.last_hidden) data.last_hidden[outer + j] = hidden[own + j];
        if (data.last_memory) data.last_memory[outer + j] = memory[own + j];
      }
    }
  }
};

}  // namespace oar::sequence
