// The matrix kernel in half precision, for processors with Armv8.2's float16 arithmetic.
//
// Inputs, weights and their sums are float16. The bias, the addend and the output stay float32, so nothing
// outside a layer changes.
#pragma once

#include "backend/cpu/kernels/dense/gemm.h"

namespace linnet::cpu {

struct HalfKernels {
  static constexpr int kLanes = 8;

  // Replaces floats with halves, which then fill the first half of the memory.
  void (*narrow)(float* data, int64_t count);
  // As GemmKernels::multiply, with these in place of the Gemm's input and weights. Strides count halves.
  void (*multiply)(const Gemm& gemm, const uint16_t* input, const uint16_t* weights);
};

namespace fp16 {
extern const HalfKernels kHalfKernels;
}

}  // namespace linnet::cpu
