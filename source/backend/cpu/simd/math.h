// The transcendental functions that only vectors of floats have. sigmoids.h has the others, and the method.
#pragma once

#include "backend/cpu/simd/sigmoids.h"

namespace linnet::cpu {
namespace {

LINNET_INLINE Vec exp(Vec x) {
  const ExpReduction reduced(clamp(x, splat(-104.5f), splat(89.0f)));
  // Scaling in two halves reaches the subnormals and the last binade.
  const IntVec n = reduced.biased - bits_of(splat(kExponentRounder));
  const IntVec half = n >> 1;
  return reduced.exp_of_rest() * power_of_two(half + kExponentBias) * power_of_two(n - half + kExponentBias);
}

LINNET_INLINE Vec log(Vec x) {
  const IntVec subnormal = x < 0x1p-126f;
  const Vec finite = log_of_normal(subnormal ? x * 0x1p23f : x, subnormal ? splat(-kFractionBits) : Vec{});
  const Vec otherwise = x == 0.0f ? splat(-kInfinity) : splat(kNan);
  return x > 0.0f ? (x < kInfinity ? finite : x) : otherwise;
}

LINNET_INLINE Vec erf(Vec x) {
  // From this limit on the result is 1, and up to it the logarithm is one that exp2_of_negative takes.
  const Vec size = at_most(abs(x), splat(4.2f));
  const Vec near = size * polynomial(size * size, {-0.000563142181f, 0.0049175513f, -0.0267113112f,
                                                   0.112801798f, -0.37612325f, 1.12837911f});
  const Vec log_tail =
      size * polynomial(size, {-2.35904317e-05f, 0.000273366022f, -0.000961330312f, -0.00157819444f,
                               0.0288957506f, -0.148743242f, -0.91836834f, -1.62791145f});
  return with_sign_of(size < 1.0f ? near : 1.0f - exp2_of_negative(log_tail), x);
}

// sin(x + phase * pi), for a phase of 0 or 1/2. Large arguments need a reduction with hundreds of bits of
// pi, so those lanes go to `exact`, from the C library.
LINNET_INLINE Vec shifted_sine(Vec x, float phase, float (*exact)(float)) {
  constexpr float kLargest = 4096;
  // Products of a multiple of 1/2 with all but the last part are exact.
  constexpr float kPiParts[] = {0x1.92p1f, 0x1.fb4p-11f, 0x1.444p-23f, 5.12656584e-12f};
  const Vec rounded = mul_add(x, splat(0.318309886f), splat(phase)) + 0x1.8p23f;
  const Vec turns = (rounded - 0x1.8p23f) - phase;
  Vec r = x;
  LINNET_UNROLL
  for (const float part : kPiParts) r = mul_add(turns, splat(-part), r);
  const Vec curve = polynomial(r * r, {2.60277602e-06f, -0.000198083057f, 0.00833304971f, -0.166666582f});
  const Vec sine = clamp(mul_add(curve * (r * r), r, r), splat(-1), splat(1));
  Vec result = (bits_of(rounded) & 1) != 0 ? -sine : sine;
  if (any(abs(x) > kLargest)) [[unlikely]] {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (__builtin_fabsf(x[lane]) > kLargest) result[lane] = exact(x[lane]);
    }
  }
  return result;
}

LINNET_INLINE Vec sin(Vec x) {
  return shifted_sine(x, 0, [](float large) { return __builtin_sinf(large); });
}

LINNET_INLINE Vec cos(Vec x) {
  return shifted_sine(x, 0.5f, [](float large) { return __builtin_cosf(large); });
}

// The angle of the point (x, y), as the C library's atan2 defines it.
LINNET_INLINE Vec angle(Vec y, Vec x) {
  constexpr float kPi = 3.14159265f;
  const Vec low = min(abs(x), abs(y));
  const Vec high = max(abs(x), abs(y));
  // Two zeros, or two infinities, have no quotient.
  const Vec slope = high == 0.0f ? Vec{} : low == high ? splat(1) : low / high;
  const Vec square = slope * slope;
  const Vec curve = polynomial(square, {0.0029206879f, -0.0163679123f, 0.0432118364f, -0.0755221248f,
                                        0.106660038f, -0.142110556f, 0.199937731f, -0.333331525f});
  const Vec in_octant = mul_add(curve * square, slope, slope);
  const Vec in_quadrant = abs(y) > abs(x) ? kPi / 2 - in_octant : in_octant;
  return with_sign_of(bits_of(x) < 0 ? kPi - in_quadrant : in_quadrant, y);
}

}  // namespace
}  // namespace linnet::cpu
