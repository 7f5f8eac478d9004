// The matrix product ops.
#pragma once

#include "oar/op_proto_maker.h"

namespace oar {

// out = alpha * x * y, for each matrix of a broadcast batch.
struct ProductOp {
  In x;
  In y;
  Out out;
  bool transpose_x = false;
  bool transpose_y = false;
  float alpha = 1;

  // From InferShape. Each matrix of x is m by k and each of y is k by n, after any transposition.
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Dims x_batch;  // These three have the same rank.
  Dims y_batch;
  Dims batch;
};

// Flattens each operand to a matrix.
struct Mul : ProductOp {
  int x_num_col_dims = 1;
  int y_num_col_dims = 1;

  void Make(OpProtoMaker& maker);
  void InferShape();
};

// As NumPy's matmul. Unlike its forerunner, it keeps no LoD.
struct MatMulV2 : ProductOp {
  bool trans_x = false;
  bool trans_y = false;

  void Make(OpProtoMaker& maker);
  void InferShape();
};

struct MatMulV1 : ProductOp {
  void Make(OpProtoMaker& maker);
  void InferShape();
};

struct FullyConnected : Mul {
  enum class Activation { kNone, kRelu };

  In bias;
  Activation activation = Activation::kNone;

  void Make(OpProtoMaker& maker);
  void InferShape();
};

}  // namespace oar
