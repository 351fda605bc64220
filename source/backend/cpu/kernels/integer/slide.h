// The 3x3 depthwise convolution without a spread patch, for dot products of four bytes. Part of
// depthwise.cpp.
//
// The window slides along a row of outputs, with a panel's weights in registers. The three pixels of each
// input column are shuffled together once, and added to all the outputs that read them.
//
// The cheapest shuffle deals the channels out in turn, so that lane l of vector v has channel 4 l + v. The
// panel is dealt out to match when it is packed, and the results are gathered as they are narrowed.
#pragma once

#include "backend/cpu/kernels/integer/bounded.h"
#include "backend/cpu/kernels/integer/depthwise.h"

#if defined(LINNET_SLIDES)
namespace linnet::cpu {
namespace {

constexpr int kSide = 3;

// A panel whose weights need several parts stays as it is.
void arrange_for_sliding(uint8_t* panel, int64_t group_count, uint8_t input_zero) {
  uint8_t* const weights = panel + kTermsBytes;
  for (int64_t at = kSide * kTapBytes; at < group_count * kTapBytes; at += kByteLanes) {
    if (any(as<IntVec>(load_byte_lanes(weights + at)) != 0)) return;
  }
  alignas(kByteLanes) int8_t filters[kTileColumns][kByteLanes]{};
  uint8_t columns[kSide][kTileColumns][kTapDepth]{};
  LINNET_KEEP_LOOP
  for (int i = 0; i < kSide * kSide * kTileColumns; ++i) {
    const int channel = i % kTileColumns;
    const int row = i / kTileColumns / kSide;
    const int column = i / kTileColumns % kSide;
    const uint8_t weight = weights[row * kTapBytes + channel * kTapDepth + column];
    filters[channel][row * kSide + column] = static_cast<int8_t>(weight);
    columns[column][channel][place_in_column(row, channel)] = weight;
  }
  __builtin_memcpy(weights, columns, sizeof columns);
  // The weights have had their zero points subtracted.
  __builtin_memset(term_of(panel, kWeightZeroPoint), 0, kTapBytes);
  mark_if_bounded(panel, filters[0], kByteLanes, input_zero);
  set_mark(panel, kSliding);
  LINNET_KEEP_LOOP
  for (uint8_t* channels = panel; channels != weights + sizeof columns; channels += kTapBytes) {
    if (channels == term_of(panel, kMarks)) continue;
    Vec vectors[kTileVectors];
    __builtin_memcpy(vectors, channels, sizeof vectors);
    transpose(vectors);
    __builtin_memcpy(channels, vectors, sizeof vectors);
  }
}

// Goes along three rows of the input, and on into the padding at their right.
struct ColumnReader {
  // Must be called before each `read`, since it turns to the padding at the end of the rows.
  LINNET_INLINE bool has_more() {
    if (__builtin_expect(offset != 0, 1)) return true;
    if (outside == 0) return false;
    for (const uint8_t*& end : ends) end = padding + outside;
    offset = -outside;
    outside = 0;
    return true;
  }

  template <bool kFlips>
  LINNET_INLINE void read(Bytes (&column)[kTileVectors]) {
    keep_in_register(offset);
    const auto pixel = [&](const uint8_t* end) {
      return load_byte_lanes(end + offset) ^ splat_byte(kFlips ? kSignBit : 0);
    };
    deal_column(column, pixel(ends[0]), pixel(ends[1]), pixel(ends[2]));
    offset += step;
  }

  // The offset counts up to 0, so that stepping it also tests it.
  const uint8_t* ends[kSide];
  int64_t offset;
  int64_t step;
  const uint8_t* padding;
  // The bytes of padding that are still to come.
  int64_t outside;
};

// With kFlips, the inputs are uint8, and it is fastest if the outputs are too.
template <bool kFlips>
class SlidingWindow {
 public:
  using Sums = IntVec[kTileVectors];

  LINNET_INLINE SlidingWindow(const uint8_t* panel, const ByteSink& sink, IntVec (&starts)[1][kTileVectors])
      : base_(base_for(sink.range, true)),
        offsets_(term_of(panel, kOffset)),
        starts_(kept_apart(starts)),
        range_(&sink.range),
        curved_(sink.kind == ByteSink::kCurved),
        saturates_(!curved_ && has_mark(panel, kBounded) && only_saturates(sink.range, kFlips)) {
    LINNET_UNROLL
    for (int i = 0; i < kSide * kTileVectors; ++i)
      weights_[i / kTileVectors][i % kTileVectors] = load_byte_lanes(panel + kTermsBytes + i * kByteLanes);
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) multipliers_[v] = load_term<Vec>(panel, kMultiplier, v);
    start_from_base(starts, panel, base_);
  }

  LINNET_INLINE void add(Sums& sums, int tap, const Bytes (&column)[kTileVectors]) const {
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) add_quads_in_turn(sums[v], weights_[tap][v], column[v]);
  }

