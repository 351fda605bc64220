// Applies an Activation to vectors.
#pragma once

#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/simd/sigmoids.h"
#include "trim/kept.h"

namespace linnet::cpu {
namespace {

LINNET_INLINE Vec hard_sigmoid(Vec x, Vec slope, Vec offset) {
  return clamp(mul_add(x, slope, offset), Vec{}, splat(1));
}

LINNET_INLINE Vec hard_swish(Vec x) { return x * hard_sigmoid(x, splat(1.0f / 6), splat(0.5f)); }
LINNET_INLINE Vec swish(Vec x, Vec alpha) { return x / one_plus_exp(x * -alpha); }
LINNET_INLINE Vec leaky_relu(Vec x, Vec slope) { return if_negative(x, x * slope, x); }

LINNET_INLINE Vec elu(Vec x, Vec alpha) {
  return if_negative(x, alpha * exp_minus_one(clamp(x, splat(kExpFloor), Vec{})), x);
}

// Calls `loop` with the activation as a function from Vec to Vec.
template <typename Loop>
LINNET_INLINE void with_activation(const Activation& activation, const Loop& loop) {
  // Models that have the others are refused when they load.
  if (!keeps(trim::kActivations) && activation.opcode > Opcode::kClamp) __builtin_trap();
  const Vec alpha = splat(activation.alpha);
  const Vec beta = splat(activation.beta);
  switch (activation.opcode) {
    case Opcode::kLinear: return loop([=](Vec x) { return mul_add(x, alpha, beta); });
    case Opcode::kClamp: return loop([=](Vec x) { return clamp(x, alpha, beta); });
    case Opcode::kLeakyRelu: return loop([=](Vec x) { return leaky_relu(x, alpha); });
    case Opcode::kElu: return loop([=](Vec x) { return elu(x, alpha); });
    case Opcode::kSigmoid: return loop([](Vec x) { return sigmoid(x); });
    case Opcode::kTanh: return loop([=](Vec x) { return alpha * tanh(beta * x); });
    case Opcode::kSoftplus: return loop([](Vec x) { return softplus(x); });
    case Opcode::kSwish:
      // On a phone, the usual alpha would not be worth a loop of its own.
      if (!kNeon && activation.alpha == 1) return loop([](Vec x) { return swish(x, splat(1)); });
      return loop([=](Vec x) { return swish(x, alpha); });
    case Opcode::kHardSigmoid: return loop([=](Vec x) { return hard_sigmoid(x, alpha, beta); });
    case Opcode::kHardSwish: return loop([](Vec x) { return hard_swish(x); });
    case Opcode::kGelu: return loop([](Vec x) { return gelu(x); });
    case Opcode::kGeluTanh: return loop([](Vec x) { return gelu_tanh(x); });
    default: return loop([](Vec x) { return x; });
  }
}

[[gnu::noinline]] inline Vec activated_slowly(Vec v, const Activation& activation) {
  with_activation(activation, [&](auto function) { v = function(v); });
  return v;
}

// Only the clamp is inlined, since a dozen functions at each use would take more code than the kernel.
LINNET_INLINE Vec activated(Vec v, const Activation& activation) {
  if (activation.opcode == Opcode::kClamp) return clamp(v, splat(activation.alpha), splat(activation.beta));
  return activation.opcode == Activation::kNone ? v : activated_slowly(v, activation);
}

}  // namespace
}  // namespace linnet::cpu
