// What the dense kernels share. Only kernel files may include this header.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// Hides a value from the optimiser. Left alone, it replaces one stepped address with many, and spills them.
template <typename T>
LINNET_INLINE void keep_in_register(T& value) {
  asm("" : "+r"(value));
}

// sum += a * b, here and in the same register. GCC otherwise delays some of a tile's updates, and spills.
LINNET_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
  Vec updated = mul_add(a, b, sum);
#if defined(__x86_64__)
  asm("" : "+v"(updated));
#else
  asm("" : "+w"(updated));
#endif
  sum = updated;
}

// Skips a limit that is infinite: the comparisons would compete with the multiplications for their ports.
template <int kCount>
LINNET_INLINE void clamp_tile(Vec (&tile)[kCount], const float& low, const float& high) {
  constexpr int32_t kInfinityBits = 0x7f800000;
  if (read_unaligned<int32_t>(&low) != (kInfinityBits | INT32_MIN)) {
    const Vec limit = splat(low);
    LINNET_UNROLL
    for (Vec& value : tile) value = at_least(value, limit);
  }
  if (read_unaligned<int32_t>(&high) != kInfinityBits) {
    const Vec limit = splat(high);
    LINNET_UNROLL
    for (Vec& value : tile) value = at_most(value, limit);
  }
}

}  // namespace
}  // namespace linnet::cpu
