// The end of a tile of 32-bit sums: what each kind of ByteSink makes of them.
#pragma once

#include "backend/cpu/kernels/integer/tile.h"

// For the ends that are not the commonest. A phone's library has no room for a copy in each shape of tile.
#if defined(__AVX2__)
#define LINNET_SHARED_END LINNET_INLINE
#define LINNET_EACH_ROW LINNET_UNROLL
#else
#define LINNET_SHARED_END [[maybe_unused]] LINNET_ONE_COPY
#define LINNET_EACH_ROW LINNET_KEEP_LOOP
#endif

namespace linnet::cpu {
namespace {

constexpr int kMostTileRows = kTileRows > kTilePixels ? kTileRows : kTilePixels;
// A register of bytes holds four vectors, and one of words two.
constexpr int kRowsPerNarrow = 4 / kTileVectors;
constexpr int kRowWords = kTileVectors / 2;

// Stores one row of a register of bytes.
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

// Applies a sink's curve to two registers of words. product/curve.h has the reasoning.
class Bender {
 public:
  LINNET_INLINE Bender(const uint8_t* panel, const ByteSink& sink)
      : tails_(sink.curve->tails),
        rises_(sink.curve->rises),
        halves_{Half(panel, 0), Half(panel, kTileVectors - 2)},
        slope_(sink.curve->slope),
        limits_(sink.range) {}

  LINNET_INLINE Bytes operator()(Words low, Words high) const {
    static_assert(CurveTable::kSegments == kWordTableSize);
    Words levels[] = {low, high};
    if (slope_ == 0) [[likely]] {
      const Words sizes[] = {halves_[0].size(low), halves_[1].size(high)};
      const Words segments[] = {halves_[0].split.whole(sizes[0]), halves_[1].split.whole(sizes[1])};
      Words tails[2];
      Words rises[2];
      tails_(segments, tails);
      rises_(segments, rises);
      LINNET_UNROLL
      for (int i = 0; i < 2; ++i) {
        const Words tail = tails[i] + multiply_fraction(halves_[i].split.rest(sizes[i]), rises[i]);
        levels[i] = larger(levels[i], Words{}) - multiply_fraction(sizes[i], tail);
      }
    } else {
      LINNET_UNROLL
      for (Words& level : levels) level = larger(level, multiply_fraction(level, Words{} + slope_));
    }
    return limits_(narrow_from_lowest(multiply_fraction(levels[0], halves_[0].gain),
                                      multiply_fraction(levels[1], halves_[1].gain), limits_.shift));
  }

 private:
  // The terms of the channels in one register.
  struct Half {
    LINNET_INLINE Half(const uint8_t* panel, int v)
        : Half(
              load_term<IntVec>(panel, kCurveReach, v), load_term<IntVec>(panel, kCurveReach, v + 1),
              saturate_to_words(load_term<IntVec>(panel, kGain, v), load_term<IntVec>(panel, kGain, v + 1))) {
    }
    LINNET_INLINE Half(IntVec a, IntVec b, Words gains)
        : reach(as<UnsignedWords>(saturate_to_words(a & INT16_MAX, b & INT16_MAX))),
          split(saturate_to_words(a >> 16, b >> 16)),
          gain(gains) {}

    LINNET_INLINE Words size(Words level) const { return as<Words>(smaller(magnitude(level), reach)); }

    UnsignedWords reach;
    Splitter split;
    Words gain;
  };

  WordTable tails_;
  WordTable rises_;
  Half halves_[2];
  int16_t slope_;
  ByteLimits limits_;
};

// Stores rows of words as bytes. They are `dealt` if they come from slide.h.
LINNET_SHARED_END void finish_curved(const Words (*words)[kRowWords], int rows, const uint8_t* panel,
                                     const ByteSink& sink, uint8_t* output, int64_t stride,
                                     [[maybe_unused]] bool dealt = false) {
  const Bender bend(panel, sink);
  LINNET_EACH_ROW
  for (int row = 0; row < rows; row += kRowsPerNarrow) {
    const int last = kRowsPerNarrow == 1 ? row : smaller(row + 1, rows - 1);
    Bytes bytes = bend(words[row][0], words[last][kRowWords - 1]);
#if defined(LINNET_SLIDES)
    if (dealt) bytes = gather(bytes);
#endif
    store_row(output + row * stride, bytes, 0);
    if (last != row) store_row(output + last * stride, bytes, 1);
  }
}

// Stores whole rows of y. The stride counts bytes.
LINNET_SHARED_END void store_floats(const IntVec (*sums)[kTileVectors], int rows, const uint8_t* panel,
                                    const ByteSink& sink, uint8_t* output, int64_t stride) {
  UintVec excesses[kTileVectors];
  Vec multipliers[kTileVectors];
  Vec offsets[kTileVectors];
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    excesses[v] = load_term<UintVec>(panel, kWeightSum, v) * static_cast<uint32_t>(sink.input_zero);
    multipliers[v] = load_term<Vec>(panel, kMultiplier, v) * sink.input_scale;
    offsets[v] = load_term<Vec>(panel, kOffset, v);
  }
  LINNET_EACH_ROW
  for (int row = 0; row < rows; ++row, output += stride) {
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      store(reinterpret_cast<float*>(output) + v * kLanes,
            to_float(as<IntVec>(as<UintVec>(sums[row][v]) - excesses[v])) * multipliers[v] + offsets[v]);
    }
  }
}

