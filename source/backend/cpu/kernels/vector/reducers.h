// Ways to combine values, and to cover a row with groups of vectors. Only for kernel files.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

struct Sum {
  static constexpr float kIdentity = 0;
  LINNET_INLINE static Vec combine(Vec a, Vec b) { return a + b; }
  LINNET_INLINE static float combine_lanes(Vec v) { return sum_lanes(v); }
};

struct Product {
  static constexpr float kIdentity = 1;
  LINNET_INLINE static Vec combine(Vec a, Vec b) { return a * b; }
  LINNET_INLINE static float combine_lanes(Vec v) {
    float product = 1;
    for (int lane = 0; lane < kLanes; ++lane) product *= v[lane];
    return product;
  }
};

struct Max {
  static constexpr float kIdentity = -kInfinity;
  LINNET_INLINE static Vec combine(Vec a, Vec b) { return max(a, b); }
  LINNET_INLINE static float combine_lanes(Vec v) { return any(is_nan(v)) ? kNan : max_lanes(v); }
};

struct Min {
  static constexpr float kIdentity = kInfinity;
  LINNET_INLINE static Vec combine(Vec a, Vec b) { return min(a, b); }
  LINNET_INLINE static float combine_lanes(Vec v) { return -Max::combine_lanes(-v); }
};

// The size of a group of vectors. It is a type, so that the group can live in registers.
template <int kVectorCount, bool kIsPartial = false>
struct Width {
  static constexpr int kVectors = kVectorCount;

  LINNET_INLINE Vec read(const float* at, int vector) const {
    return kIsPartial ? load_partial(at, lanes) : load(at + vector * kLanes);
  }
  LINNET_INLINE void write(float* at, int vector, Vec v) const {
    if (kIsPartial) return store_partial(at, v, lanes);
    store(at + vector * kLanes, v);
  }

  int lanes = kLanes;
};

// Calls `visit(at, width)` on groups that cover `count` floats. Only a group of one vector may be partial.
template <int kWidest, typename Visit>
LINNET_INLINE void for_each_group(int64_t count, const Visit& visit, int64_t at = 0) {
  for (; at + kWidest * kLanes <= count; at += kWidest * kLanes) visit(at, Width<kWidest>{});
  if constexpr (kWidest > 1) {
    for_each_group<kWidest / 2>(count, visit, at);
  } else if (at < count) {
    visit(at, Width<1, true>{static_cast<int>(count - at)});
  }
}

}  // namespace
}  // namespace linnet::cpu
