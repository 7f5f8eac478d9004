// The portable recurrence, which is also the oracle of the packed one.
#include "operators/sequence/recurrence.h"

#include <algorithm>
#include <type_traits>

namespace oar::sequence {
namespace {

template <class T>
struct Gates {
  Step<T> step;
  Phase phase;

  OAR_HOST_DEVICE void operator()(int64_t i, int64_t begin, int64_t end) const {
    if (phase == Phase::kStart || phase == Phase::kFinish) {
      return step.MoveStates(phase, i, begin, end);
    }
    const Cell& cell = step.cell;
    for (int64_t j = begin; j < end; ++j) {
      T& hidden = step.hidden[i * cell.width + j];
      if (phase == Phase::kReset) {
        step.memory[i * cell.width + j] = Apply(cell.gate, step.Sum(i, j, 1)) * hidden;
        continue;
      }
      if (cell.kind == Cell::kLstm) {
        hidden = step.Lstm(i, j);
      } else {
        hidden = cell.kind == Cell::kPlain ? Apply(cell.candidate, step.Sum(i, j, 0))
                                           : Gru(i, j, hidden);
      }
      step.data.hidden[step.Row(i) * step.data.hidden_stride + j] = hidden;
    }
  }

  OAR_HOST_DEVICE T Gru(int64_t i, int64_t j, T hidden) const {
    const Cell& cell = step.cell;
    const bool late = cell.kind == Cell::kLateResetGru;
    const T update = Apply(cell.gate, step.Sum(i, j, late ? 1 : 0));
    const T reset = late ? Apply(cell.gate, step.Sum(i, j, 0)) : 1;
    const int64_t column = 2 * cell.width + j;
    const T fresh = Apply(cell.candidate, step.data.input[step.Row(i) * cell.columns() + column] +
                                              reset * step.product[i * cell.columns() + column]);
    return cell.update_keeps ? update * hidden + (1 - update) * fresh
                             : (1 - update) * hidden + update * fresh;
  }
};

}  // namespace

std::span<const Track> Schedule::Plan(Offsets offsets) {
  return Plan(Count(offsets), [offsets](int64_t i) {
    return Rows{offsets[i], Length(offsets, i)};
  });
}

std::span<const Track> Schedule::Sort() {
  // std::stable_sort would allocate.
  std::sort(tracks_.begin(), tracks_.end(), [](const Track& a, const Track& b) {
    return a.length != b.length ? a.length > b.length : a.sequence < b.sequence;
  });
  return tracks_;
}

template <class T, class Device>
void Recur(Device& device, const Cell& cell, std::span<const Track> tracks,
           std::span<const Pass<T>> passes) {
  if (tracks.empty()) return;
  if constexpr (std::is_same_v<T, float> && std::is_same_v<Device, CpuDevice>) {
    RecurPacked(device, cell, tracks, passes);
  } else {
    constexpr int64_t kCostOfUnit = 64;
    const int64_t count = std::ssize(tracks);
    Scratch scratch(device);
    Step<T> step{cell,
                 {},
                 scratch.Mirror(tracks),
                 scratch.Take<T>(count * cell.width),
                 scratch.Take<T>(count * cell.width),
                 scratch.Take<T>(count * cell.columns())};
    for (const Pass<T>& pass : passes) {
      step.data = pass.data;
      Walk(
          step, tracks,
          [&](int weight, int64_t active, const T* x, const T* bias, T* out) {
            Multiply(device, active, x, pass.weights[weight], bias, out, cell.columns());
          },
          [&](Phase phase, int64_t active) {
            ForEachRowPart(device, active, cell.width, Gates<T>{step, phase}, kCostOfUnit);
          });
    }
  }
}

template void Recur(CpuDevice&, const Cell&, std::span<const Track>, std::span<const Pass<float>>);
template void Recur(CpuDevice&, const Cell&, std::span<const Track>, std::span<const Pass<double>>);
template void Recur(CudaDevice&, const Cell&, std::span<const Track>, std::span<const Pass<float>>);
template void Recur(CudaDevice&, const Cell&, std::span<const Track>,
                    std::span<const Pass<double>>);

}  // namespace oar::sequence
