// a * b + c in one rounding, for vectors that have no instruction for it. Only kernel files may include this
// header.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// A double holds the product exactly. If it does not hold the sum, that is rounded to its odd neighbour,
// which no rounding to a float can take for a tie.
[[gnu::noinline]] inline Vec exact_mul_add(Vec a, Vec b, Vec c) {
  using Doubles = double __attribute__((vector_size(2 * sizeof(Vec))));
  using Longs = int64_t __attribute__((vector_size(sizeof(Doubles))));
  const Doubles product = __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles);
  const Doubles addend = __builtin_convertvector(c, Doubles);
  const Doubles sum = product + addend;
  const Doubles part = sum - product;
  const Doubles outwards = ((product - (sum - part)) + (addend - part)) * sum;
  const Longs is_over = outwards < 0;
  const Longs odd = (__builtin_bit_cast(Longs, sum) + is_over) | ((is_over | (outwards > 0)) & 1);
  return __builtin_convertvector(__builtin_bit_cast(Doubles, odd), Vec);
}

}  // namespace
}  // namespace linnet::cpu