// Activates rows of y, and stores as many of their columns as exist.
[[maybe_unused]] LINNET_ONE_COPY void finish_from_memory(Vec (*values)[kTileVectors], int rows,
                                                         int64_t columns, const uint8_t* panel,
                                                         const ByteSink& sink, uint8_t* output) {
  if (sink.activate != nullptr)
    sink.activate({values, kLanes, int64_t{rows} * kTileVectors, kLanes}, sink.activation);
  const int64_t stride = sink.pixel_stride;
  if (sink.kind == ByteSink::kFloats) {
    for (int row = 0; row < rows; ++row, output += stride) {
      for (int v = 0; v < kTileVectors && v * kLanes < columns; ++v)
        store_up_to(reinterpret_cast<float*>(output) + v * kLanes, values[row][v], columns - v * kLanes);
    }
    return;
  }
  const ByteLimits limits(sink.range);
  uint8_t short_rows[kMostTileRows * kTileColumns];
  const bool whole = columns >= kTileColumns;
  LINNET_KEEP_LOOP
  for (int row = 0; row < rows; row += kRowsPerNarrow) {
    const int last = smaller(row + kRowsPerNarrow, rows) - 1;
    Vec levels[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int v = i % kTileVectors;
      levels[i] = values[i < kTileVectors ? row : last][v] * load_term<Vec>(panel, kGain, v);
    }
    const Bytes bytes = narrow(levels, limits);
    store_row(whole ? output + row * stride : short_rows + row * kTileColumns, bytes, 0);
    if (kRowsPerNarrow > 1 && last != row)
      store_row(whole ? output + last * stride : short_rows + last * kTileColumns, bytes, 1);
  }
  if (!whole) copy_short_rows(short_rows, rows, columns, output, stride);
}

LINNET_SHARED_END void finish_as_floats(const IntVec (*sums)[kTileVectors], int rows, int64_t columns,
                                        const uint8_t* panel, const ByteSink& sink, uint8_t* output) {
  const bool is_done = sink.kind == ByteSink::kFloats && sink.activate == nullptr && columns >= kTileColumns;
  Vec values[kMostTileRows][kTileVectors];
  store_floats(sums, rows, panel, sink, is_done ? output : reinterpret_cast<uint8_t*>(values),
               is_done ? sink.pixel_stride : int64_t{sizeof values[0]});
  if (!is_done) finish_from_memory(values, rows, columns, panel, sink, output);
}

// Finishes the first kRows rows of `sums`, of which `columns` columns exist.
template <int kRows, int kHeld>
LINNET_INLINE void finish_tile(const IntVec (&sums)[kHeld][kTileVectors], int64_t columns,
                               const uint8_t* panel, const ByteSink& sink, uint8_t* output) {
  if (sink.kind > ByteSink::kCurved) [[unlikely]] {
    IntVec spilled[kRows][kTileVectors];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      spilled[i / kTileVectors][i % kTileVectors] = sums[i / kTileVectors][i % kTileVectors];
    }
    return finish_as_floats(spilled, kRows, columns, panel, sink, output);
  }
  Words words[kRows][kRowWords];
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; v += 2) {
    const Vec multipliers[] = {load_term<Vec>(panel, kMultiplier, v),
                               load_term<Vec>(panel, kMultiplier, v + 1)};
    const Vec offsets[] = {load_term<Vec>(panel, kOffset, v), load_term<Vec>(panel, kOffset, v + 1)};
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      words[row][v / 2] = saturate_to_words(rescale(sums[row][v], multipliers[0], offsets[0]),
                                            rescale(sums[row][v + 1], multipliers[1], offsets[1]));
    }
  }
  const bool whole = columns >= kTileColumns;
  uint8_t short_rows[kRows * kTileColumns];
  uint8_t* destination = whole ? output : short_rows;
  const int64_t stride = whole ? sink.pixel_stride : kTileColumns;
  if (sink.kind == ByteSink::kCurved) {
    Words spilled[kRows][kRowWords];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kRowWords; ++i)
      spilled[i / kRowWords][i % kRowWords] = words[i / kRowWords][i % kRowWords];
    finish_curved(spilled, kRows, panel, sink, destination, stride);
  } else {
    const ByteLimits limits(sink.range);
    LINNET_UNROLL
    for (int row = 0; row < kRows; row += kRowsPerNarrow) {
      const int last = smaller(row + kRowsPerNarrow, kRows) - 1;
      const Bytes bytes = limits(narrow_from_lowest(words[row][0], words[last][kRowWords - 1], limits.shift));
      store_row(destination + row * stride, bytes, 0);
      if (last != row) store_row(destination + last * stride, bytes, 1);
    }
  }
  if (!whole) [[unlikely]] {
    copy_short_rows(short_rows, kRows, columns, output, sink.pixel_stride);
  }
}

}  // namespace
}  // namespace linnet::cpu
