// The last part of quantizing, as kernels take it: add the zero point, clamp, and keep a byte.
//
// Counting from the lowest allowed byte makes int8 and uint8 the same, and gets the lower clamp from the
// saturation of the instructions that narrow. Each field is repeated to fill 32 bits, which is the
// narrowest that x86 can broadcast for free.
#pragma once

#include <stdint.h>

namespace linnet::cpu {

struct ByteRange {
  // int16: the zero point less the lowest.
  int32_t shift;
  // uint8: the highest less the lowest.
  int32_t span;
  // The bits of the lowest.
  int32_t lowest;
};

}  // namespace linnet::cpu
