// Cuts pixels, tiles, rows or panels into nearly equal runs.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"

namespace linnet::cpu {

class Parts {
 public:
  struct Part {
    int64_t first;
    int64_t size;
  };

  // `count` parts of [0, total), or fewer if there are not that many grains. Each starts at a multiple of
  // `grain`, and the last also has what is left over.
  explicit Parts(int64_t total = 0, int64_t count = 1, int64_t grain = 1)
      : total_(total),
        count_(std::clamp<int64_t>(total / grain, 1, count)),
        grain_(grain),
        size_(total / grain / count_ * grain),
        larger_(total / grain % count_) {}

  // Parts of about `target`. If `threads` is given, each thread can have as many as the others.
  static Parts of_about(int64_t target, int64_t total, int threads = 1, int64_t grain = 1) {
    return Parts(total, round_up<int64_t>(std::max<int64_t>((total + target * 2 / 3) / target, 1), threads),
                 grain);
  }

  int64_t count() const { return count_; }
  int64_t largest() const { return std::max((*this)[0].size, (*this)[count_ - 1].size); }

  Part operator[](int64_t index) const {
    const int64_t first = start(index);
    return {first, (index == count_ - 1 ? total_ : start(index + 1)) - first};
  }

 private:
  // Each thread takes consecutive parts, so the larger ones are spread among the others. The first is one.
  int64_t start(int64_t index) const { return index * size_ + divide_up(index * larger_, count_) * grain_; }

  int64_t total_;
  int64_t count_;
  int64_t grain_;
  int64_t size_;
  // How many parts have a grain more.
  int64_t larger_;
};

}  // namespace linnet::cpu
