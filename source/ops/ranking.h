// A binary heap in an operator's scratch space, for those that need only the best few of many numbers.
#pragma once

#include <linnet/tensor.h>

#include <bit>
#include <cmath>

namespace linnet::ops {

// An integer that sorts as the number does, with NaN above every other.
inline int64_t key_of(double value) {
  if (std::isnan(value)) return INT64_MAX;
  const auto bits = std::bit_cast<int64_t>(value);
  const int64_t sign = bits >> 63;
  return ((bits & INT64_MAX) ^ sign) - sign;
}

// The top of a heap has the greatest key, and among those the greatest tie.
struct Ranked {
  int64_t key;
  int64_t tie;
};

// Of an int64 tensor [n, 2].
inline std::span<Ranked> as_ranked(const MutableTensorView& pairs) {
  return {reinterpret_cast<Ranked*>(pairs.bytes().data()), static_cast<size_t>(pairs.shape()[0])};
}

void make_heap(std::span<Ranked> entries);
void replace_top(std::span<Ranked> heap, Ranked entry);
// Shortens the heap by its top.
Ranked pop(std::span<Ranked>& heap);

}  // namespace linnet::ops
