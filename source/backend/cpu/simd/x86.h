// What the x86 vector types share: work on 128 bits, which wider registers end in. Include simd/vec.h.
#pragma once

#if defined(__AVX2__)
// GCC 12 warns about the deliberately undefined values inside its own AVX-512 intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#else
#include <emmintrin.h>
#endif

namespace linnet::cpu {
namespace {

// Stores `count` floats, which is less than 4.
LINNET_INLINE void store_few(float* destination, __m128 v, int count) {
  if ((count & 2) != 0) {
    write_unaligned(destination, _mm_cvtsi128_si64(_mm_castps_si128(v)));
    destination += 2;
    v = _mm_movehl_ps(v, v);
  }
  if ((count & 1) != 0) write_unaligned(destination, _mm_cvtss_f32(v));
}

LINNET_INLINE float sum_of_four(__m128 v) {
  const __m128 pairs = v + _mm_movehl_ps(v, v);
  return pairs[0] + pairs[1];
}

LINNET_INLINE float max_of_four(__m128 v) {
  const __m128 pairs = _mm_max_ps(v, _mm_movehl_ps(v, v));
  return pairs[0] > pairs[1] ? pairs[0] : pairs[1];
}

// These instructions give their second operand if either is NaN.
LINNET_INLINE Vec at_least(Vec x, Vec limit);
LINNET_INLINE Vec at_most(Vec x, Vec limit);

// NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself.
LINNET_INLINE Vec min(Vec a, Vec b) { return b != b ? b : at_most(a, b); }
LINNET_INLINE Vec max(Vec a, Vec b) { return b != b ? b : at_least(a, b); }
// NOLINTEND(misc-redundant-expression)

}  // namespace
}  // namespace linnet::cpu
