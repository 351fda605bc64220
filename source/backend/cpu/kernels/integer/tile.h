// The operands and the start of a tile of 32-bit sums, for all the kernels of 8-bit products.
#pragma once

#include "backend/cpu/kernels/integer/operands.h"
#include "backend/cpu/kernels/product.h"
#include "backend/cpu/simd/dot.h"

namespace linnet::cpu {
namespace {

constexpr int kTermsBytes = kChannelTermCount * kTileColumns * sizeof(int32_t);

// A product's rows, in the kernels' signedness.
struct ByteRows {
  explicit ByteRows(const Product& product)
      : data(static_cast<uint8_t*>(product.input)),
        count(product.pixels),
        depth(product.shape->depth),
        pitch(product.shape->pitch),
        sums(product.row_sums) {}

  uint8_t* data;
  int64_t count;
  int64_t depth;
  int64_t pitch;
  // Each row's sum less its zero points, if the weights have zero points. Otherwise null.
  int32_t* sums;
};

LINNET_INLINE ByteSink sink_of(const Product& product) {
  ByteSink sink = *product.sink;
  sink.data = static_cast<uint8_t*>(product.output);
  sink.pixel_stride = product.output_stride * sink.element_bytes;
  sink.channels = product.channels;
  return sink;
}

template <typename Byte>
LINNET_INLINE Byte* term_of(Byte* panel, ChannelTerm term) {
  return panel + term * kTileVectors * kByteLanes;
}

template <typename V>
LINNET_INLINE V load_term(const uint8_t* panel, ChannelTerm term, int vector) {
  return as<V>(load_byte_lanes(term_of(panel, term) + vector * kByteLanes));
}

template <int kRows>
LINNET_INLINE void start_tile(IntVec (&sums)[kRows][kTileVectors], const uint8_t* panel) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const auto initial = load_term<IntVec>(panel, kInitialSum, v);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row][v] = initial;
  }
}

// The sum of (x - a)(w - b) is that of (x - a) w, less b times that of x - a.
template <int kRows, int kHeld>
LINNET_INLINE void subtract_weight_zero_points(IntVec (&sums)[kHeld][kTileVectors], const uint8_t* panel,
                                               const int32_t* row_sums) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const auto zero_points = load_term<UintVec>(panel, kWeightZeroPoint, v);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      sums[row][v] =
          as<IntVec>(as<UintVec>(sums[row][v]) - zero_points * static_cast<uint32_t>(row_sums[row]));
    }
  }
}

}  // namespace
}  // namespace linnet::cpu
