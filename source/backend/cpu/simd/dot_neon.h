// The integer dot product on aarch64. Include simd/dot.h, which describes these functions.
//
// A chunk loads one register of each row's inputs and multiplies by its lanes. Plain NEON widens both
// operands to 16 bits on the way, SDOT takes four bytes to a lane, and SMMLA takes eight bytes of two rows
// and two columns. The products are single instructions of assembly, which stay in order and keep each sum in
// one register. With intrinsics, GCC copies sums about inside the loop.
#pragma once

#include "backend/cpu/simd/moves_neon.h"

namespace linnet::cpu {
namespace {

constexpr bool kSignedInputs = true;
constexpr int kTileVectors = 4;
constexpr int kTileColumns = kTileVectors * kLanes;
// A second form of the tile would not be worth its code.
constexpr int kNarrowVectors = kTileVectors;
constexpr int kTileRows = 4;
constexpr int kTilePixels = 4;

#if defined(__ARM_FEATURE_MATMUL_INT8)

constexpr int kChunkDepth = 16;
constexpr int kGroupDepth = 8;
constexpr int kRowGroup = 2;
#define LINNET_PAIRS_ROWS 1

LINNET_INLINE void exchange_halves(IntVec& a, IntVec& b) {
  const IntVec low = __builtin_shufflevector(a, b, 0, 1, 4, 5);
  b = __builtin_shufflevector(a, b, 2, 3, 6, 7);
  a = low;
}

template <int kVectors, int kRows>
LINNET_INLINE void multiply_chunk(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                  int64_t offset, const int8_t* weights) {
  LINNET_UNROLL
  for (int group = 0; group < kChunkDepth / kGroupDepth; ++group) {
    int8x16_t inputs[kRows / 2];
    LINNET_UNROLL
    for (int row = 0; row < kRows; row += 2) inputs[row / 2] = load_signed(rows[row + group] + offset);
    LINNET_UNROLL
    for (int first = 0; first < kTileVectors; first += 2) {
      if (first >= kVectors) {
        weights += sizeof(int8x16x4_t);
        continue;
      }
      const int8x16x4_t pairs = load_next_four(weights);
      LINNET_UNROLL
      for (int pair = 0; pair < 4; ++pair) {
        LINNET_UNROLL
        for (int row = 0; row < kRows; row += 2) {
          asm volatile("smmla %0.4s, %1.16b, %2.16b"
                       : "+w"(sums[row + pair % 2][first + pair / 2])
                       : "w"(inputs[row / 2]), "w"(pairs.val[pair]));
        }
      }
    }
  }
}

#else

#define LINNET_JOINS_CHUNKS 1
constexpr int kRowGroup = 1;

#if defined(__ARM_FEATURE_DOTPROD)

constexpr int kChunkDepth = 8;
constexpr int kGroupDepth = 4;

template <int kChunks>
LINNET_INLINE int8x16_t load_inputs(const uint8_t* source) {
  if constexpr (kChunks == 2) return in_turn(load_signed(source));
  return in_turn(vcombine_s8(read_unaligned<int8x8_t>(source), int8x8_t{}));
}

// Loads go between the rows' products, each a row ahead of its use. The lane must be a constant expression,
// which a loop's counter is not.
template <int kVectors, int kChunks, int kGroup = 0, int kRows>
LINNET_INLINE void multiply_groups(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                   int64_t offset, int8x16_t (&inputs)[kRows], const int8x16x4_t& columns,
                                   const int8_t*& weights) {
  constexpr bool kLast = (kGroup + 1) * kGroupDepth == kChunks * kChunkDepth;
  int8x16x4_t next;
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (kGroup == 0 && row + 1 < kRows) inputs[row + 1] = load_inputs<kChunks>(rows[row + 1] + offset);
    if (!kLast && row + 1 == kRows) next = load_next_four<kVectors>(weights);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                   : "+w"(sums[row][v])
                   : "w"(columns.val[v]), "w"(inputs[row]), "i"(kGroup));
  }
  if constexpr (!kLast)
    multiply_groups<kVectors, kChunks, kGroup + 1>(sums, rows, offset, inputs, next, weights);
}

template <int kVectors, int kChunks, int kRows>
LINNET_INLINE void multiply_next_chunks(IntVec (&sums)[kRows][kTileVectors],
                                        const uint8_t* const (&rows)[kRows], int64_t offset,
                                        const int8_t*& weights) {
  const int8x16x4_t columns = load_next_four<kVectors>(weights);
  int8x16_t inputs[kRows];
  inputs[0] = load_inputs<kChunks>(rows[0] + offset);
  multiply_groups<kVectors, kChunks>(sums, rows, offset, inputs, columns, weights);
}

