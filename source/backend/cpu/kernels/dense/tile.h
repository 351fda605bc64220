// What the dense kernels share. Only kernel files may include this header.
#pragma once

#include "backend/cpu/kernels/product.h"
#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

constexpr Number kRealNumber = kHalves ? Number::kFloat16 : Number::kFloat32;

LINNET_INLINE void prefetch_to_level2(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

// sum += a * b. When a tile fills the registers, GCC moves its sums from one to another and then
// spills some, which costs a tenth of the speed. Naming the instruction keeps each sum where it is.
LINNET_INLINE void accumulate(Vec& sum, Vec a, Vec b) {
#if defined(__FMA__)
  Vec updated = sum;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(updated) : "v"(a), "v"(b));
  sum = updated;
#elif defined(__aarch64__)
  Vec updated = sum;
  if constexpr (kHalves) {
    asm volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(updated) : "w"(a), "w"(b));
  } else {
    asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(updated) : "w"(a), "w"(b));
  }
  sum = updated;
#elif defined(__wasm_simd128__)
  sum = in_turn(mul_add(a, b, sum));
#else
  sum = mul_add(a, b, sum);
#endif
}

// The same with a factor that is read where it lies, and so takes no register.
LINNET_INLINE void accumulate_from(Vec& sum, Vec a, const Real* b) {
#if defined(__FMA__)
  Vec updated = sum;
  asm volatile("vfmadd231ps %2, %1, %0"
               : "+v"(updated)
               : "v"(a), "m"(*reinterpret_cast<const UnalignedVec*>(b)));
  sum = updated;
#else
  accumulate(sum, a, load(b));
#endif
}

// NEON takes many instructions to move a short vector, so there all
// callers share them.
#if defined(__ARM_NEON)
#define LINNET_SHORT_MOVE [[gnu::noinline, maybe_unused]]
#else
#define LINNET_SHORT_MOVE LINNET_INLINE
#endif
LINNET_SHORT_MOVE Vec load_short(const Real* source, int count) { return load_partial(source, count); }
LINNET_SHORT_MOVE void store_short(Real* destination, Vec v, int count) {
  store_partial(destination, v, count);
}

// For a vector that is whole, or else has `count` lanes.
template <bool kWhole>
LINNET_INLINE Vec load_and_step(const Real*& source, int64_t step, int count) {
  if (kWhole) return load_and_step(source, step);
  source += step;
  return load_short(source - step, count);
}

template <bool kWhole>
LINNET_INLINE void store_and_step(Real*& destination, Vec v, int64_t step, int count) {
  if (kWhole) return store_and_step(destination, v, step);
  store_short(destination, v, count);
  destination += step;
}

// Tiles differ in height by at most one, since a short last tile would wait on the latency of its few sums.
struct Heights {
  LINNET_INLINE Heights(uint32_t pixels, uint32_t most_rows)
      : tiles((pixels + most_rows - 1) / most_rows),
        rows((pixels + tiles - 1) / tiles),
        tall(pixels - (rows - 1) * tiles) {}

  uint32_t tiles;
  // The first `tall` tiles have this many.
  uint32_t rows;
  uint32_t tall;
};

// Clamps tiles. It skips a limit that is infinite, since the comparisons would compete with the
// multiplications for their ports.
struct Limiter {
  LINNET_INLINE Limiter(float least, float greatest)
      : low(splat(least)),
        high(splat(greatest)),
        count(greatest != kInfinity ? 2
              : least != -kInfinity ? 1
                                    : 0) {}

  template <int kCount>
  LINNET_INLINE void apply(Vec (&tile)[kCount], int limits) const {
    if (limits == 0) return;
    LINNET_UNROLL
    for (Vec& value : tile) value = at_least(value, low);
    if (limits == 1) return;
    LINNET_UNROLL
    for (Vec& value : tile) value = at_most(value, high);
  }
  template <int kCount>
  LINNET_INLINE void apply(Vec (&tile)[kCount]) const {
    apply(tile, count);
  }

  Vec low;
  Vec high;
  // How many limits are applied: none, the low one, or both.
  int count;
};

}  // namespace
}  // namespace linnet::cpu
