#include "convert/language/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace linnet::language {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

// 0 up to `low`, 1 from `high` on, and linear between them.
double ramp(double x, double low, double high) {
  if (x <= low) return 0;
  return x >= high ? 1 : (x - low) / (high - low);
}

}  // namespace

Rotation::Rotation(double base_, int64_t head_size) : base(base_), speeds(head_size / 2) {
  for (size_t pair = 0; pair < speeds.size(); ++pair)
    speeds[pair] = std::pow(base, -static_cast<double>(pair) / static_cast<double>(speeds.size()));
}

void Rotation::stretch_linearly(double factor) {
  for (double& speed : speeds) speed /= factor;
}

void Rotation::stretch_as_llama3(double factor, double original_context, double few, double many) {
  for (double& speed : speeds)
    speed = std::lerp(speed / factor, speed, ramp(original_context * speed / kTurn, few, many));
}

void Rotation::stretch_as_yarn(double factor, double original_context, double few, double many) {
  constexpr double kGainPerLog = 0.1;
  const auto pairs = static_cast<double>(speeds.size());
  const auto pair_that_turns = [&](double times) {
    return pairs * std::log(original_context / (times * kTurn)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_that_turns(many)), 0.0);
  const double last = std::min(std::ceil(pair_that_turns(few)), 2 * pairs - 1);
  for (size_t pair = 0; pair < speeds.size(); ++pair)
    speeds[pair] =
        std::lerp(speeds[pair], speeds[pair] / factor, ramp(static_cast<double>(pair), first, last));
  gain = 1 + kGainPerLog * std::log(std::max(factor, 1.0));
}

}  // namespace linnet::language