#else

constexpr int kChunkDepth = 4;
constexpr int kGroupDepth = 1;

template <int kChunks>
LINNET_INLINE int16x8_t load_inputs(const uint8_t* source) {
  if constexpr (kChunks == 2) return vmovl_s8(read_unaligned<int8x8_t>(source));
  return vmovl_s8(vreinterpret_s8_f32(float32x2_t{read_unaligned<float>(source), 0}));
}

// The lane must be a constant expression, which a loop's counter is not.
template <int kVectors, int kEnd, int kGroup = 0, int kRows>
LINNET_INLINE void multiply_groups(IntVec (&sums)[kRows][kTileVectors], const int16x8_t (&inputs)[kRows],
                                   const int8x16x4_t& columns, const int8_t*& weights) {
  const int8x16_t bytes = columns.val[kGroup % kChunkDepth];
  int16x8_t halves[2] = {in_turn(vmovl_s8(vget_low_s8(bytes)))};
  if constexpr (kVectors > 2) halves[1] = in_turn(vmovl_high_s8(bytes));
  const int8x16x4_t next = kGroup + 1 == kChunkDepth && kGroup + 1 < kEnd ? load_next_four(weights) : columns;
  LINNET_UNROLL
  for (int v = 0; v < kVectors; v += 2) {
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%3]"
                   : "+w"(sums[row][v])
                   : "w"(halves[v / 2]), "x"(inputs[row]), "i"(kGroup));
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]"
                   : "+w"(sums[row][v + 1])
                   : "w"(halves[v / 2]), "x"(inputs[row]), "i"(kGroup));
    }
  }
  if constexpr (kGroup + 1 < kEnd) multiply_groups<kVectors, kEnd, kGroup + 1>(sums, inputs, next, weights);
}

template <int kVectors, int kChunks, int kRows>
LINNET_INLINE void multiply_next_chunks(IntVec (&sums)[kRows][kTileVectors],
                                        const uint8_t* const (&rows)[kRows], int64_t offset,
                                        const int8_t*& weights) {
  int16x8_t inputs[kRows];
  const int8x16x4_t columns = load_next_four(weights);
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) inputs[row] = load_inputs<kChunks>(rows[row] + offset);
  multiply_groups<kVectors, kChunks * kChunkDepth / kGroupDepth>(sums, inputs, columns, weights);
}

#endif

template <int kVectors, int kRows>
LINNET_INLINE void multiply_chunk(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                  int64_t offset, const int8_t* weights) {
  multiply_next_chunks<kVectors, 1>(sums, rows, offset, weights);
}

#endif

LINNET_INLINE IntVec sum_inputs(Bytes inputs) { return vpaddlq_s16(vpaddlq_s8(as<int8x16_t>(inputs))); }

#define LINNET_BOUNDS_SUMS 1

// The low 16 bits of each lane.
LINNET_INLINE Words low_words(Vec a, Vec b) { return vuzp1q_s16(as<Words>(a), as<Words>(b)); }

// To signed bytes.
LINNET_INLINE Bytes saturate(Words low, Words high) {
  return as<Bytes>(vqmovn_high_s16(vqmovn_s16(low), high));
}

constexpr int kQuadOffset = 0;

LINNET_INLINE void add_quads(IntVec& sum, Bytes weights, Bytes inputs) {
  const auto w = as<int8x16_t>(weights);
  const auto x = as<int8x16_t>(inputs);
#if defined(__ARM_FEATURE_DOTPROD)
  sum = vdotq_s32(sum, w, x);
#else
  sum = vpadalq_s16(sum, vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x)));
#endif
}

template <int kBits>
struct QuadSum {
  LINNET_INLINE void add(Bytes weights, const uint8_t* inputs, int quad, int /*quads*/) {
#if defined(__ARM_FEATURE_DOTPROD)
    const auto w = as<int8x16_t>(weights);
    const int8x8_t two = vld1_s8(reinterpret_cast<const int8_t*>(inputs) + quad / 2 * sizeof(two));
    total = quad % 2 == 0 ? vdotq_lane_s32(total, w, two, 0) : vdotq_lane_s32(total, w, two, 1);
#else
    add_quads(total, weights, repeat_four(inputs + quad * sizeof(int32_t)));
#endif
  }

  IntVec total;
};

using Pixel = int8x16_t;

