// Transcendental functions on Vec. docs/numbers.md gives their error bounds, which a sweep checks.
//
// Each reduces its argument to a short interval and evaluates a minimax polynomial there. NaN always comes
// out as NaN. A lane's result depends on that lane alone, so it does not matter how work is divided.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;
constexpr float kLog2E = 1.44269504f;
// kLn2High has so few bits that its product with an exponent is exact.
constexpr float kLn2High = 0x1.62ep-1f;
constexpr float kLn2Low = 3.19461849e-05f;
// Adding this rounds a small number to a whole one, and leaves that, biased, in the lowest bits.
constexpr float kExponentRounder = 0x1.8p23f + kExponentBias;

// The coefficients run from the highest power to the constant.
template <int kCount>
LINNET_INLINE Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[0]);
  LINNET_UNROLL
  for (int term = 1; term < kCount; ++term) sum = mul_add(sum, x, splat(coefficients[term]));
  return sum;
}

// 2 to the power whose biased value is in the lowest bits: 0 for -127, and infinity for 128.
LINNET_INLINE Vec power_of_two(IntVec biased) {
  return __builtin_bit_cast(Vec, __builtin_bit_cast(UintVec, biased) << kFractionBits);
}

// x = n ln 2 + rest, with |rest| <= ln 2 / 2.
struct ExpReduction {
  LINNET_INLINE explicit ExpReduction(Vec x) {
    const Vec rounded = mul_add(x, splat(kLog2E), splat(kExponentRounder));
    const Vec n = rounded - kExponentRounder;
    biased = bits_of(rounded);
    rest = mul_add(n, splat(-kLn2Low), mul_add(n, splat(-kLn2High), x));
  }

  LINNET_INLINE Vec exp_of_rest() const {
    return polynomial(rest, {0.00829022937f, 0.0418983884f, 0.166676402f, 0.499991447f, 0.999999702f, 1.0f});
  }

  IntVec biased;
  Vec rest;
};

// Arguments at which n is -127 and 128.
constexpr float kExpFloor = -88.0f;
constexpr float kExpCeiling = 88.75f;

LINNET_INLINE Vec exp(Vec x) {
  const ExpReduction reduced(clamp(x, splat(-104.5f), splat(89.0f)));
  // Scaling in two halves reaches the subnormals and the last binade.
  const IntVec n = reduced.biased - bits_of(splat(kExponentRounder));
  const IntVec half = n >> 1;
  return reduced.exp_of_rest() * power_of_two(half + kExponentBias) * power_of_two(n - half + kExponentBias);
}

// For x <= 0. Results below 1e-38 become 0.
LINNET_INLINE Vec exp_of_negative(Vec x) {
  const ExpReduction reduced(at_least(x, splat(kExpFloor)));
  return reduced.exp_of_rest() * power_of_two(reduced.biased);
}

// exp(x) - 1, without cancellation near 0, for x in [kExpFloor, 88].
LINNET_INLINE Vec exp_minus_one(Vec x) {
  const ExpReduction reduced(x);
  const Vec r = reduced.rest;
  const Vec curve = polynomial(r, {0.00138825097f, 0.00836658012f, 0.0416672006f, 0.166665435f, 0.49999997f});
  const Vec scale = power_of_two(reduced.biased);
  return mul_add(mul_add(curve, r * r, r), scale, scale - 1.0f);
}

// 2 to the power x, for x <= 0.
LINNET_INLINE Vec exp2_of_negative(Vec x) {
  x = at_least(x, splat(-kExponentBias));
  const Vec rounded = x + kExponentRounder;
  const Vec rest = x - (rounded - kExponentRounder);
  return polynomial(rest, {0.00132647261f, 0.00967151299f, 0.0555073358f, 0.240222424f, 0.693147004f, 1.0f}) *
         power_of_two(bits_of(rounded));
}

