#include "cli/support/timings.h"

#include <algorithm>

namespace linnet::cli {

void Timings::add(double time) {
  constexpr size_t kLargestSample = 8192;
  fastest_ = std::min(fastest_, time);
  total_ += time;
  if (count_++ % spacing_ == 0) sample_.push_back(time);
  if (sample_.size() < kLargestSample) return;
  for (size_t i = 0; i < kLargestSample / 2; ++i) sample_[i] = sample_[2 * i];
  sample_.resize(kLargestSample / 2);
  spacing_ *= 2;
}

double Timings::percentile(double fraction) const {
  std::vector<double> sorted = sample_;
  std::ranges::sort(sorted);
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace linnet::cli