LINNET_INLINE Pixel load_pixel(const uint8_t* source, Bytes flip) {
  return as<Pixel>(load_byte_lanes(source) ^ flip);
}

#if defined(__ARM_FEATURE_DOTPROD)

using TapWeight = int8_t;
constexpr int kTapDepth = 4;
constexpr int kTapBytes = kTileVectors * kByteLanes;

LINNET_INLINE void store_taps(uint8_t* destination, const Pixel (&pixels)[kTapDepth]) {
  const int8x16x2_t even = vzipq_s8(pixels[0], pixels[2]);
  const int8x16x2_t odd = vzipq_s8(pixels[1], pixels[3]);
  LINNET_UNROLL
  for (int half = 0; half < 2; ++half, destination += 2 * kByteLanes) {
    store_byte_lanes(destination, as<Bytes>(vzip1q_s8(even.val[half], odd.val[half])));
    store_byte_lanes(destination + kByteLanes, as<Bytes>(vzip2q_s8(even.val[half], odd.val[half])));
  }
}

LINNET_INLINE void multiply_taps(IntVec (&sums)[kTileVectors], const uint8_t* taps,
                                 const Bytes (&weights)[kTapBytes / kByteLanes]) {
  const int8x16x4_t inputs = load_four(taps);
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v)
    sums[v] = in_turn(vdotq_s32(sums[v], inputs.val[v], as<int8x16_t>(weights[v])));
}

#define LINNET_SLIDES 1

LINNET_INLINE void add_quads_in_turn(IntVec& sum, Bytes weights, Bytes inputs) {
  asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(inputs));
}

// Puts the three pixels of channel 4 l + v in lane l of vector v.
LINNET_INLINE void deal_column(Bytes (&column)[kTileVectors], Bytes top, Bytes middle, Bytes bottom) {
  const auto third = as<uint16x8_t>(bottom);
  const auto even = as<uint16x8_t>(vtrn1q_u8(top, middle));
  const auto odd = as<uint16x8_t>(vtrn2q_u8(top, middle));
  column[0] = as<Bytes>(vtrn1q_u16(even, third));
  column[1] = as<Bytes>(vtrn1q_u16(odd, third));
  column[2] = as<Bytes>(vtrn2q_u16(even, third));
  column[3] = as<Bytes>(vtrn2q_u16(odd, third));
}

// Where a row's pixel lies in its lane. The bottom one comes with a neighbouring channel's, which fills the
// lane.
constexpr int place_in_column(int row, int channel) { return row < 2 ? row : row + channel % 2; }

// Puts channels that were dealt out back in order.
LINNET_INLINE Bytes gather(Bytes dealt) {
  return __builtin_shufflevector(dealt, dealt, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
}

// The same for the low 16 bits of each lane, saturated to signed bytes.
LINNET_INLINE Bytes gather_low_words(const Vec (&dealt)[kTileVectors]) {
  const auto bytes = [&](int v) {
    const int16x8_t words = vtrn1q_s16(as<int16x8_t>(dealt[v]), as<int16x8_t>(dealt[v + 2]));
    return vcombine_s8(vqmovn_s16(words), int8x8_t{});
  };
  return as<Bytes>(vzip1q_s8(bytes(0), bytes(1)));
}

#else

using TapWeight = int16_t;
constexpr int kTapDepth = 1;
constexpr int kTapBytes = kTileColumns * sizeof(TapWeight);

LINNET_INLINE void store_taps(uint8_t* destination, const Pixel (&pixels)[kTapDepth]) {
  store_byte_lanes(destination, as<Bytes>(vmovl_s8(vget_low_s8(pixels[0]))));
  store_byte_lanes(destination + kByteLanes, as<Bytes>(vmovl_high_s8(pixels[0])));
}

LINNET_INLINE void multiply_taps(IntVec (&sums)[kTileVectors], const uint8_t* taps,
                                 const Bytes (&weights)[kTapBytes / kByteLanes]) {
  const int16x8_t inputs[] = {as<int16x8_t>(load_byte_lanes(taps)),
                              as<int16x8_t>(load_byte_lanes(taps + kByteLanes))};
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; v += 2) {
    const auto factors = as<int16x8_t>(weights[v / 2]);
    sums[v] = in_turn(vmlal_s16(sums[v], vget_low_s16(inputs[v / 2]), vget_low_s16(factors)));
    sums[v + 1] = in_turn(vmlal_high_s16(sums[v + 1], inputs[v / 2], factors));
  }
}

#endif

}  // namespace
}  // namespace linnet::cpu
