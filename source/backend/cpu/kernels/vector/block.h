// Kernels that visit each element of a two-dimensional block once: moves, conversions and arithmetic.
//
// They share one signature, so that a copy or a fused elementwise program is just a list of them, run on
// one block after another while its intermediate values are in the nearest cache.
#pragma once

#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

// The output, then up to three inputs.
inline constexpr int kBlockOperands = 4;

// What is the same for every block. Strides count bytes.
struct BlockOperation {
  int64_t row_strides[kBlockOperands];
  int64_t column_strides[kBlockOperands];
  // Of any opcode, not only an activation's.
  Activation function;
  // For conversions.
  float scale;
  int32_t zero_point;
  uint8_t source_type;
  uint8_t result_type;
};

struct Block {
  int64_t rows;
  int64_t columns;
  uint8_t* data[kBlockOperands];
};

using BlockKernel = void (*)(const BlockOperation& operation, const Block& block);

// The source or the destination of a batch of rows. Offsets and the stride within a row count bytes.
struct IndexedRows {
  uint8_t* base;
  const int64_t* offsets;
  int64_t stride;
};

using RowsFunction = void (*)(IndexedRows to, IndexedRows from, int64_t rows, int64_t length);

// Arrays are indexed by the logarithm of an element's bytes.
struct MoveKernels {
  static constexpr int kSizes = 4;

  // Both operands have consecutive columns.
  BlockKernel copy_rows;
  // The output has consecutive columns, and the input has column stride 0.
  BlockKernel fill[kSizes];
  // One operand has consecutive columns and the other consecutive rows.
  BlockKernel transpose[kSizes];
  BlockKernel strided[kSizes];
};

// In both of these, columns are consecutive, except that an input of Reals may have column stride 0, and then
// points at a whole vector of copies.
struct ArithmeticKernels {
  int lanes;
  // The kernel for an activation, a sum, a product or the like, or null.
  BlockKernel (*find)(Opcode opcode);
  // Writes the one vector of copies for each row.
  BlockKernel splat_rows;
};

struct ElementwiseKernels {
  // The kernel for any other opcode on floats, or null. Comparisons write bools, and Select reads one.
  BlockKernel (*find)(Opcode opcode);
  // tanh(softplus(x)), the gate of Mish, with one exponential for three functions.
  BlockKernel mish_gate;
  BlockKernel from_half;
  BlockKernel to_half;
  BlockKernel from_int8;
  BlockKernel to_int8;
  BlockKernel from_uint8;
  BlockKernel to_uint8;
  // Adds rows of consecutive floats to others, in order.
  RowsFunction add_rows;
};

}  // namespace linnet::cpu
