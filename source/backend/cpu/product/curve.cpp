#include "backend/cpu/product/curve.h"

#include <cmath>

#include "backend/reference/scalar.h"
#include "base/data_types.h"

namespace linnet::cpu {
namespace {

constexpr double kOne = 1 << 15;
constexpr double kLevels = 256;
// The first segment is centred on 0, so the last ends here.
constexpr double kSegmentsInReach = CurveTable::kSegments - 0.5;
// A segment is 2^11 of the finest units, and at least 4 of the coarsest.
constexpr int32_t kFinestHalf = 16;
constexpr int kMostDoublings = 9;
// In steps. The rest of one is for rounding the gain.
constexpr double kTolerance = 0.92;

struct Fit {
  double reach;
  // The most by which the segments miss the activation, in the finest units.
  double error;
};

std::optional<Fit> fit_of(const Function& activation) {
  switch (activation.opcode) {
    case Opcode::kSwish: return Fit{8.0 / activation.alpha, 0.0033 / activation.alpha};
    case Opcode::kGelu:
    case Opcode::kGeluTanh: return Fit{3.5, 0.0012};
    case Opcode::kHardSwish: return Fit{3, 0.0006};
    default: return std::nullopt;
  }
}

void store_entry(uint8_t* planes, int segment, double fraction) {
  const auto bits = static_cast<int32_t>(std::nearbyint(fraction * kOne));
  planes[segment] = static_cast<uint8_t>(bits);
  planes[CurveTable::kSegments + segment] = static_cast<uint8_t>(bits >> 8);
}

}  // namespace

std::optional<Curve> Curve::of(const Function& activation, ElementType output, double least_step,
                               double largest_step) {
  Curve curve;
  curve.steps_ = kLevels;
  if (activation.opcode == Opcode::kLeakyRelu) {
    constexpr double kLeastUnitsPerStep = 8;
    const double slope = std::nearbyint(activation.alpha * kOne);
    if (!(slope > 0 && slope < kOne)) return std::nullopt;
    const auto below_zero = static_cast<double>(output.zero_point - lowest_value(output.data) + 1);
    curve.steps_ = std::max(kLevels, below_zero * kOne / slope);
    curve.table_.slope = static_cast<int16_t>(slope);
    return curve.steps_ * kLeastUnitsPerStep <= kOne ? std::optional(curve) : std::nullopt;
  }
  const std::optional<Fit> fit = fit_of(activation);
  if (!fit || !(fit->reach > 0 && fit->error <= kTolerance * least_step)) return std::nullopt;
  curve.segment_ = fit->reach / kSegmentsInReach;
  if (largest_step * kLevels > curve.segment_ * (CurveTable::kSegments << kMostDoublings))
    return std::nullopt;
  const auto tail = [&](double segments) {
    const double x = -segments * curve.segment_;
    return segments == 0 ? 0.5 : reference::evaluate_real(activation, x) / x;
  };
  for (int i = 0; i < CurveTable::kSegments; ++i) {
    // Halfway between the chord and the tangent, a line misses a parabola least.
    store_entry(curve.table_.tails, i, (tail(i - 0.5) + 2 * tail(i) + tail(i + 0.5)) / 4);
    store_entry(curve.table_.rises, i, (tail(i + 0.5) - tail(i - 0.5)) / 2);
  }
  return curve;
}

// The gain is the span in steps. Rounding it stretches the tail very little, and leaves the ReLU exact.
Curve::Terms Curve::terms(double step) const {
  double span = segment_ > 0 ? CurveTable::kSegments * segment_ / step : std::ceil(steps_);
  int32_t half = kFinestHalf;
  while (span < steps_) {
    span *= 2;
    half *= 2;
  }
  const double gain = std::nearbyint(span);
  const auto reach = static_cast<int32_t>(kSegmentsInReach * kOne / half) - 1;
  return {gain * step / kOne, static_cast<int32_t>(gain), half << 16 | reach};
}

}  // namespace linnet::cpu
