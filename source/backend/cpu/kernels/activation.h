// An activation as kernels take it. simd/activate.h applies it.
#pragma once

#include "geometry/opcode_list.h"

namespace linnet::cpu {

struct Activation {
  // A cast from float to float changes nothing.
  static constexpr Opcode kNone = Opcode::kCast;

  // kNone, or one for which is_activation holds.
  Opcode opcode = kNone;
  float alpha = 0;
  float beta = 0;
};

}  // namespace linnet::cpu
