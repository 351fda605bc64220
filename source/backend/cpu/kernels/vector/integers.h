// The functions on blocks of integers and bools, and conversions among those and floats.
//
// Not every function has a loop for every type. What is missing can be computed in a wider type.
#pragma once

#include "backend/cpu/kernels/vector/block.h"

namespace linnet::cpu {

// The numbers of DataType, whose header kernels may not use.
enum class PlainType : uint8_t {
  kFloat32 = 0,
  kInt8 = 4,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kBool = 12,
};

// An operation gives its opcode and the type of its last operand, and for a Cast the type of its result.
struct IntegerKernels {
  bool (*can_run)(const BlockOperation& operation);
  // All operands have consecutive columns.
  BlockKernel run;
};

}  // namespace linnet::cpu
