// The exponentials of a running softmax. Only kernel files may include this header.
#pragma once

#include "backend/cpu/simd/sigmoids.h"

namespace linnet::cpu {
namespace {

// What to subtract from the scores. While every key is masked out, the weights are zeros rather than NaN.
LINNET_INLINE Vec softmax_offset(Vec largest) { return largest == -kInfinity ? Vec{} : largest; }

// Keeps the compiler from putting off the step that made `v`. For Arm, it interleaves chains by itself.
LINNET_INLINE void finish_step([[maybe_unused]] Vec& v) {
#if defined(__FMA__)
  asm volatile("" : "+v"(v));
#endif
}

// exp(x) of each, for x <= 0, as 2^n 2^rest. An exponential is a long chain, and processors look too short a
// way ahead to overlap whole ones, so the four take each step together.
LINNET_INLINE void exps_of_negatives(Vec (&x)[4]) {
  constexpr float kCoefficients[] = {0.00132647261f, 0.00967151299f, 0.0555073358f,
                                     0.240222424f,   0.693147004f,   1.0f};
  Vec rounded[4];
  Vec powers[4];
  const auto step = [](Vec(&results)[4], const auto& compute) {
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      results[i] = compute(i);
      finish_step(results[i]);
    }
  };
  step(x, [&](int i) { return at_least(x[i], splat(kExpFloor)); });
  step(rounded, [&](int i) { return mul_add(x[i], splat(kLog2E), splat(kExponentRounder)); });
  step(x, [&](int i) { return mul_add(x[i], splat(kLog2E), splat(kExponentRounder) - rounded[i]); });
  for (Vec& power : powers) power = splat(kCoefficients[0]);
  LINNET_UNROLL
  for (int term = 1; term < 6; ++term)
    step(powers, [&](int i) { return mul_add(powers[i], x[i], splat(kCoefficients[term])); });
  step(x, [&](int i) { return powers[i] * power_of_two(bits_of(rounded[i])); });
}

}  // namespace
}  // namespace linnet::cpu
