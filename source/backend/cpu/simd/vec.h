// Vec: one SIMD register of Reals, in whichever instruction set the including file is compiled for. A Real is
// a float, except in the build for half precision, where it is a float16 number.
//
// Vec and IntVec are the compiler's own vector types, so arithmetic, comparisons, `mask ? a : b` and
// `v[lane]` need no wrapper. Each instruction set's header adds only what the language cannot say:
//
//   splat(x)                              x in every lane
//   load_partial(p, n)                    n in [0, kLanes] Reals, then zeros; touches nothing past them
//   store_partial(p, v, n)                likewise
//   mul_add(a, b, c)                      a * b + c, in one rounding if kHasFma
//   at_least(x, limit), at_most(x, limit) one instruction each; NaN survives in x, and `limit` is a number
//   min(a, b), max(a, b)                  NaN survives in either
//   any(mask)                             whether a comparison held in some lane
//   max_lanes(v)                          it need not keep NaN
//
// These exist only for floats:
//
//   load_half(p), store_half(p, v)        kLanes float16 values; narrowing rounds to nearest even
//   load_int8(p), load_uint8(p)           kLanes bytes, widened to an IntVec
//   store_bytes(p, v)                     the low byte of each lane of an IntVec
//   sqrt, round (ties to even), floor
//   round_to_int(v)                       ties to even, for values in the range of int32
//   sum_lanes(v)
//   zip_low(a, b), zip_high(a, b)         a0 b0 a1 b1 ..., over the first and the second halves
//   lane_bits(mask)                       a bit for each lane in which a comparison held; AVX2 and later
//
// Everything has internal linkage: see kernels/table.h. Only kernel files may include this header.
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(LINNET_HALF_VECTORS)
#include <arm_neon.h>
#endif

#define LINNET_INLINE [[gnu::always_inline]] inline
// Put before a loop over an array of registers, or the array will live in memory.
#define LINNET_UNROLL _Pragma("GCC unroll 32")
// Put before a loop that reads nothing that it writes, so that the compiler need not check.
#if defined(__clang__)
#define LINNET_INDEPENDENT
#else
#define LINNET_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace linnet::cpu {
namespace {

#if defined(LINNET_HALF_VECTORS)
using Real = float16_t;
using Bits = int16_t;
using UnsignedBits = uint16_t;
using Vec = float16x8_t;
constexpr int kLanes = 8;
#else
#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Real = float;
using Bits = int32_t;
using UnsignedBits = uint32_t;
using Vec = float __attribute__((vector_size(kLanes * sizeof(float))));
#endif

#if defined(__aarch64__)
constexpr bool kNeon = true;
#else
constexpr bool kNeon = false;
#endif
constexpr bool kHalves = sizeof(Real) < sizeof(float);
constexpr Bits kMagnitudeBits = UnsignedBits(-1) >> 1;

// Also the result of a comparison: all ones in the lanes where it holds.
using IntVec = Bits __attribute__((vector_size(sizeof(Vec))));
using UintVec = UnsignedBits __attribute__((vector_size(sizeof(Vec))));

// Loads go through this type rather than memcpy, which makes GCC spill on aarch64.
typedef Vec UnalignedVec __attribute__((aligned(alignof(Real)), may_alias));

// Steps serve both kinds of Real, so they pass untyped addresses.
LINNET_INLINE const Real* reals(const void* data) { return static_cast<const Real*>(data); }
LINNET_INLINE Real* reals(void* data) { return static_cast<Real*>(data); }

LINNET_INLINE Vec load(const Real* source) { return *reinterpret_cast<const UnalignedVec*>(source); }
LINNET_INLINE void store(Real* destination, Vec v) { *reinterpret_cast<UnalignedVec*>(destination) = v; }

LINNET_INLINE IntVec bits_of(Vec v) { return __builtin_bit_cast(IntVec, v); }
LINNET_INLINE Vec from_bits(IntVec bits) { return __builtin_bit_cast(Vec, bits); }
LINNET_INLINE Vec to_float(IntVec v) { return __builtin_convertvector(v, Vec); }
LINNET_INLINE IntVec splat_int(Bits value) { return IntVec{} + value; }

#if !defined(__aarch64__)
LINNET_INLINE Vec abs(Vec v) { return from_bits(bits_of(v) & kMagnitudeBits); }
#endif
// `magnitude`, which must not be negative, with the sign of `sign`.
LINNET_INLINE Vec with_sign_of(Vec magnitude, Vec sign) {
  return from_bits(bits_of(magnitude) | (bits_of(sign) & Bits(~kMagnitudeBits)));
}

// Hides a value from the optimiser. Left alone, it replaces one stepped address with many, and spills them.
template <typename T>
LINNET_INLINE void keep_in_register(T& value) {
  asm("" : "+r"(value));
}

// The next two also move the address on by `step` Reals. On NEON that takes no instruction of its own.
LINNET_INLINE Vec load_and_step(const Real*& source, int64_t step) {
  Vec v;
#if defined(__aarch64__)
  asm("ld1 {%0.16b}, [%1], %2"
      : "=w"(v), "+r"(source)
      : "r"(step * int64_t{sizeof(Real)}), "m"(*reinterpret_cast<const Real(*)[kLanes]>(source)));
#elif defined(__ARM_NEON)
  asm("vld1.32 {%e0, %f0}, [%1], %2"
      : "=w"(v), "+r"(source)
      : "r"(static_cast<int32_t>(step * sizeof(Real))),
        "m"(*reinterpret_cast<const Real(*)[kLanes]>(source)));
#else
  keep_in_register(source);
  v = load(source);
  source += step;
#endif
  return v;
}

LINNET_INLINE void store_and_step(Real*& destination, Vec v, int64_t step) {
#if defined(__aarch64__)
  asm("st1 {%2.16b}, [%1], %3"
      : "=m"(*reinterpret_cast<Real(*)[kLanes]>(destination)), "+r"(destination)
      : "w"(v), "r"(step * int64_t{sizeof(Real)}));
#elif defined(__ARM_NEON)
  asm("vst1.32 {%e2, %f2}, [%1], %3"
      : "=m"(*reinterpret_cast<Real(*)[kLanes]>(destination)), "+r"(destination)
      : "w"(v), "r"(static_cast<int32_t>(step * sizeof(Real))));
#else
  keep_in_register(destination);
  store(destination, v);
  destination += step;
#endif
}

// A scalar of any type at any address, in one move.
template <typename T>
LINNET_INLINE T read_unaligned(const void* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof(T));
  return value;
}

