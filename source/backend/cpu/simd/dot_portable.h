// The integer dot product for every processor that has no header of its own. Include simd/dot.h, which
// describes these functions.
//
// Both operands are widened to 32 bits by shifts within their lanes, so every product is exact.
#pragma once

namespace linnet::cpu {
namespace {

constexpr bool kSignedInputs = true;
constexpr int kTileVectors = 2;
constexpr int kTileColumns = kTileVectors * kLanes;
constexpr int kNarrowVectors = kTileVectors;
constexpr int kChunkDepth = 4;
constexpr int kGroupDepth = 4;
constexpr int kRowGroup = 1;
constexpr int kTileRows = 4;
constexpr int kTilePixels = 4;

// Adds the products of the signed numbers of kBits bits that each lane of `a` and of `b` holds. Sums wrap.
template <int kBits>
LINNET_INLINE void add_products(IntVec& sum, Bytes a, Bytes b) {
  constexpr int kOtherBits = 32 - kBits;
  LINNET_UNROLL
  for (int above = 0; above <= kOtherBits; above += kBits) {
    const IntVec x = as<IntVec>(as<UintVec>(a) << above) >> kOtherBits;
    const IntVec y = as<IntVec>(as<UintVec>(b) << above) >> kOtherBits;
    sum = as<IntVec>(as<UintVec>(sum) + as<UintVec>(x * y));
  }
}

constexpr int kQuadOffset = 0;

LINNET_INLINE void add_quads(IntVec& sum, Bytes weights, Bytes inputs) {
  add_products<8>(sum, weights, inputs);
}

template <int kBits>
struct QuadSum {
  LINNET_INLINE void add(Bytes weights, const uint8_t* inputs, int quad, int /*quads*/) {
    add_quads(total, weights, repeat_four(inputs + quad * sizeof(int32_t)));
  }

  IntVec total;
};

template <int kVectors, int kRows>
LINNET_INLINE void multiply_chunk(IntVec (&sums)[kRows][kTileVectors], const uint8_t* const (&rows)[kRows],
                                  int64_t offset, const int8_t* weights) {
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Bytes columns = load_byte_lanes(weights + v * kByteLanes);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) add_quads(sums[row][v], columns, repeat_four(rows[row] + offset));
  }
}

LINNET_INLINE IntVec sum_inputs(Bytes inputs) {
  IntVec sum{};
  add_quads(sum, splat_byte(1), inputs);
  return sum;
}

// Depthwise weights take 16 bits, so that they can have any zero point.
using TapWeight = int16_t;
constexpr int kTapDepth = 2;
constexpr int kTapBytes = kTileVectors * kByteLanes;

using Pixel = int16_t __attribute__((vector_size(kByteLanes)));

LINNET_INLINE Pixel load_pixel(const uint8_t* source, Bytes flip) {
  using Channels = int8_t __attribute__((vector_size(kTileColumns)));
  return __builtin_convertvector(read_unaligned<Channels>(source) ^ static_cast<int8_t>(flip[0]), Pixel);
}

LINNET_INLINE void store_taps(uint8_t* destination, const Pixel (&pixels)[kTapDepth]) {
  const Pixel low = __builtin_shufflevector(pixels[0], pixels[1], 0, 8, 1, 9, 2, 10, 3, 11);
  const Pixel high = __builtin_shufflevector(pixels[0], pixels[1], 4, 12, 5, 13, 6, 14, 7, 15);
  store_byte_lanes(destination, as<Bytes>(low));
  store_byte_lanes(destination + kByteLanes, as<Bytes>(high));
}

LINNET_INLINE void multiply_taps(IntVec (&sums)[kTileVectors], const uint8_t* taps,
                                 const Bytes (&weights)[kTapBytes / kByteLanes]) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v)
    add_products<16>(sums[v], weights[v], load_byte_lanes(taps + v * kByteLanes));
}

}  // namespace
}  // namespace linnet::cpu
