// A layer of 8-bit inputs with the commands around it that its step carries out as well.
#pragma once

#include "backend/cpu/product/requantization.h"
#include "backend/cpu/tensor/byte_arithmetic.h"

namespace linnet::cpu {

struct ByteLayer {
  // Its activation and addends are for floats that the requantization has made. Its input is floats too if a
  // conversion is fused, and the requantization's is what that gives.
  Layer layer;
  Requantization requantization;
  // If there is one, the requantization makes its first input, and the late addend is its second.
  std::optional<Arithmetic> residual;
  // The input's bytes, if it is floats.
  ElementType converted;
};

}  // namespace linnet::cpu