template <typename T>
LINNET_INLINE void write_unaligned(void* destination, T value) {
  __builtin_memcpy(destination, &value, sizeof(T));
}

}  // namespace
}  // namespace linnet::cpu

#if defined(LINNET_HALF_VECTORS)
#include "backend/cpu/simd/vec_neon_half.h"
#elif defined(__AVX512F__)
#include "backend/cpu/simd/vec_avx512.h"
#elif defined(__AVX2__)
#include "backend/cpu/simd/vec_avx2.h"
#elif defined(__x86_64__)
#include "backend/cpu/simd/vec_sse2.h"
#elif defined(__aarch64__)
#include "backend/cpu/simd/vec_neon.h"
#elif defined(__ARM_NEON)
#include "backend/cpu/simd/vec_armv7.h"
#elif defined(__wasm_simd128__)
#include "backend/cpu/simd/vec_wasm.h"
#else
#include "backend/cpu/simd/vec_portable.h"
#endif

namespace linnet::cpu {
namespace {

constexpr int kCacheLineBytes = 64;
constexpr float kInfinity = __builtin_inff();
constexpr float kNan = __builtin_nanf("");

// Stand-ins for std::min and std::max, which kernels may not use.
template <typename T>
LINNET_INLINE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
LINNET_INLINE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

template <int kMultiple>
constexpr int64_t rounded_up(int64_t count) {
  return (count + kMultiple - 1) / kMultiple * kMultiple;
}

LINNET_INLINE Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }

// 0, 1, 2, ...
LINNET_INLINE IntVec lane_numbers() {
  IntVec numbers{};
  for (Bits lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// The first `count` lanes of `v`, then those of `rest`.
LINNET_INLINE Vec first_lanes(Vec v, int count, Vec rest) { return lane_numbers() < Bits(count) ? v : rest; }

// For loops whose last round is short: `count` is what remains, and may be more than kLanes.
LINNET_INLINE Vec load_up_to(const Real* source, int64_t count) {
  return count >= kLanes ? load(source) : load_partial(source, static_cast<int>(count));
}

LINNET_INLINE void store_up_to(Real* destination, Vec v, int64_t count) {
  if (count >= kLanes) return store(destination, v);
  store_partial(destination, v, static_cast<int>(count));
}

// GCC compares halves one at a time, so their header has its own forms of these, for code that serves both.
#if !defined(LINNET_HALF_VECTORS)
LINNET_INLINE IntVec is_nan(Vec v) { return v != v; }  // NOLINT(misc-redundant-expression)
LINNET_INLINE IntVec is_at_least(Vec a, Vec b) { return a >= b; }
LINNET_INLINE Vec if_negative(Vec x, Vec then, Vec otherwise) { return x < 0.0f ? then : otherwise; }

// Up to kLanes floats as Reals.
LINNET_INLINE Vec load_floats(const float* source, int64_t count) { return load_up_to(source, count); }

// A float32 sum for each lane.
class WideSum {
 public:
  LINNET_INLINE void add(Vec v) { sums_ += v; }
  LINNET_INLINE void add(const WideSum& other) { sums_ += other.sums_; }
  LINNET_INLINE Vec over(float divisor) const { return sums_ / divisor; }
  LINNET_INLINE void store_times(float factor, float* to, int64_t count) const {
    store_up_to(to, sums_ * factor, count);
  }

 private:
  Vec sums_{};
};

// Transposes kLanes by kLanes 32-bit values.
LINNET_INLINE void transpose(Vec (&rows)[kLanes]) {
#if defined(__AVX2__) && !defined(__AVX512F__)
  transpose_in_halves(rows);
#else
  LINNET_UNROLL
  for (int span = 1; span < kLanes; span *= 2) {
    Vec zipped[kLanes];
    LINNET_UNROLL
    for (int row = 0; row < kLanes; ++row) {
      const Vec a = rows[row / 2];
      const Vec b = rows[row / 2 + kLanes / 2];
      zipped[row] = row % 2 == 0 ? zip_low(a, b) : zip_high(a, b);
    }
    LINNET_UNROLL
    for (int row = 0; row < kLanes; ++row) rows[row] = zipped[row];
  }
#endif
}
#endif

}  // namespace
}  // namespace linnet::cpu
