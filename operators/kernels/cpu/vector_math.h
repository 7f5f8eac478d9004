// Vectorised float32 work on contiguous arrays. Everything here runs on the calling thread, so
// callers share out large arrays with ParallelFor. An output may be one of the inputs, but may not
// overlap one in any other way.
#pragma once

#include <cstdint>

#include "operators/kernels/cpu/activation.h"

namespace oar::cpu {

void Activate(const Activation& activation, const float* x, float* out, int64_t count);

// kMax is `x > y ? x : y` and kMin is `x < y ? x : y`, which settles what a NaN does.
enum class BinaryOp { kAdd, kSub, kMul, kDiv, kMax, kMin };

void Binary(BinaryOp op, const float* x, const float* y, float* out, int64_t count);
void Binary(BinaryOp op, const float* x, float y, float* out, int64_t count);
void Binary(BinaryOp op, float x, const float* y, float* out, int64_t count);

// Softmax over the middle axis of [rows, length, inner].
void Softmax(const float* x, float* out, int64_t rows, int64_t length, int64_t inner = 1);

struct LayerNormOptions {
  float epsilon = 1e-5F;
  const float* scale = nullptr;  // One for each column, or null; so is `bias`.
  const float* bias = nullptr;
  float* mean = nullptr;  // Receives one for each row, unless null; so does `variance`.
  float* variance = nullptr;
};

void LayerNorm(const float* x, float* out, int64_t rows, int64_t columns,
               const LayerNormOptions& options);

// out[column * out_stride + row] = x[row * x_stride + column]. The two must not overlap.
void Transpose(const float* x, int64_t x_stride, float* out, int64_t out_stride, int64_t rows,
               int64_t columns);

}  // namespace oar::cpu
