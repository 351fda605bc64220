// The one rule for turning a real number into a quantized integer, and the one for choosing a scale in a run.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "geometry/view.h"

namespace linnet {

// saturate(round_to_even(value / scale) + zero_point), with NaN as the zero point.
inline int64_t quantize(float value, const ElementType& type) {
  if (std::isnan(value)) return type.zero_point;
  const double steps = static_cast<double>(std::nearbyint(value / type.scale)) + type.zero_point;
  constexpr double kBeyondAnyQuantizedType = 0x1p62;
  return std::clamp(
      static_cast<int64_t>(std::clamp(steps, -kBeyondAnyQuantizedType, kBeyondAnyQuantizedType)),
      lowest_value(type.data), highest_value(type.data));
}

// The uint8 type whose levels run from `lowest` <= 0 to `highest` >= 0, and include 0. There is none unless
// their distance is finite.
inline std::optional<ElementType> bytes_that_cover(float lowest, float highest) {
  constexpr float kSteps = UINT8_MAX;
  const float scale = (highest - lowest) / kSteps;
  if (!std::isfinite(scale)) return std::nullopt;
  if (scale == 0) return ElementType(DataType::kUInt8, 1);
  return ElementType(DataType::kUInt8, scale,
                     static_cast<int32_t>(std::nearbyint(std::min(-lowest / scale, kSteps))));
}

}  // namespace linnet
