// An 8-bit MatMul or convolution as the one kind of problem that the matrix kernels solve.
#pragma once

#include "backend/cpu/integer/filters.h"
#include "backend/cpu/kernels/integer/product.h"

namespace linnet::cpu::integer {

// Independent products, one per group of a convolution or batch of a MatMul, that differ only in where
// their operands start.
struct Problem {
  // [N, H, W, C] and [pixels, channels], for the first group.
  View input;
  View output;
  // With Filters' axes.
  View weights;
  int64_t input_group_stride;
  int64_t output_group_stride;
  Slide rows{1, 1, 1, 0, 1};
  Slide columns{1, 1, 1, 0, 1};
  bool transposed = false;
};

// Stages the operands whose layout does not suit.
Problem problem_of(const Lowering& lowering);

}  // namespace linnet::cpu::integer
