// The AVX-512 and VNNI intrinsics that the kernels use, in terms of AVX2, so that the tiles and tails of
// those kernels can be tested on a machine that lacks them. No packaged emulator has these instructions.
//
// Clang includes this ahead of each kernel file. The functions hide the real ones by being in the kernels'
// own namespace; one that is missing here fails to compile.
#pragma once

#include <immintrin.h>
#include <stdint.h>

#undef _mm512_cvtps_ph
#undef _mm512_roundscale_ps
// The kernels' assembly only steers the optimiser, and cannot name a register that is not there.
#undef __FMA__
#define asm(...)

#if defined(EMULATE_avx512) || defined(EMULATE_avx512vnni)
#define __AVX512F__ 1
#endif
#if defined(EMULATE_avx512vnni)
#define __AVX512VNNI__ 1
#elif defined(EMULATE_avxvnni)
#define __AVXVNNI__ 1
#endif

namespace linnet::cpu {
namespace {
namespace emulation {

template <typename T, int kCount>
using Lanes = T __attribute__((vector_size(sizeof(T) * kCount)));

template <typename Half>
struct Halves {
  Half low;
  Half high;
};

Halves<__m256> split(__m512 v) { return __builtin_bit_cast(Halves<__m256>, v); }
Halves<__m256i> split(__m512i v) { return __builtin_bit_cast(Halves<__m256i>, v); }
__m512 join(__m256 low, __m256 high) { return __builtin_bit_cast(__m512, (Halves<__m256>{low, high})); }
__m512i join(__m256i low, __m256i high) { return __builtin_bit_cast(__m512i, (Halves<__m256i>{low, high})); }

// Applies `function` to the low halves of its operands, and to the high ones.
template <typename Function, typename... Operands>
auto by_halves(Function function, Operands... operands) {
  return join(function(split(operands).low...), function(split(operands).high...));
}

template <typename To, typename From, int kCount>
__m512i widen(auto bytes) {
  return __builtin_bit_cast(
      __m512i, __builtin_convertvector(__builtin_bit_cast(Lanes<From, kCount>, bytes), Lanes<To, kCount>));
}

}  // namespace emulation

// These work within each 128 bits, so the AVX2 instruction on each half is their definition.
#define BY_HALVES(name)                                                                                \
  auto _mm512_##name(auto... operands) {                                                               \
    return emulation::by_halves([](auto... halves) { return _mm256_##name(halves...); }, operands...); \
  }
BY_HALVES(abs_epi8)
BY_HALVES(abs_epi16)
BY_HALVES(add_epi32)
BY_HALVES(adds_epi16)
BY_HALVES(cvtps_epi32)
BY_HALVES(fmadd_ps)
BY_HALVES(madd_epi16)
BY_HALVES(maddubs_epi16)
BY_HALVES(max_ps)
BY_HALVES(min_ps)
BY_HALVES(mulhrs_epi16)
BY_HALVES(packs_epi32)
BY_HALVES(packus_epi16)
BY_HALVES(sad_epu8)
BY_HALVES(shuffle_epi8)
BY_HALVES(sqrt_ps)
BY_HALVES(unpackhi_epi8)
BY_HALVES(unpackhi_epi16)
BY_HALVES(unpacklo_epi8)
BY_HALVES(unpacklo_epi16)

__m256i _mm256_dpwssd_avx_epi32(__m256i sum, __m256i a, __m256i b) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(a, b));
}

// Even and odd bytes are widened apart: those of `a` as unsigned, and those of `b` as signed.
__m256i _mm256_dpbusd_avx_epi32(__m256i sum, __m256i a, __m256i b) {
  sum = _mm256_dpwssd_avx_epi32(sum, _mm256_srli_epi16(_mm256_slli_epi16(a, 8), 8),
                                _mm256_srai_epi16(_mm256_slli_epi16(b, 8), 8));
  return _mm256_dpwssd_avx_epi32(sum, _mm256_srli_epi16(a, 8), _mm256_srai_epi16(b, 8));
}

__m512i _mm512_dpwssd_epi32(__m512i sum, __m512i a, __m512i b) {
  return emulation::by_halves(_mm256_dpwssd_avx_epi32, sum, a, b);
}

__m512i _mm512_dpbusd_epi32(__m512i sum, __m512i a, __m512i b) {
  return emulation::by_halves(_mm256_dpbusd_avx_epi32, sum, a, b);
}

__m512 _mm512_set1_ps(float value) { return emulation::join(_mm256_set1_ps(value), _mm256_set1_ps(value)); }

__m512i _mm512_broadcast_i32x4(__m128i v) {
  return emulation::join(_mm256_broadcastsi128_si256(v), _mm256_broadcastsi128_si256(v));
}

__m256i _mm512_castsi512_si256(__m512i v) { return emulation::split(v).low; }

__m512i _mm512_cvtepi8_epi32(__m128i v) { return emulation::widen<int32_t, int8_t, 16>(v); }
__m512i _mm512_cvtepu8_epi32(__m128i v) { return emulation::widen<int32_t, uint8_t, 16>(v); }
__m512i _mm512_cvtepu8_epi16(__m256i v) { return emulation::widen<int16_t, uint8_t, 32>(v); }

__m128i _mm512_cvtepi32_epi8(__m512i v) {
  using emulation::Lanes;
  return __builtin_bit_cast(
      __m128i, __builtin_convertvector(__builtin_bit_cast(Lanes<int32_t, 16>, v), Lanes<int8_t, 16>));
}

__m512 _mm512_cvtph_ps(__m256i v) {
  return emulation::join(_mm256_cvtph_ps(_mm256_castsi256_si128(v)),
                         _mm256_cvtph_ps(_mm256_extracti128_si256(v, 1)));
}

#define _mm512_cvtps_ph(v, mode)                                    \
  _mm256_set_m128i(_mm256_cvtps_ph(emulation::split(v).high, mode), \
                   _mm256_cvtps_ph(emulation::split(v).low, mode))
#define _mm512_roundscale_ps(v, mode)                             \
  emulation::join(_mm256_round_ps(emulation::split(v).low, mode), \
                  _mm256_round_ps(emulation::split(v).high, mode))

__mmask16 _mm512_movepi32_mask(__m512i v) {
  const auto [low, high] = emulation::split(__builtin_bit_cast(__m512, v));
  return _mm256_movemask_ps(low) | _mm256_movemask_ps(high) << 8;
}

__m512 _mm512_maskz_loadu_ps(__mmask16 mask, const float* source) {
  __m512 v{};
  for (int lane = 0; lane < 16; ++lane) {
    if ((mask >> lane & 1) != 0) v[lane] = source[lane];
  }
  return v;
}

void _mm512_mask_storeu_ps(float* destination, __mmask16 mask, __m512 v) {
  for (int lane = 0; lane < 16; ++lane) {
    if ((mask >> lane & 1) != 0) destination[lane] = v[lane];
  }
}

float _mm512_reduce_add_ps(__m512 v) {
  for (int half = 8; half > 0; half /= 2) {
    for (int lane = 0; lane < half; ++lane) v[lane] += v[lane + half];
  }
  return v[0];
}

float _mm512_reduce_max_ps(__m512 v) {
  float largest = v[0];
  for (int lane = 1; lane < 16; ++lane) largest = largest > v[lane] ? largest : v[lane];
  return largest;
}

}  // namespace
}  // namespace linnet::cpu
