// Block kernels in plain loops, for the rare functions and conversions. They take any strides.
#pragma once

#include "backend/cpu/kernels/vector/block.h"
#include "geometry/opcode.h"
#include "geometry/view.h"

namespace linnet::cpu {

// The kernel for a function of floats, or null.
BlockKernel scalar_kernel(Opcode opcode);

// Converts between plain types, or between a quantized type and float32. The operation names both types,
// and has the scale and zero point of the one that is quantized.
BlockKernel scalar_conversion(ElementType source, ElementType result);

}  // namespace linnet::cpu
