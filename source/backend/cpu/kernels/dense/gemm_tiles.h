// The tiles of the matrix kernel where inputs are broadcast from memory. Only gemm.cpp may include this
// header.
#pragma once

#include "backend/cpu/kernels/dense/gemm_progress.h"
#include "backend/cpu/simd/factors.h"

namespace linnet::cpu {
namespace {

constexpr int kMostRows = 8;
// Inputs per round of the inner loop.
constexpr int kRound = 4;
// AVX-512 loads and stores part of a vector as fast as a whole one.
constexpr bool kHasFreeMasks = sizeof(Vec) == kCacheLineBytes;
constexpr bool kHasHardSwish = false;
// At this rate, three tiles prefetch a whole panel.
constexpr int kRowsPerPrefetch = kCacheLineBytes / sizeof(Vec);

// The most pixels in a tile. Its sums share the registers with a row of weights, with one input, and without
// FMA with one product. Where a load gives several factors, each pixel has a register of them.
constexpr int tile_rows(int vectors) {
  if (kFactorsAtOnce > 1) return smaller(4, (kRegisters - vectors) / (vectors + 1));
  return smaller(kMostRows, (kRegisters - vectors - (kHasFma ? 1 : 2)) / vectors);
}

template <int kRows, int kVectors>
struct Tile {
  static constexpr int kWidth = kVectors * kLanes;

  LINNET_INLINE void start(const Real* bias) {
    LINNET_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const Vec first = load(bias + vector * kLanes);
      LINNET_UNROLL
      for (int row = 0; row < kRows; ++row) sums[row * kVectors + vector] = first;
    }
  }

  // Adds the product of one row of weights with `input(row)` for each pixel.
  template <typename Input>
  LINNET_INLINE void add(const Real* weights, const Input& input) {
    Vec factors[kVectors];
    LINNET_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) factors[vector] = load(weights + vector * kLanes);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec value = splat(input(row));
      LINNET_UNROLL
      for (int vector = 0; vector < kVectors; ++vector) {
        accumulate(sums[row * kVectors + vector], factors[vector], value);
      }
    }
  }

  // Adds kFactorsAtOnce rows of weights, and moves past them and their inputs.
  LINNET_INLINE void add_next(const Real*& weights, const Real* (&inputs)[kRows]) {
    Factors factors[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      keep_in_register(inputs[row]);
      factors[row] = Factors(inputs[row]);
      inputs[row] += kFactorsAtOnce;
    }
    for_each_factor([&]<int kLane>() {
      Vec columns[kVectors];
      LINNET_UNROLL
      for (Vec& column : columns) column = load_and_step(weights, kLanes);
      LINNET_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        factors[i % kRows].template multiply<kLane>(sums[i % kRows * kVectors + i / kRows],
                                                    columns[i / kRows]);
    });
  }

  LINNET_INLINE void finish(const Product& product, Progress& at) {
    if (kHasFreeMasks && product.channels != kWidth)
      return store_all(product, at, product.channels - (kWidth - kLanes));
    store_all(product, at, kLanes);
  }

  // Each pixel's last vector has `last_lanes` channels.
  LINNET_INLINE void store_all(const Product& product, Progress& at, int last_lanes) {
    if (at.addend) {
      at.addend = each_vector(at.addend, product.addend_stride, [=](const Real* addend, Vec& sum, bool last) {
        sum += last && last_lanes != kLanes ? load_partial(addend, last_lanes) : load(addend);
      });
    }
    at.limiter->apply(sums);
    at.output = each_vector(at.output, product.output_stride, [=](Real* output, const Vec& sum, bool last) {
      last&& last_lanes != kLanes ? store_partial(output, sum, last_lanes) : store(output, sum);
    });
  }

  // Returns the pixel after the last.
  template <typename Pointer, typename Action>
  LINNET_INLINE Pointer each_vector(Pointer pixel, int64_t stride, const Action& action) {
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row, pixel += stride) {
      keep_in_register(pixel);
      LINNET_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        action(pixel + vector * kLanes, sums[row * kVectors + vector], vector == kVectors - 1);
    }
    return pixel;
  }

  Vec sums[kRows * kVectors];
};

// The processor would not foresee these: a line or two of each of many pixels. They are some tiles ahead,
// since a shallow tile takes less time than a line does to come.
template <int kRows, int kVectors>
LINNET_INLINE void prefetch_pixels(const Real* first, int64_t stride) {
  constexpr int kTilesAhead = 3;
  auto pixel = reinterpret_cast<uintptr_t>(first) + kTilesAhead * kRows * stride * sizeof(Real);
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row, pixel += stride * sizeof(Real)) {
    keep_in_register(pixel);
    LINNET_UNROLL
    for (int byte = kVectors * sizeof(Vec) - 1; byte >= 0; byte -= kCacheLineBytes)
      prefetch_to_level2(pixel + byte);
  }
}