// 1 + exp(x), the denominator of every function that is built on the sigmoid.
LINNET_INLINE Vec one_plus_exp(Vec x) {
  const ExpReduction reduced(clamp(x, splat(kExpFloor), splat(kExpCeiling)));
  return mul_add(reduced.exp_of_rest(), power_of_two(reduced.biased), splat(1));
}

LINNET_INLINE Vec sigmoid(Vec x) { return 1.0f / one_plus_exp(-x); }

LINNET_INLINE Vec tanh(Vec x) {
  // From 10 on, the quotient rounds to 1.
  const Vec grown = exp_minus_one(at_most(abs(x), splat(10)) * 2.0f);
  return with_sign_of(grown / (grown + 2.0f), x);
}

// log(x) + shift * ln 2, for a positive normal x.
LINNET_INLINE Vec log_of_normal(Vec x, Vec shift) {
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const IntVec root_half = bits_of(splat(0.707106781f));
  const IntVec offset = bits_of(abs(x)) - root_half;
  const Vec n = to_float(offset >> kFractionBits) + shift;
  const Vec f = from_bits((offset & ((1 << kFractionBits) - 1)) + root_half) - 1.0f;
  const Vec curve = polynomial(f, {0.0873482972f, -0.143075168f, 0.149179757f, -0.165705085f, 0.199620724f,
                                   -0.250017554f, 0.333339512f, -0.499999911f});
  return mul_add(n, splat(kLn2High), mul_add(curve, f * f, n * kLn2Low) + f);
}

LINNET_INLINE Vec log(Vec x) {
  const IntVec subnormal = x < 0x1p-126f;
  const Vec finite = log_of_normal(subnormal ? x * 0x1p23f : x, subnormal ? splat(-kFractionBits) : Vec{});
  const Vec otherwise = x == 0.0f ? splat(-kInfinity) : splat(kNan);
  return x > 0.0f ? (x < kInfinity ? finite : x) : otherwise;
}

LINNET_INLINE Vec softplus(Vec x) {
  const Vec small = exp_of_negative(-abs(x));
  const Vec sum = small + 1.0f;
  // The last term restores what rounding took from the sum.
  return at_least(x, Vec{}) + (log_of_normal(sum, Vec{}) + (small - (sum - 1.0f)) / sum);
}

LINNET_INLINE Vec erf(Vec x) {
  const Vec size = at_most(abs(x), splat(4.2f));
  const Vec near = size * polynomial(size * size, {-0.000563142181f, 0.0049175513f, -0.0267113112f,
                                                   0.112801798f, -0.37612325f, 1.12837911f});
  const Vec log_tail =
      size * polynomial(size, {-2.35904317e-05f, 0.000273366022f, -0.000961330312f, -0.00157819444f,
                               0.0288957506f, -0.148743242f, -0.91836834f, -1.62791145f});
  return with_sign_of(size < 1.0f ? near : 1.0f - exp2_of_negative(log_tail), x);
}

// x P(x), as max(x, 0) - |x| P(-|x|), where P is the normal distribution and log P is nearly a polynomial.
LINNET_INLINE Vec gelu(Vec x) {
  // The tail underflows to 0 before this limit.
  const Vec size = at_most(abs(x), splat(12));
  const Vec log_tail =
      polynomial(size, {-5.57774513e-07f, 1.00501402e-05f, -3.79645171e-05f, -0.000511171238f, 0.00756168924f,
                        -0.0528348126f, -0.459104747f, -1.1511153f, -1.0f});
  return mul_add(-size, exp2_of_negative(log_tail), at_least(x, Vec{}));
}

LINNET_INLINE Vec gelu_tanh(Vec x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), where u = sqrt(2 / pi) (x + 0.044715 x^3).
  constexpr float kSlope = -1.59576912f;
  return x / one_plus_exp(x * mul_add(x * x, splat(kSlope * 0.044715f), splat(kSlope)));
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

}  // namespace
}  // namespace linnet::cpu
