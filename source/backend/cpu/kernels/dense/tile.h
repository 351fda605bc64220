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

// sum += a * b. When a tile fills the registers of x86, GCC moves its sums from one to another and then
// spills some, which costs a tenth of the speed. Naming the instruction keeps each sum where it is.
LINNET_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
#if defined(__FMA__)
  Vec updated = sum;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(updated) : "v"(a), "v"(b));
  sum = updated;
#else
  sum = mul_add(a, b, sum);
#endif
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
