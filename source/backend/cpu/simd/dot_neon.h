// The integer dot product on aarch64. Include simd/dot.h, which describes these functions.
//
// A step loads one register of each row's inputs and multiplies by its lanes. Plain NEON widens both
// operands to 16 bits on the way, SDOT takes four bytes to a lane, and SMMLA takes eight bytes of two rows
// and two columns.
#pragma once

namespace linnet::cpu {
namespace {

constexpr bool kSignedInputs = true;
constexpr int kTileVectors = 4;
constexpr int kTileColumns = kTileVectors * kLanes;
// A second form of the tile would not be worth its code.
constexpr int kNarrowVectors = kTileVectors;
constexpr int kTileRows = 4;
constexpr int kTilePixels = 4;

LINNET_INLINE int8x16_t load_signed(const void* source) { return as<int8x16_t>(load_byte_lanes(source)); }

#if defined(__ARM_FEATURE_MATMUL_INT8)

constexpr int kStepDepth = 16;
constexpr int kGroupDepth = 8;
constexpr int kRowGroup = 2;
#define LINNET_PAIRS_ROWS 1

LINNET_INLINE void exchange_halves(IntVec& a, IntVec& b) {
  const IntVec low = __builtin_shufflevector(a, b, 0, 1, 4, 5);
  b = __builtin_shufflevector(a, b, 2, 3, 6, 7);
  a = low;
}

template <int kVectors, int kRows>
LINNET_INLINE void multiply_step(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                 int64_t offset, const int8_t* weights) {
  LINNET_UNROLL
  for (int group = 0; group < kStepDepth / kGroupDepth; ++group) {
    int8x16_t inputs[kRows / 2];
    LINNET_UNROLL
    for (int row = 0; row < kRows; row += 2) inputs[row / 2] = load_signed(rows[row + group] + offset);
    LINNET_UNROLL
    for (int pair = 0; pair < kTileColumns / 2; ++pair, weights += kByteLanes) {
      const int8x16_t columns = load_signed(weights);
      LINNET_UNROLL
      for (int row = 0; row < kRows; row += 2) {
        IntVec& sum = sums[row + pair % 2][pair / 2];
        sum = vmmlaq_s32(sum, inputs[row / 2], columns);
      }
    }
  }
}

#elif defined(__ARM_FEATURE_DOTPROD)

constexpr int kStepDepth = 16;
constexpr int kGroupDepth = 4;
constexpr int kRowGroup = 1;

template <int kVectors, int kRows, int kGroup = 0>
LINNET_INLINE void multiply_step(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                 int64_t offset, const int8_t* weights) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v, weights += kByteLanes) {
    const int8x16_t columns = load_signed(weights);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row][v] = vdotq_laneq_s32(sums[row][v], columns, load_signed(rows[row] + offset), kGroup);
    }
  }
  // The lane must be a constant expression, which a loop's counter is not.
  if constexpr (kGroup + 1 < kStepDepth / kGroupDepth)
    multiply_step<kVectors, kRows, kGroup + 1>(sums, rows, offset, weights);
}

#else

constexpr int kStepDepth = 4;
constexpr int kGroupDepth = 1;
constexpr int kRowGroup = 1;

template <int kVectors, int kRows, int kGroup = 0>
LINNET_INLINE void multiply_step(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                 int64_t offset, const int8_t* weights) {
  const int8x16_t bytes = load_signed(weights);
  const int16x8_t halves[] = {vmovl_s8(vget_low_s8(bytes)), vmovl_high_s8(bytes)};
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const int16x8_t inputs = vmovl_s8(vld1_s8(reinterpret_cast<const int8_t*>(rows[row] + offset)));
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; v += 2) {
      sums[row][v] = vmlal_laneq_s16(sums[row][v], vget_low_s16(halves[v / 2]), inputs, kGroup);
      sums[row][v + 1] = vmlal_high_laneq_s16(sums[row][v + 1], halves[v / 2], inputs, kGroup);
    }
  }
  // The lane must be a constant expression, which a loop's counter is not.
  if constexpr (kGroup + 1 < kStepDepth)
    multiply_step<kVectors, kRows, kGroup + 1>(sums, rows, offset, weights + kByteLanes);
}

#endif

LINNET_INLINE IntVec sum_inputs(Bytes inputs) { return vpaddlq_s16(vpaddlq_s8(as<int8x16_t>(inputs))); }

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
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    sums[v] = vdotq_s32(sums[v], load_signed(taps + v * kByteLanes), as<int8x16_t>(weights[v]));
  }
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
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; v += 2) {
    const auto inputs = as<int16x8_t>(load_byte_lanes(taps + v / 2 * kByteLanes));
    const auto factors = as<int16x8_t>(weights[v / 2]);
    sums[v] = vmlal_s16(sums[v], vget_low_s16(inputs), vget_low_s16(factors));
    sums[v + 1] = vmlal_high_s16(sums[v + 1], inputs, factors);
  }
}

#endif

}  // namespace
}  // namespace linnet::cpu
