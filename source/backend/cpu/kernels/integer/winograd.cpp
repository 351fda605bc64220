#include "backend/cpu/kernels/integer/winograd.h"

#include "backend/cpu/kernels/integer/finish.h"

namespace linnet::cpu {

#if defined(LINNET_GUARDS_CHUNKS) || defined(LINNET_HAS_VNNI)
namespace {

constexpr int kTaps = 3;
constexpr int kWordLanes = kByteLanes / sizeof(int16_t);
constexpr int kMostTiles = 6;
#if defined(LINNET_HAS_VNNI)
constexpr int kLeastChannels = kWordLanes;
constexpr int kLeastTiles = 36;
#else
constexpr int kLeastChannels = 16;
constexpr int kLeastTiles = 12;
#endif
constexpr uint32_t kInverseOfNine = 0x38E38E39;
constexpr int kBitsOfSixtyFour = 6;

// The last point is scaled by 6 rather than 24, to fit 16 bits, and transform_sums makes up for it.
LINNET_INLINE void transform_taps(Words a, Words b, Words c, Words* to, int64_t stride) {
  to[0] = 6 * a;
  to[stride] = -4 * (a + b + c);
  to[2 * stride] = -4 * (a - b + c);
  to[3 * stride] = a + 2 * b + 4 * c;
  to[4 * stride] = a - 2 * b + 4 * c;
  to[5 * stride] = 6 * c;
}

LINNET_INLINE void transform_inputs(const Words (&d)[kWinogradInputs], Words* to, int64_t stride) {
  const Words even = d[4] - (d[2] << 2);
  const Words odd = d[3] - (d[1] << 2);
  const Words outer = d[4] - d[2];
  const Words inner = d[3] - d[1];
  to[0] = ((d[0] - d[2]) << 2) + outer;
  to[stride] = even + odd;
  to[2 * stride] = even - odd;
  to[3 * stride] = outer + (inner << 1);
  to[4 * stride] = outer - (inner << 1);
  to[5 * stride] = d[5] - d[3] - (inner << 2);
}

LINNET_INLINE void transform_sums(const UintVec* m, int64_t stride, UintVec* to, int64_t to_stride) {
  const UintVec near_sum = m[stride] + m[2 * stride];
  const UintVec near_difference = m[stride] - m[2 * stride];
  const UintVec far_sum = m[3 * stride] + m[4 * stride];
  const UintVec far_difference = (m[3 * stride] - m[4 * stride]) << 1;
  to[0] = m[0] + near_sum + far_sum;
  to[to_stride] = near_difference + far_difference;
  to[2 * to_stride] = near_sum + (far_sum << 2);
  to[3 * to_stride] = near_difference + ((far_difference + m[5 * stride]) << 2);
}

LINNET_INLINE int64_t pair_count(int64_t channels) { return (channels + 1) / 2; }

void pack(const int8_t* filters, int64_t channels, int16_t* weights) {
  const int64_t point_vectors = pair_count(channels) * kTileVectors;
  auto* to = reinterpret_cast<Words*>(weights);
  for (int64_t c = 0; c < channels; c += 2) {
    for (int v = 0; v < kTileVectors; ++v, ++to) {
      Words taps[kTaps * kTaps];
      const int8_t* from = filters + v * kLanes * kTaps * kTaps * channels + c;
      const bool paired = c + 1 < channels;
      for (int column = 0; column < kLanes; ++column) {
        for (int tap = 0; tap < kTaps * kTaps; ++tap, from += channels) {
          const int16_t pair[] = {from[0], paired ? from[1] : int8_t{0}};
          __builtin_memcpy(reinterpret_cast<uint8_t*>(taps + tap) + column * sizeof pair, pair, sizeof pair);
        }
      }
      Words across[kTaps][kWinogradInputs];
      for (int64_t row = 0; row < kTaps; ++row)
        transform_taps(taps[row * kTaps], taps[row * kTaps + 1], taps[row * kTaps + 2], across[row], 1);
      for (int j = 0; j < kWinogradInputs; ++j) {
        transform_taps(across[0][j], across[1][j], across[2][j], to + j * point_vectors,
                       kWinogradInputs * point_vectors);
      }
    }
  }
}

// The lanes past the last channel hold whatever follows it, and meet no weights or zeros.
void transform_tile(const ByteImage image, int64_t top, int64_t left, Words* to, int64_t point_stride) {
  using HalfRegister = long long __attribute__((vector_size(kWordLanes)));
  const Words flip = Words{} + image.flip;
  const Words zero = (Words{} + image.zero) ^ flip;
  GuardedReader readable(image.end);
  for (int64_t c = 0; c < image.channels; c += kWordLanes, ++to) {
    Words across[kWinogradInputs][kWinogradInputs];
    for (int i = 0; i < kWinogradInputs; ++i) {
      const int64_t y = top + i;
      const uint64_t width = y >= 0 && y < image.height ? image.width : 0;
      Words pixels[kWinogradInputs]{};
      LINNET_UNROLL
      for (int j = 0; j < kWinogradInputs; ++j) {
        if (static_cast<uint64_t>(left + j) >= width) continue;
        const uint8_t* bytes =
            readable(image.data + y * image.row_stride + (left + j) * image.pixel_stride + c);
        pixels[j] = (as<Words>(LINNET_X86(cvtepu8_epi16)(read_unaligned<HalfRegister>(bytes))) ^ flip) - zero;
      }
      transform_inputs(pixels, &across[0][i], kWinogradInputs);
    }
    for (int j = 0; j < kWinogradInputs; ++j) {
      transform_inputs(across[j], to + j * point_stride, kWinogradInputs * point_stride);
    }
  }
}

// One point of the tiles from `tile` on, kTiles at a time and then fewer. Sums are [tile][point][vector].
template <int kTiles>
[[gnu::noinline]] void multiply_point(const TileRun& run, int64_t tile, const int16_t* inputs,
                                      const int16_t* weights, int64_t pairs, IntVec* sums) {
  for (; tile + kTiles <= run.count; tile += kTiles) {
    IntVec held[kTiles][kTileVectors];
    const int16_t* rows[kTiles];
    LINNET_UNROLL
    for (int row = 0; row < kTiles; ++row) {
      rows[row] = kept_apart(inputs + (tile + row) * run.tile_stride);
      held[row][0] = held[row][1] = IntVec{};
    }
    const int16_t* next = weights;
    int64_t k = 0;
    do {
      // The same place among the next point's weights, which may have to come from memory.
      __builtin_prefetch(next + pairs * 2 * kTileColumns);
      const Bytes columns[] = {load_byte_lanes(next), load_byte_lanes(next + kWordLanes)};
      LINNET_UNROLL
      for (int row = 0; row < kTiles; ++row) {
        const Bytes pair = repeat_four(rows[row] + k);
        dot_words(held[row][0], raw(pair), raw(columns[0]));
        dot_words(held[row][1], raw(pair), raw(columns[1]));
      }
      next += 2 * kTileColumns;
      k += 2;
    } while (k < 2 * pairs);
    LINNET_UNROLL
    for (int row = 0; row < kTiles; ++row) {
      sums[(tile + row) * kWinogradPoints * kTileVectors] = held[row][0];
      sums[(tile + row) * kWinogradPoints * kTileVectors + 1] = held[row][1];
    }
  }
  if constexpr (kTiles > 1) {
    if (tile < run.count)
      multiply_point<(kTiles > 2 ? kTiles - 2 : 1)>(run, tile, inputs, weights, pairs, sums);
  }
}

void finish(const UintVec* sums, int64_t rows, int64_t pixels, int64_t columns, const uint8_t* panel,
            const ByteSink& sink, uint8_t* output, int64_t row_stride) {
  UintVec down[kWinogradOutputs][kWinogradInputs * kTileVectors];
  for (int j = 0; j < kWinogradInputs * kTileVectors; ++j) {
    transform_sums(sums + j, kWinogradInputs * kTileVectors, &down[0][j], kWinogradInputs * kTileVectors);
  }
  for (int64_t i = 0; i < rows; ++i, output += row_stride) {
    IntVec line[kWinogradOutputs][kTileVectors];
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      UintVec scaled[kWinogradOutputs];
      transform_sums(down[i] + v, kTileVectors, scaled, 1);
      LINNET_UNROLL
      for (int j = 0; j < kWinogradOutputs; ++j)
        line[j][v] = as<IntVec>(scaled[j] * kInverseOfNine) >> kBitsOfSixtyFour;
    }
    if (pixels == kWinogradOutputs) {
      finish_tile<kWinogradOutputs>(line, columns, panel, sink, output);
      continue;
    }
    LINNET_UNROLL
    for (int j = 0; j < kWinogradOutputs - 1; ++j) {
      const IntVec one[1][kTileVectors] = {{line[j][0], line[j][1]}};
      if (j < pixels) finish_tile<1>(one, columns, panel, sink, output + j * sink.pixel_stride);
    }
  }
}

// Calls `visit(tile, y, x)` with the first output of each tile.
template <typename Visit>
LINNET_INLINE void for_each_tile(const TileRun& run, const Visit& visit) {
  int64_t y = run.first / run.tiles_across * kWinogradOutputs;
  int64_t x = run.first % run.tiles_across * kWinogradOutputs;
  for (int64_t tile = 0; tile < run.count; ++tile) {
    visit(tile, y, x);
    x += kWinogradOutputs;
    if (x >= run.output_width) {
      x = 0;
      y += kWinogradOutputs;
    }
  }
}

void convolve(const ByteImage& image, const TileRun& given, const uint8_t* panel, const ByteSink& sink) {
  const TileRun run = given;
  for_each_tile(run, [&](int64_t tile, int64_t y, int64_t x) {
    transform_tile(image, y - run.top, x - run.left,
                   reinterpret_cast<Words*>(run.inputs + tile * run.tile_stride),
                   run.point_stride / kWordLanes);
  });
  const int64_t pairs = pair_count(image.channels);
  for (int64_t column = 0; column < sink.channels; column += kTileColumns) {
    const auto* weights = reinterpret_cast<const int16_t*>(panel + kTermsBytes);
    for (int point = 0; point < kWinogradPoints; ++point, weights += pairs * 2 * kTileColumns) {
      multiply_point<kMostTiles>(run, 0, run.inputs + point * run.point_stride, weights, pairs,
                                 reinterpret_cast<IntVec*>(run.sums) + point * kTileVectors);
    }
    for_each_tile(run, [&](int64_t tile, int64_t y, int64_t x) {
      finish(reinterpret_cast<const UintVec*>(run.sums) + tile * kWinogradPoints * kTileVectors,
             smaller<int64_t>(kWinogradOutputs, run.output_height - y),
             smaller<int64_t>(kWinogradOutputs, run.output_width - x), sink.channels - column, panel, sink,
             sink.data + y * run.output_row_stride + x * sink.pixel_stride + column * sink.element_bytes,
             run.output_row_stride);
    });
    panel = reinterpret_cast<const uint8_t*>(weights);
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(ByteWinogradKernels){.panel_columns = kTileColumns,
                                           .channel_group = kWordLanes,
                                           .least_channels = kLeastChannels,
                                           .least_tiles = kLeastTiles,
                                           .pack = pack,
                                           .convolve = convolve};
#else
LINNET_DEFINE_KERNELS(ByteWinogradKernels){};
#endif

}  // namespace linnet::cpu
