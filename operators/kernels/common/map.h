// Applies a function of up to three elements to whole arrays, on either place. The function is a
// trivially copyable struct with an OAR_HOST_DEVICE call operator, and a file that maps one is a
// DEVICE source. The output may be an input of its own size.
#pragma once

#include <cstring>
#include <utility>

#include "oar/cuda_device.h"
#include "operators/kernels/common/broadcast.h"

namespace oar {
namespace internal {

template <class Function, class Result, class... Ts>
struct Mapping {
  Function function;
  Result* out;
  OperandPointers inputs;

  template <size_t... kIndex>
  OAR_HOST_DEVICE Result Call(const Broadcast::Offsets& offsets,
                              std::index_sequence<kIndex...> /*inputs*/) const {
    return function(static_cast<const Ts*>(inputs[kIndex])[offsets[kIndex]]...);
  }
  OAR_HOST_DEVICE Result At(const Broadcast::Offsets& offsets) const {
    return Call(offsets, std::index_sequence_for<Ts...>());
  }
  OAR_HOST_DEVICE void operator()(int64_t i) const { out[i] = At({i, i, i}); }

  // A block of fixed length that cannot alias the inputs is what compilers vectorise at -O2.
  [[gnu::noinline]] void Run(int64_t begin, int64_t end) const {
    constexpr int64_t kBlock = 16;
    const Mapping local = *this;
    for (; begin + kBlock <= end; begin += kBlock) {
      Result block[kBlock];
      for (int64_t i = 0; i < kBlock; ++i) block[i] = local.At({begin + i, begin + i, begin + i});
      std::memcpy(local.out + begin, block, sizeof block);
    }
    for (; begin < end; ++begin) local(begin);
  }
};

template <class Mapping>
struct BroadcastMapping {
  Mapping mapping;
  Broadcast broadcast;

  OAR_HOST_DEVICE void operator()(int64_t i) const {
    mapping.out[i] = mapping.At(broadcast.Locate(i));
  }
};

}  // namespace internal

// out[i] = function(inputs[i]...)
template <class Function, class Result, class... Ts>
void Map(CpuDevice& device, int64_t count, const Function& function, Result* out,
         const Ts*... inputs) {
  const internal::Mapping<Function, Result, Ts...> mapping{function, out, {inputs...}};
  device.ParallelFor(count, 1,
                     [&](int64_t begin, int64_t end, int /*thread*/) { mapping.Run(begin, end); });
}

template <class Function, class Result, class... Ts>
void Map(Device& device, int64_t count, const Function& function, Result* out,
         const Ts*... inputs) {
  if (device.place().kind == PlaceKind::kCpu) {
    return Map(static_cast<CpuDevice&>(device), count, function, out, inputs...);
  }
  static_cast<CudaDevice&>(device).ForEach(
      count, internal::Mapping<Function, Result, Ts...>{function, out, {inputs...}});
}

// The same, with the inputs in the order of the broadcast's operands.
template <class Function, class Result, class... Ts>
void Map(Device& device, const Broadcast& broadcast, const Function& function, Result* out,
         const Ts*... inputs) {
  using Mapping = internal::Mapping<Function, Result, Ts...>;
  if (device.place().kind != PlaceKind::kCpu) {
    return static_cast<CudaDevice&>(device).ForEach(
        broadcast.numel(),
        internal::BroadcastMapping<Mapping>{{function, out, {inputs...}}, broadcast});
  }
  auto& cpu = static_cast<CpuDevice&>(device);
  if (!broadcast.repeats()) return Map(cpu, broadcast.numel(), function, out, inputs...);
  ForEachChunk(cpu, broadcast, {BroadcastOperand{inputs, sizeof(Ts)}...},
               [&](int64_t start, const OperandPointers& operands, int64_t count) {
                 Mapping{function, out + start, operands}.Run(0, count);
               });
}

}  // namespace oar
