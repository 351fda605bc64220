#include "convert/quantize/distribution.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace linnet {
namespace {

constexpr int kBins = 2048;
constexpr double kSteps = 255;
// Each end of the range is tried at this many fractions of its extreme.
constexpr int kCandidates = 100;

}  // namespace

void Distribution::widen(std::span<const float> numbers) {
  for (const float number : numbers) {
    is_finite_ = is_finite_ && std::isfinite(number);
    lowest_ = std::min(lowest_, number);
    highest_ = std::max(highest_, number);
  }
}

void Distribution::count(std::span<const float> numbers) {
  if (!is_finite_ || lowest_ == highest_) return;
  counts_.resize(kBins);
  const double bins_per_unit = kBins / (static_cast<double>(highest_) - lowest_);
  for (const float number : numbers) {
    // A model with state or random draws may pass what `widen` saw.
    const double bin = (static_cast<double>(number) - lowest_) * bins_per_unit;
    counts_[bin > 0 ? static_cast<int>(std::min<double>(bin, kBins - 1)) : 0] += number != 0 ? 1 : 0;
  }
}

double Distribution::squared_error(double low, double high) const {
  const double step = (high - low) / kSteps;
  const double rounding = step * step / 12;
  const double bin_width = (static_cast<double>(highest_) - lowest_) / kBins;
  double total = 0;
  for (size_t bin = 0; bin < counts_.size(); ++bin) {
    const double center = lowest_ + (static_cast<double>(bin) + 0.5) * bin_width;
    const double clipped = center - std::clamp(center, low, high);
    total += static_cast<double>(counts_[bin]) * (rounding + clipped * clipped);
  }
  return total;
}

ValueType Distribution::int8_type() const {
  double low = lowest_;
  double high = highest_;
  double least = squared_error(low, high);
  for (double* end : {&high, &low}) {
    const double extreme = *end;
    double best = extreme;
    for (int candidate = kCandidates - 1; candidate > 0 && extreme != 0; --candidate) {
      *end = extreme * candidate / kCandidates;
      if (const double error = squared_error(low, high); error < least) {
        least = error;
        best = *end;
      }
    }
    *end = best;
  }
  const float scale =
      low == high ? 1
                  : std::max(static_cast<float>((high - low) / kSteps), std::numeric_limits<float>::min());
  const auto steps_below_zero = static_cast<int32_t>(std::min(std::round(-low / scale), kSteps));
  return {DataType::kInt8, {{scale}, {std::numeric_limits<int8_t>::min() + steps_below_zero}}};
}

}  // namespace linnet