template <int kRows, int kVectors>
LINNET_INLINE void prefetch_outputs(const Product& product, const Progress& at) {
  prefetch_pixels<kRows, kVectors>(at.output, product.output_stride);
  if (at.addend) prefetch_pixels<kRows, kVectors>(at.addend, product.addend_stride);
}

// Adds the products of a segment's inputs, and moves `weights` and `upcoming` past them.
template <int kRows, int kVectors>
LINNET_INLINE void add_segment(Tile<kRows, kVectors>& tile, const Real* (&pixels)[kRows],
                               const Segment& segment, const Real*& weights, uintptr_t& upcoming,
                               uintptr_t upcoming_step) {
  constexpr int kWidth = kVectors * kLanes;
  int64_t k = segment.begin;
  for (const int64_t last = segment.end - kRound; k <= last;) {
    LINNET_UNROLL
    for (int lane = 0; lane < kRound; ++lane, ++k) {
      // Each load then adds up its own address, which takes no instruction and no register.
      keep_in_register(k);
      if (lane % kRowsPerPrefetch == 0)
        prefetch_to_level2(upcoming + lane / kRowsPerPrefetch * upcoming_step);
      tile.add(weights + lane * kWidth, [&](int row) { return pixels[row][k]; });
    }
    weights += kRound * kWidth;
    upcoming += kRound / kRowsPerPrefetch * upcoming_step;
    keep_in_register(weights);
    keep_in_register(upcoming);
  }
#pragma GCC unroll 1
  for (; k < segment.end; ++k, weights += kWidth) {
    keep_in_register(k);
    keep_in_register(weights);
    tile.add(weights, [&](int row) { return pixels[row][k]; });
  }
}

// The same where a load gives several factors. That is 32-bit Arm, which has too few registers to prefetch.
template <int kRows, int kVectors>
LINNET_INLINE void add_segment_by_factors(Tile<kRows, kVectors>& tile, const Real* (&pixels)[kRows],
                                          const Segment& segment, const Real*& weights) {
  const Real* inputs[kRows];
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) inputs[row] = pixels[row] + segment.begin;
  auto left = static_cast<int32_t>(segment.end - segment.begin);
  for (; left >= kFactorsAtOnce; left -= kFactorsAtOnce) tile.add_next(weights, inputs);
#pragma GCC unroll 1
  for (; left > 0; --left, weights += kVectors * kLanes) {
    keep_in_register(left);
    tile.add(weights, [&](int row) { return *inputs[row]++; });
  }
}

template <int kRows, int kVectors>
void multiply_tiles(const Product& product, Progress& at, int64_t count) {
  for (; count > 0; --count) {
    const Real* pixels[kRows];
    next_pixels(product, product.input_stride, kRows, at, pixels);
    if (product.cold_output) prefetch_outputs<kRows, kVectors>(product, at);
    Tile<kRows, kVectors> tile;
    tile.start(at.bias);
    const Real* weights = at.weights;
    uintptr_t upcoming = at.upcoming;
    const uintptr_t upcoming_step = at.upcoming_step;
    for (const Segment* segment = at.segments; segment != at.segments_end; ++segment) {
      if constexpr (kFactorsAtOnce > 1) {
        add_segment_by_factors(tile, pixels, *segment, weights);
      } else {
        add_segment(tile, pixels, *segment, weights, upcoming, upcoming_step);
      }
    }
    at.upcoming = upcoming;
    tile.finish(product, at);
  }
}

template <int kVectors, int kRows = tile_rows(kVectors)>
LINNET_INLINE void multiply_tiles_of(int64_t rows, const Product& product, Progress& at, int64_t count) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_tiles_of<kVectors, kRows - 1>(rows, product, at, count);
  }
  multiply_tiles<kRows, kVectors>(product, at, count);
}

// Each prefetch of the inner loop moves on by this much.
LINNET_INLINE uintptr_t upcoming_step(const Product& product, uint32_t tiles) {
  uint32_t depth = 0;
  for (const Segment* segment = product.segments; segment != product.segments_end; ++segment)
    depth += segment->end - segment->begin;
  const uint64_t prefetches = uint64_t{depth} * tiles / kRowsPerPrefetch + 1;
  return prefetches > product.upcoming_bytes
             ? 1
             : smaller<uint32_t>(kCacheLineBytes,
                                 product.upcoming_bytes / static_cast<uint32_t>(prefetches) + 1);
}

template <int kVectors>
[[gnu::noinline]] void multiply_pixels(const Product& product, Progress& at, uint32_t pixels) {
  const Heights heights(pixels, tile_rows(kVectors));
  Repeater repeater(product, at);
  do {
    for (uint32_t left = heights.tiles, rows = heights.rows, count = heights.tall; left > 0;
         left -= count, count = left)
      multiply_tiles_of<kVectors>(rows--, product, at, count);
  } while (repeater.advance(product, at));
}

}  // namespace
}  // namespace linnet::cpu
