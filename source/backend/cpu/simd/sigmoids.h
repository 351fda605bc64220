// The transcendental functions that activations are made of, on vectors of either kind of Real.
// docs/numbers.md gives their error bounds, which a sweep checks.
//
// Each reduces its argument to a short interval and evaluates a minimax polynomial there. NaN always comes
// out as NaN. A lane's result depends on that lane alone, so it does not matter how work is divided.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

constexpr int kFractionBits = kHalves ? 10 : 23;
constexpr int kExponentBias = kHalves ? 15 : 127;
constexpr float kLog2E = 1.44269504f;
// kLn2High has so few bits that its product with an exponent is exact.
constexpr float kLn2High = kHalves ? 0x1.6p-1f : 0x1.62ep-1f;
constexpr float kLn2Low = static_cast<float>(0.693147180559945 - kLn2High);
// Adding this rounds a small number to a whole one, and leaves that, biased, in the lowest bits.
constexpr float kExponentRounder = 1.5f * (1 << kFractionBits) + kExponentBias;

// The coefficients run from the highest power to the constant.
template <int kCount>
LINNET_INLINE Vec polynomial(Vec x, const float (&coefficients)[kCount]) {
  Vec sum = splat(coefficients[0]);
  LINNET_UNROLL
  for (int term = 1; term < kCount; ++term) sum = mul_add(sum, x, splat(coefficients[term]));
  return sum;
}

// 2 to the power whose biased value is in the lowest bits: 0 for the least, and infinity for the greatest.
LINNET_INLINE Vec power_of_two(IntVec biased) {
  return __builtin_bit_cast(Vec, __builtin_bit_cast(UintVec, biased) << kFractionBits);
}

// x = n ln 2 + rest, with |rest| <= ln 2 / 2.
struct ExpReduction {
  LINNET_INLINE explicit ExpReduction(Vec x) {
    const Vec rounded = mul_add(x, splat(kLog2E), splat(kExponentRounder));
    const Vec n = rounded - splat(kExponentRounder);
    biased = bits_of(rounded);
    rest = mul_add(n, splat(-kLn2Low), mul_add(n, splat(-kLn2High), x));
  }

  LINNET_INLINE Vec exp_of_rest() const {
    if (kHalves) return polynomial(rest, {0.1668f, 0.5035f, 1.0f, 1.0f});
    return polynomial(rest, {0.00829022937f, 0.0418983884f, 0.166676402f, 0.499991447f, 0.999999702f, 1.0f});
  }

  IntVec biased;
  Vec rest;
};

// Arguments at which n is the least and the greatest.
constexpr float kExpFloor = kHalves ? -10.375f : -88.0f;
constexpr float kExpCeiling = kHalves ? 11.125f : 88.75f;

// For x <= 0. Results that would be subnormal may become 0.
LINNET_INLINE Vec exp_of_negative(Vec x) {
  const ExpReduction reduced(at_least(x, splat(kExpFloor)));
  return reduced.exp_of_rest() * power_of_two(reduced.biased);
}

// exp(x) - 1, without cancellation near 0, for x from kExpFloor to -kExpFloor.
LINNET_INLINE Vec exp_minus_one(Vec x) {
  const ExpReduction reduced(x);
  const Vec r = reduced.rest;
  const Vec curve =
      kHalves ? polynomial(r, {0.0418f, 0.1675f, 0.5f})
              : polynomial(r, {0.00138825097f, 0.00836658012f, 0.0416672006f, 0.166665435f, 0.49999997f});
  const Vec scale = power_of_two(reduced.biased);
  return mul_add(mul_add(curve, r * r, r), scale, scale - splat(1));
}

// 2 to the power x, for x from -kExponentBias to 0. Within a half of the former, the result is 0.
LINNET_INLINE Vec exp2_of_negative(Vec x) {
  const Vec rounded = x + splat(kExponentRounder);
  const Vec rest = x - (rounded - splat(kExponentRounder));
  const Vec power = kHalves ? polynomial(rest, {0.0546f, 0.2419f, 0.6933f, 1.0f})
                            : polynomial(rest, {0.00132647261f, 0.00967151299f, 0.0555073358f, 0.240222424f,
                                                0.693147004f, 1.0f});
  return power * power_of_two(bits_of(rounded));
}

// 1 + exp(x), the denominator of every function that is built on the sigmoid.
LINNET_INLINE Vec one_plus_exp(Vec x) {
  const ExpReduction reduced(clamp(x, splat(kExpFloor), splat(kExpCeiling)));
  return mul_add(reduced.exp_of_rest(), power_of_two(reduced.biased), splat(1));
}

LINNET_INLINE Vec sigmoid(Vec x) { return splat(1) / one_plus_exp(-x); }

LINNET_INLINE Vec tanh(Vec x) {
  // From that limit on, the quotient rounds to 1.
  const Vec grown = exp_minus_one(at_most(abs(x), splat(kHalves ? 5 : 10)) * splat(2));
  return with_sign_of(grown / (grown + splat(2)), x);
}

// log(x) + shift * ln 2, for a positive normal x.
LINNET_INLINE Vec log_of_normal(Vec x, Vec shift) {
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const IntVec root_half = bits_of(splat(0.707106781f));
  const IntVec offset = bits_of(abs(x)) - root_half;
  const Vec n = to_float(offset >> kFractionBits) + shift;
  const Vec f = from_bits((offset & ((1 << kFractionBits) - 1)) + root_half) - splat(1);
  const Vec curve = polynomial(f, {0.0873482972f, -0.143075168f, 0.149179757f, -0.165705085f, 0.199620724f,
                                   -0.250017554f, 0.333339512f, -0.499999911f});
  return mul_add(n, splat(kLn2High), mul_add(curve, f * f, n * splat(kLn2Low)) + f);
}

LINNET_INLINE Vec softplus(Vec x) {
  const Vec small = exp_of_negative(-abs(x));
  const Vec sum = small + splat(1);
  // The last term restores what rounding took from the sum.
  return at_least(x, Vec{}) + (log_of_normal(sum, Vec{}) + (small - (sum - splat(1))) / sum);
}

// x P(x), as max(x, 0) - |x| P(-|x|), where P is the normal distribution and log P is nearly a polynomial.
LINNET_INLINE Vec gelu(Vec x) {
  // At this limit the logarithm is nearly -kExponentBias, so the tail is 0.
  const Vec size = at_most(abs(x), splat(kHalves ? 4 : 11.78125f));
  const Vec log_tail =
      kHalves ? polynomial(size, {-0.02312f, -0.5005f, -1.1338f, -1.0f})
              : polynomial(size, {-5.57774513e-07f, 1.00501402e-05f, -3.79645171e-05f, -0.000511171238f,
                                  0.00756168924f, -0.0528348126f, -0.459104747f, -1.1511153f, -1.0f});
  return mul_add(-size, exp2_of_negative(log_tail), at_least(x, Vec{}));
}

LINNET_INLINE Vec gelu_tanh(Vec x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), where u = sqrt(2 / pi) (x + 0.044715 x^3).
  constexpr float kSlope = -1.59576912f;
  return x / one_plus_exp(x * mul_add(x * x, splat(kSlope * 0.044715f), splat(kSlope)));
}

}  // namespace
}  // namespace linnet::cpu
