#include "backend/cpu/kernels/dense/gemm.h"

#include "backend/cpu/kernels/dense/tile.h"

#if defined(__aarch64__)
#include "backend/cpu/kernels/dense/by_lane.h"
#endif

namespace linnet::cpu {
namespace {

constexpr int kMostRows = 8;
// Inputs per round of the inner loop. NEON holds them in one vector and multiplies by lane; x86 broadcasts
// each from memory.
constexpr int kRound = 4;
constexpr uint32_t kCacheLine = 64;
// AVX-512 loads and stores part of a vector as fast as a whole one.
constexpr bool kHasFreeMasks = sizeof(Vec) == kCacheLine;
// At this rate, three tiles prefetch a whole panel.
constexpr int kRowsPerPrefetch = kCacheLine / sizeof(Vec);

// The most pixels in a tile. Its sums share the registers with a row of weights and with the inputs: one
// register for all on x86 (and one for the product, without FMA), and one for each pixel on NEON.
constexpr int tile_rows(int vectors) {
#if defined(__aarch64__)
  return smaller(kMostRows, (kRegisters - 2 * vectors) / (vectors + 1));
#else
  return smaller(kMostRows, (kRegisters - vectors - (kHasFma ? 1 : 2)) / vectors);
#endif
}

// How far a call has got.
struct Progress {
  const float* input;
  int64_t left_in_line;
  float* output;
  const float* addend;
  // Tiles that start before this have whole vectors stored.
  uintptr_t whole_end;
  // Prefetching is spread over all the tiles, so that it never waits for memory.
  uintptr_t upcoming;
  uintptr_t upcoming_step;
};

// The end of a tile whose last vectors must be cut short. All tiles share one loop for it.
[[gnu::noinline, maybe_unused]] void store_ragged(const Gemm& gemm, Progress& at, const float* sums,
                                                  int rows) {
  const Vec low = splat(gemm.low);
  const Vec high = splat(gemm.high);
  const int channels = gemm.channels;
  for (int row = 0; row < rows; ++row) {
#pragma GCC unroll 1
    for (int channel = 0; channel < channels; channel += kLanes, sums += kLanes) {
      Vec sum = load(sums);
      if (at.addend) sum += load_up_to(at.addend + channel, channels - channel);
      store_up_to(at.output + channel, clamp(sum, low, high), channels - channel);
    }
    if (at.addend) at.addend += gemm.addend_stride;
    at.output += gemm.output_stride;
  }
}

template <int kRows, int kVectors>
struct Tile {
  static constexpr int kWidth = kVectors * kLanes;

  LINNET_INLINE void start(const float* bias) {
    LINNET_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      const Vec first = bias ? load(bias + vector * kLanes) : Vec{};
      LINNET_UNROLL
      for (int row = 0; row < kRows; ++row) sums[row * kVectors + vector] = first;
    }
  }

  // Adds the product of one row of weights with `input(row)` for each pixel.
  template <typename Input>
  LINNET_INLINE void add(const float* weights, const Input& input) {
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

  LINNET_INLINE void finish(const Gemm& gemm, Progress& at) {
    if constexpr (kHasFreeMasks) {
      if (gemm.channels != kWidth) return store_all(gemm, at, gemm.channels - (kWidth - kLanes));
    } else if (reinterpret_cast<uintptr_t>(at.output) >= at.whole_end) [[unlikely]] {
      float spilled[kRows * kWidth];
      LINNET_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) store(spilled + i * kLanes, sums[i]);
      return store_ragged(gemm, at, spilled, kRows);
    }
    store_all(gemm, at, kLanes);
  }

