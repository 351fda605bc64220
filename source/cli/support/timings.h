// Measuring times, and summing up any number of them in bounded memory.
#pragma once

#include <chrono>
#include <cmath>
#include <vector>

namespace linnet::cli {

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// A long benchmark would otherwise measure the memory of its own list, so past some thousands of times,
// percentiles come from an evenly spaced sample.
class Timings {
 public:
  void add(double time);

  size_t count() const { return count_; }
  // These need at least one time.
  double fastest() const { return fastest_; }
  double mean() const { return total_ / static_cast<double>(count_); }
  double median() const { return percentile(0.5); }
  double p90() const { return percentile(0.9); }

 private:
  double percentile(double fraction) const;

  std::vector<double> sample_;
  size_t spacing_ = 1;
  size_t count_ = 0;
  double total_ = 0;
  double fastest_ = INFINITY;
};

}  // namespace linnet::cli