  // `place` is that of load_row.
  LINNET_INLINE void start(int place, Sums& sums, const Bytes (&column)[kTileVectors]) const {
    load_row(place, sums, starts_);
    add(sums, 0, column);
  }

  // Stores a pixel and moves `output` on. A curve has too many constants for the registers that are left, so
  // then it stores the words that the curve takes.
  LINNET_INLINE void finish(Sums& sums, const Bytes (&column)[kTileVectors], uint8_t*& output,
                            int64_t stride) {
    add(sums, kSide - 1, column);
    Vec levels[kTileVectors];
    LINNET_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      if (v % 2 == 0) load_two(levels[v], levels[v + 1], offsets_, v);
      levels[v] = mul_add(from_bits(sums[v]) - base_, multipliers_[v], levels[v]);
    }
    if (saturates_) [[likely]] {
      LINNET_UNROLL
      for (Vec& level : levels) level += base_;
      const Bytes bytes = gather_low_words(levels) ^ splat_byte(kFlips ? kSignBit : 0);
      return store_bytes_and_step<kTileColumns>(output, bytes, stride);
    }
    const Words low = saturate_to_words(round_to_int(levels[0]), round_to_int(levels[1]));
    const Words high = saturate_to_words(round_to_int(levels[2]), round_to_int(levels[3]));
    if (curved_) {
      store_byte_lanes(output + kByteLanes, as<Bytes>(high));
      return store_bytes_and_step<kTileColumns>(output, as<Bytes>(low), stride);
    }
    forget(range_);
    const ByteLimits limits(*range_);
    store_bytes_and_step<kTileColumns>(output, gather(limits(narrow_from_lowest(low, high, limits.shift))),
                                       stride);
  }

 private:
  Bytes weights_[kSide][kTileVectors];
  Vec multipliers_[kTileVectors];
  Vec base_;
  const uint8_t* offsets_;
  const Sums* starts_;
  const ByteRange* range_;
  bool curved_;
  bool saturates_;
};

// One panel of a patch, which has at most one column of padding at its left.
template <int kStride, bool kFlips>
[[gnu::noinline]] void slide(const ByteImage& image, const PatchLayout& layout, const Patch& patch,
                             int64_t channel, const uint8_t* panel, const ByteSink& sink) {
  IntVec starts[1][kTileVectors];
  SlidingWindow<kFlips> window(panel, sink, starts);
  const int64_t step = image.pixel_stride;
  const int64_t first = larger<int64_t>(patch.left, 0);
  const int64_t last = patch.left + (patch.output_columns - 1) * kStride + kSide;
  const int64_t end = larger(smaller(last, image.width), first);
  const bool curved = sink.kind == ByteSink::kCurved;
  const int64_t stride = curved ? int64_t{sizeof(Words[kRowWords])} : sink.pixel_stride;
  const auto end_of_row = [top_row = image.data + channel + end * step, row_stride = image.row_stride,
                           height = static_cast<uint64_t>(image.height),
                           padding = patch.padding + (end - first) * step](int64_t y) {
    return static_cast<uint64_t>(y) < height ? top_row + y * row_stride : padding;
  };
  for (int64_t row = 0; row < patch.output_rows; ++row) {
    const int64_t y = patch.top + row * layout.row_stride;
    ColumnReader reader{
        {end_of_row(y), end_of_row(y + layout.row_dilation), end_of_row(y + 2 * layout.row_dilation)},
        (first - end) * step,
        step,
        patch.padding,
        (last - end) * step};
    uint8_t* output = curved ? patch.scratch + row * patch.output_columns * stride
                             : sink.data + row * patch.output_row_stride + channel;
    Bytes column[kTileVectors];
    LINNET_UNROLL
    for (Bytes& quads : column) quads = splat_byte(image.zero ^ image.flip);
    if (patch.left >= 0 && reader.has_more()) reader.read<kFlips>(column);
    IntVec even[kTileVectors];
    window.start(0, even, column);
    if constexpr (kStride == 2) {
      while (reader.has_more()) {
        reader.read<kFlips>(column);
        window.add(even, 1, column);
        reader.has_more();
        reader.read<kFlips>(column);
        window.finish(even, column, output, stride);
        window.start(0, even, column);
      }
    } else {
      IntVec odd[kTileVectors];
      reader.has_more();
      reader.read<kFlips>(column);
      window.add(even, 1, column);
      window.start(1, odd, column);
      while (reader.has_more()) {
        reader.read<kFlips>(column);
        window.add(odd, 1, column);
        window.finish(even, column, output, stride);
        window.start(0, even, column);
        if (!reader.has_more()) break;
        reader.read<kFlips>(column);
        window.add(even, 1, column);
        window.finish(odd, column, output, stride);
        window.start(1, odd, column);
      }
    }
  }
}

}  // namespace
}  // namespace linnet::cpu
#endif