  // Each pixel's last vector has `last_lanes` channels.
  LINNET_INLINE void store_all(const Gemm& gemm, Progress& at, int last_lanes) {
    if (at.addend) {
      at.addend = each_vector(at.addend, gemm.addend_stride, [=](const float* addend, Vec& sum, bool last) {
        sum += last && last_lanes != kLanes ? load_partial(addend, last_lanes) : load(addend);
      });
    }
    clamp_tile(sums, gemm.low, gemm.high);
    at.output = each_vector(at.output, gemm.output_stride, [=](float* output, const Vec& sum, bool last) {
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

template <int kRows>
LINNET_INLINE void next_pixels(const Gemm& gemm, Progress& at, const float* (&pixels)[kRows]) {
  const float* input = at.input;
  int64_t left = at.left_in_line;
  if (left > kRows) [[likely]] {
    left -= kRows;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row, input += gemm.input_stride) pixels[row] = input;
  } else {
    const int64_t to_next_line = gemm.line_stride - (gemm.line_pixels - 1) * gemm.input_stride;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      pixels[row] = input;
      input += left == 1 ? to_next_line : gemm.input_stride;
      left = left == 1 ? gemm.line_pixels : left - 1;
    }
  }
  at.input = input;
  at.left_in_line = left;
  LINNET_UNROLL
  for (const float*& pixel : pixels) keep_in_register(pixel);
}

LINNET_INLINE void prefetch_to_level2(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

// The processor would not foresee these: a line or two of each of many pixels, in the next tile.
template <int kRows, int kVectors>
LINNET_INLINE void prefetch_outputs(const Gemm& gemm, const Progress& at) {
  const auto prefetch_rows = [](const float* first, int64_t stride) {
    auto pixel = reinterpret_cast<uintptr_t>(first) + kRows * stride * sizeof(float);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row, pixel += stride * sizeof(float)) {
      keep_in_register(pixel);
      LINNET_UNROLL
      for (int byte = kVectors * sizeof(Vec) - 1; byte >= 0; byte -= kCacheLine)
        prefetch_to_level2(pixel + byte);
    }
  };
  prefetch_rows(at.output, gemm.output_stride);
  if (at.addend) prefetch_rows(at.addend, gemm.addend_stride);
}

// Adds the whole rounds between input `k` and `end`, and moves `k`, `weights` and `upcoming` past them.
#if defined(__aarch64__)
template <int kRows, int kVectors>
LINNET_INLINE void add_rounds(Tile<kRows, kVectors>& tile, const float* (&pixels)[kRows], int64_t& k,
                              int64_t end, const float*& weights, uintptr_t& upcoming,
                              uintptr_t upcoming_step) {
  constexpr int kWidth = kVectors * kLanes;
  uint64_t rounds = static_cast<uint64_t>(end - k) / kRound;
  int64_t byte = k * int64_t{sizeof(float)};
  k += static_cast<int64_t>(rounds * kRound);
  while (rounds != 0) {
    const Vec factors = load_in_order<Vec>(weights);
    Vec inputs[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      inputs[row] = load(reinterpret_cast<const float*>(reinterpret_cast<const char*>(pixels[row]) + byte));
    }
    prefetch_to_level2(upcoming);
    // The counters move here, beside the loads. After a multiplication, an in-order core would wait for it.
    upcoming += upcoming_step;
    weights += kRound * kWidth;
    byte += sizeof(Vec);
    --rounds;
    asm volatile("" : "+r"(upcoming), "+r"(weights), "+r"(byte), "+r"(rounds));
    add_lanes<kRound>(tile.sums, inputs, factors, weights - kRound * kWidth);
  }
}
#else
template <int kRows, int kVectors>
LINNET_INLINE void add_rounds(Tile<kRows, kVectors>& tile, const float* (&pixels)[kRows], int64_t& k,
                              int64_t end, const float*& weights, uintptr_t& upcoming,
                              uintptr_t upcoming_step) {
  constexpr int kWidth = kVectors * kLanes;
  for (const int64_t last = end - kRound; k <= last;) {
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
}
#endif

template <int kRows, int kVectors>
void multiply_tiles(const Gemm& gemm, Progress& at, int64_t count) {
  constexpr int kWidth = kVectors * kLanes;
  for (; count > 0; --count) {
    const float* pixels[kRows];
    next_pixels(gemm, at, pixels);
    if (gemm.cold_output) prefetch_outputs<kRows, kVectors>(gemm, at);
    Tile<kRows, kVectors> tile;
    tile.start(gemm.bias);
    const float* weights = gemm.weights;
    uintptr_t upcoming = at.upcoming;
    const uintptr_t upcoming_step = at.upcoming_step;
    for (const Segment* segment = gemm.segments; segment != gemm.segments_end; ++segment) {
      int64_t k = segment->begin;
      add_rounds(tile, pixels, k, segment->end, weights, upcoming, upcoming_step);
#pragma GCC unroll 1
      for (; k < segment->end; ++k, weights += kWidth) {
        keep_in_register(k);
        keep_in_register(weights);
        tile.add(weights, [&](int row) { return pixels[row][k]; });
      }
    }
    at.upcoming = upcoming;
    tile.finish(gemm, at);
  }
}

template <int kVectors, int kRows = tile_rows(kVectors)>
LINNET_INLINE void multiply_tiles_of(int64_t rows, const Gemm& gemm, Progress& at, int64_t count) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return multiply_tiles_of<kVectors, kRows - 1>(rows, gemm, at, count);
  }
  multiply_tiles<kRows, kVectors>(gemm, at, count);
}

// If pixels follow each other without a gap, a short vector may be stored whole, since the next pixel will
// overwrite the excess. Only the last tiles have to be careful.
template <int kVectors>
LINNET_INLINE uintptr_t whole_end(const Gemm& gemm) {
  constexpr int kWidth = kVectors * kLanes;
  if (gemm.channels == kWidth) return UINTPTR_MAX;
  if (gemm.output_stride != gemm.channels) return 0;
  if (gemm.addend && (gemm.addend == gemm.output || gemm.addend_stride != gemm.channels)) return 0;
  const int64_t room = (gemm.pixels - tile_rows(kVectors)) * gemm.channels - kWidth;
  return room > 0 ? reinterpret_cast<uintptr_t>(gemm.output + room) : 0;
}

template <int kVectors>
LINNET_INLINE Progress beginning(const Gemm& gemm) {
  return {gemm.input,
          gemm.line_pixels,
          gemm.output,
          gemm.addend,
          whole_end<kVectors>(gemm),
          reinterpret_cast<uintptr_t>(gemm.upcoming),
          0};
}

// Tiles differ in height by at most one, since a short last tile would wait on the latency of its few sums.
template <int kVectors>
void multiply_panel(const Gemm& gemm) {
  const auto pixels = static_cast<uint32_t>(gemm.pixels);
  const uint32_t tiles = (pixels + tile_rows(kVectors) - 1) / tile_rows(kVectors);
  Progress at = beginning<kVectors>(gemm);
  at.upcoming_step =
      smaller(kCacheLine, (gemm.upcoming_bytes_per_row * kRowsPerPrefetch + tiles - 1) / tiles);
  uint32_t rows = (pixels + tiles - 1) / tiles;
  for (uint32_t left = tiles, count = pixels - (rows - 1) * tiles; left > 0; left -= count, count = left) {
    multiply_tiles_of<kVectors>(rows--, gemm, at, count);
  }
}

// Each segment is summed in four parts, side by side. That hides the latency of the sums, and memory delivers
// four streams of weights half as fast again as one.
template <int kVectors>
void multiply_one_pixel(const Gemm& gemm) {
  constexpr int kWidth = kVectors * kLanes;
  constexpr int kParts = 4;
  Tile<1, kVectors> parts[kParts];
  LINNET_UNROLL
  for (int part = 0; part < kParts; ++part) parts[part].start(part == 0 ? gemm.bias : nullptr);
  const float* weights = gemm.weights;
  for (const Segment* segment = gemm.segments; segment != gemm.segments_end; ++segment) {
    const float* input = gemm.input + segment->begin;
    const int64_t length = segment->end - segment->begin;
    const int64_t share = length / kParts;
    for (int64_t k = 0; k < share; ++k) {
      LINNET_UNROLL
      for (int part = 0; part < kParts; ++part) {
        parts[part].add(weights + (part * share + k) * kWidth, [&](int) { return input[part * share + k]; });
      }
    }
#pragma GCC unroll 1
    for (int64_t k = kParts * share; k < length; ++k)
      parts[0].add(weights + k * kWidth, [&](int) { return input[k]; });
    weights += length * kWidth;
  }
  LINNET_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    parts[0].sums[vector] =
        (parts[0].sums[vector] + parts[1].sums[vector]) + (parts[2].sums[vector] + parts[3].sums[vector]);
  }
  Progress at = beginning<kVectors>(gemm);
  parts[0].finish(gemm, at);
}

void multiply(const Gemm& gemm) {
  if (gemm.channels <= kLanes) return multiply_panel<1>(gemm);
  if (gemm.channels <= 2 * kLanes) return multiply_panel<2>(gemm);
  multiply_panel<kMostPanelVectors>(gemm);
}

void multiply_one(const Gemm& gemm) {
  if (gemm.channels <= kLanes) return multiply_one_pixel<1>(gemm);
  if (gemm.channels <= 2 * kLanes) return multiply_one_pixel<2>(gemm);
  multiply_one_pixel<kMostPanelVectors>(gemm);
}

}  // namespace

LINNET_DEFINE_KERNELS(GemmKernels){
    .lanes = kLanes,
    .multiply = multiply,
    .multiply_one = multiply_one,
};

}  // namespace linnet::cpu
