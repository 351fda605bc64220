// The start and the end of a tile of 32-bit sums, for all the kernels of 8-bit products.
#pragma once

#include "backend/cpu/kernels/integer/operands.h"
#include "backend/cpu/kernels/product.h"
#include "backend/cpu/simd/dot.h"

namespace linnet::cpu {
namespace {

constexpr int kTermsBytes = kChannelTermCount * kTileColumns * sizeof(int32_t);
constexpr int kMostTileRows = kTileRows > kTilePixels ? kTileRows : kTilePixels;
// `narrow` takes four vectors.
constexpr int kRowsPerNarrow = 4 / kTileVectors;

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

// Does what `sink` asks with `rows` rows of sums, of which `columns` columns exist.
[[maybe_unused]] LINNET_ONE_COPY void finish_from_memory(const IntVec (*sums)[kTileVectors], int rows,
                                                         int64_t columns, const uint8_t* panel,
                                                         const ByteSink& sink, uint8_t* output) {
  Vec values[kMostTileRows][kTileVectors];
  for (int v = 0; v < kTileVectors; ++v) {
    const UintVec excess = load_term<UintVec>(panel, kWeightSum, v) * static_cast<uint32_t>(sink.input_zero);
    const Vec multiplier = load_term<Vec>(panel, kMultiplier, v) * sink.input_scale;
    const auto offset = load_term<Vec>(panel, kOffset, v);
    for (int row = 0; row < rows; ++row)
      values[row][v] = to_float(as<IntVec>(as<UintVec>(sums[row][v]) - excess)) * multiplier + offset;
  }
  if (sink.activate != nullptr)
    sink.activate(reinterpret_cast<float*>(values), rows * kTileColumns, sink.activation);
  for (int row = 0; row < rows; ++row, output += sink.pixel_stride) {
    if (sink.kind == ByteSink::kQuantized) {
      Vec levels[4]{};
      for (int v = 0; v < kTileVectors; ++v) levels[v] = values[row][v] / sink.scale;
      store_bytes_up_to(output, narrow(levels, sink.range), columns);
      continue;
    }
    for (int v = 0; v * kLanes < columns; ++v) {
      store_up_to(reinterpret_cast<float*>(output) + v * kLanes, values[row][v], columns - v * kLanes);
    }
  }
}

// Stores one row of what `narrow` gave.
LINNET_INLINE void store_row(uint8_t* output, Bytes bytes, int row) {
  typedef uint8_t Row __attribute__((vector_size(kTileColumns), aligned(1), may_alias));
  *reinterpret_cast<Row*>(output) = reinterpret_cast<const Row*>(&bytes)[row];
}

[[maybe_unused]] LINNET_ONE_COPY void copy_short_rows(const uint8_t* tile, int rows, int64_t columns,
                                                      uint8_t* output, int64_t stride) {
  for (int row = 0; row < rows; ++row) {
    copy_few<kTileColumns / 2>(output + row * stride, tile + row * kTileColumns, columns);
  }
}

// Finishes the first kRows rows of `sums`.
template <int kRows, int kHeld>
LINNET_INLINE void finish_tile(const IntVec (&sums)[kHeld][kTileVectors], int64_t columns,
                               const uint8_t* panel, const ByteSink& sink, uint8_t* output) {
  if (sink.kind != ByteSink::kRequantized) [[unlikely]] {
    IntVec spilled[kRows][kTileVectors];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      spilled[i / kTileVectors][i % kTileVectors] = sums[i / kTileVectors][i % kTileVectors];
    }
    return finish_from_memory(spilled, kRows, smaller<int64_t>(columns, kTileColumns), panel, sink, output);
  }
  IntVec levels[kRows][kTileVectors];
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const auto multiplier = load_term<Vec>(panel, kMultiplier, v);
    const auto offset = load_term<Vec>(panel, kOffset, v);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) levels[row][v] = rescale(sums[row][v], multiplier, offset);
  }
  const ByteLimits range(sink.range);
  const bool whole = columns >= kTileColumns;
  uint8_t short_rows[kRows * kTileColumns];
  uint8_t* destination = whole ? output : short_rows;
  const int64_t stride = whole ? sink.pixel_stride : kTileColumns;
  LINNET_UNROLL
  for (int row = 0; row < kRows; row += kRowsPerNarrow) {
    const int last = smaller(row + kRowsPerNarrow, kRows) - 1;
    const Bytes bytes = narrow(levels[row][0], levels[row][1], levels[last][kTileVectors - 2],
                               levels[last][kTileVectors - 1], range);
    store_row(destination + row * stride, bytes, 0);
    if (last != row) store_row(destination + last * stride, bytes, 1);
  }
  if (!whole) [[unlikely]] {
    copy_short_rows(short_rows, kRows, columns, output, sink.pixel_stride);
  }
}

}  // namespace
}  // namespace linnet::cpu
