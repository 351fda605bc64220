// The numbers that one tensor took over a calibration set, and the int8 type that suits them.
//
// Covering the extremes spends most levels on a few outliers. So the range is the one with the least squared
// error on a histogram, which weighs the clipping of the few against the rounding of the many.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace linnet {

class Distribution {
 public:
  // Every sample goes through `widen`, and then every sample through `count`.
  void widen(std::span<const float> numbers);
  void count(std::span<const float> numbers);

  // Whether there was no infinity and no NaN, which integers cannot hold.
  bool is_finite() const { return is_finite_; }
  // Zero is always one of its levels.
  ValueType int8_type() const;

 private:
  double squared_error(double low, double high) const;

  float lowest_ = 0;
  float highest_ = 0;
  bool is_finite_ = true;
  // Equal bins from `lowest_` to `highest_`. Zeros are exact in any range, and are left out.
  std::vector<int64_t> counts_;
};

}  // namespace linnet
