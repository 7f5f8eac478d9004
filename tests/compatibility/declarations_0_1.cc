// Declarations of 0.1 that have since moved or been rewritten. This compiles with its headers too.
#include <concepts>
#include <cstdint>

#include "oar/io.h"
#include "oar/registry.h"

static_assert(std::convertible_to<int64_t, oar::Number>);
static_assert(std::convertible_to<long double, oar::Number>);
static_assert(std::equality_comparable<oar::Number>);

static_assert(std::same_as<decltype(oar::LoadTensor("x.npy")), oar::Tensor>);
static_assert(std::same_as<decltype(oar::ParseTensor("[1]")), oar::Tensor>);
static_assert(std::same_as<decltype(oar::ParseLoD("[[0, 1]]")), oar::LoD>);

static_assert(std::same_as<decltype(oar::internal::Value::version), uint64_t>);
static_assert(std::same_as<decltype(oar::internal::Value::buffer), oar::Buffer*>);
static_assert(std::same_as<decltype(oar::internal::Value::array), oar::TensorArray*>);

OAR_PLUGIN(registry [[maybe_unused]]) {}
