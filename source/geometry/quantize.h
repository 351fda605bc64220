// The one rule for turning a real number into a quantized integer.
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

}  // namespace linnet
