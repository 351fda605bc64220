// Summing the lanes of four vectors together, which takes far fewer shuffles than one vector at a time. Only
// kernel files may include this header.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// Stores four floats: the sum of the lanes of each vector.
LINNET_INLINE void store_lane_sums(float* destination, const Vec (&v)[4]) {
#if defined(__AVX2__)
  const auto narrowed = [](Vec all) -> __m256 {
#if defined(__AVX512F__)
    return __builtin_shufflevector(all, all, 0, 1, 2, 3, 4, 5, 6, 7) +
           __builtin_shufflevector(all, all, 8, 9, 10, 11, 12, 13, 14, 15);
#else
    return all;
#endif
  };
  const auto pairs = [](__m256 a, __m256 b) { return _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b); };
  const __m256 low = pairs(narrowed(v[0]), narrowed(v[1]));
  const __m256 high = pairs(narrowed(v[2]), narrowed(v[3]));
  const __m256 sums = _mm256_shuffle_ps(low, high, 0x44) + _mm256_shuffle_ps(low, high, 0xee);
  _mm_storeu_ps(destination, _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1));
#elif defined(__aarch64__)
  store(destination, vpaddq_f32(vpaddq_f32(v[0], v[1]), vpaddq_f32(v[2], v[3])));
#else
  Vec columns[] = {v[0], v[1], v[2], v[3]};
  transpose(columns);
  store(destination, (columns[0] + columns[1]) + (columns[2] + columns[3]));
#endif
}

}  // namespace
}  // namespace linnet::cpu
