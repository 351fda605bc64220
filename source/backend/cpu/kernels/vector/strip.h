// Matrix products on operands that are already in cache, for attention and recurrent cells.
//
// The left operand is read one number at a time, so it may have any strides and needs no packing. Every sum
// is taken in order of depth.
#pragma once

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

inline constexpr int kStripVectors = 2;

// result (+)= left * right. The rows of `right` and `result` are consecutive floats.
struct SmallProduct {
  const float* left;
  int64_t left_row_stride;
  int64_t left_depth_stride;
  const float* right;
  int64_t right_stride;
  float* result;
  int64_t result_stride;
  int64_t depth;
  bool accumulate;
};

struct StripKernels {
  // Each of the result's rows is kStripVectors vectors.
  void (*multiply)(const SmallProduct& product, int64_t rows);
};

}  // namespace linnet::cpu
