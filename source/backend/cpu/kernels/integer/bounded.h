// A faster way from sums to bytes, with the same bits, for panels whose weights keep the numbers small.
//
// On Arm, converting between integers and floats takes four times as long as adding, and narrowing with
// saturation twice as long. In a shallow layer that is more than the multiplying. But the floats near
// 1.5 * 2^23 are the whole numbers, and their bits count up as integers do. So a sum that starts from the
// bits of such a base becomes a float when the base is subtracted. Adding the base to a result rounds it, and
// leaves it in the low 16 bits.
//
// A panel is bounded if, whatever the inputs, its sums stay among those floats and its results fit 16 bits.
#pragma once

#include "backend/cpu/kernels/integer/finish.h"

#if defined(LINNET_BOUNDS_SUMS)
namespace linnet::cpu {
namespace {

enum Mark { kBounded, kSliding };

LINNET_INLINE void set_mark(uint8_t* panel, Mark mark) { term_of(panel, kMarks)[mark] = 1; }
LINNET_INLINE bool has_mark(const uint8_t* panel, Mark mark) { return term_of(panel, kMarks)[mark] != 0; }

// Each leaves room for the output's zero point.
constexpr int32_t kLargestBoundedSum = (1 << 22) - 256;
constexpr float kLargestBoundedLevel = INT16_MAX - 256;

// The panel's terms must be there already. Filters are read in whole registers, and weights that do not
// belong to one can only loosen its bounds.
LINNET_INLINE void mark_if_bounded(uint8_t* panel, const int8_t* filters, int64_t pitch, uint8_t input_zero) {
  static_assert(kSignedInputs);
  const int32_t above = INT8_MAX - static_cast<int8_t>(input_zero);
  const int32_t below = UINT8_MAX - above;
  const auto term = [&]<typename T>(T, ChannelTerm name, int column) {
    return read_unaligned<T>(term_of(panel, name) + column * sizeof(T));
  };
  for (int column = 0; column < kTileColumns; ++column, filters += pitch) {
    const int32_t zero_point = term(0, kWeightZeroPoint, column);
    if (zero_point < INT8_MIN || zero_point > INT8_MAX) return;
    const auto zero = as<SignedBytes>(splat_byte(zero_point));
    IntVec larger_sums{};
    IntVec smaller_sums{};
    for (int64_t k = 0; k < pitch; k += kByteLanes) {
      const auto weights = as<SignedBytes>(load_byte_lanes(filters + k));
      larger_sums += sum_inputs(as<Bytes>(weights > zero ? weights : zero)) - sum_inputs(as<Bytes>(zero));
      smaller_sums += sum_inputs(as<Bytes>(zero)) - sum_inputs(as<Bytes>(weights < zero ? weights : zero));
    }
    // These are exact until they are far too large.
    const float positive = sum_lanes(to_float(larger_sums));
    const float negative = sum_lanes(to_float(smaller_sums));
    const Vec extremes = Vec{1, -1} * (Vec{positive, negative} * static_cast<float>(above) +
                                       Vec{negative, positive} * static_cast<float>(below));
    const Vec levels = extremes * term(0.0F, kMultiplier, column) + term(0.0F, kOffset, column);
    if (any((abs(extremes) > kLargestBoundedSum) | (abs(levels) > kLargestBoundedLevel))) return;
  }
  set_mark(panel, kBounded);
}

// Whether saturating is all that is left to do if the base holds the zero point. An odd one would round ties
// the other way. A uint8 is then an int8 with its top bit flipped.
LINNET_INLINE bool only_saturates(const ByteRange& range, bool is_unsigned) {
  return range.span == -1 && range.shift % 2 == 0 && (range.lowest == 0) == is_unsigned;
}

LINNET_INLINE Vec base_for(const ByteRange& range, bool holds_zero_point) {
  const int32_t zero_point = holds_zero_point ? static_cast<int16_t>(range.shift) + INT8_MIN : 0;
  return from_bits(bits_of(splat(0x1.8p23F)) + zero_point);
}

template <int kRows>
LINNET_INLINE void start_from_base(IntVec (&sums)[kRows][kTileVectors], const uint8_t* panel, Vec base) {
  LINNET_UNROLL
  for (int v = 0; v < kTileVectors; ++v) {
    const auto initial = as<IntVec>(load_term<UintVec>(panel, kInitialSum, v) + as<UintVec>(base));
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) sums[row][v] = initial;
  }
}

// Finishes the tiles of a matrix product with a bounded panel. Their sums start from base().
class BoundedSink {
 public:
  LINNET_INLINE BoundedSink(const uint8_t* panel, const ByteSink& sink)
      : multipliers_(term_of(panel, kMultiplier)),
        offsets_(kept_apart(term_of(panel, kOffset))),
        range_(&sink.range),
        stride_(sink.pixel_stride),
        saturates_(only_saturates(sink.range, false)),
        base_(base_for(sink.range, saturates_)) {}

  LINNET_INLINE Vec base() const { return base_; }

  // Stores the first kVectors vectors of each row, and moves `output` past the tile.
  template <int kVectors>
  LINNET_INLINE void finish(const IntVec (&sums)[kTileRows][kTileVectors], uint8_t*& output) {
    constexpr int kLast = kVectors / 2 - 1;
    forget(multipliers_);
    const auto multipliers = load_four(multipliers_);
    Words words[kTileRows][kVectors / 2];
    LINNET_UNROLL
    for (int row = 0; row < kTileRows; ++row) {
      // Loading the offsets again is cheaper than copying them, as it leaves the vector units free.
      Vec levels[kTileVectors];
      load_row(kTileRows, levels, offsets_);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v)
        levels[v] = mul_add(from_bits(sums[row][v]) - base_, as<Vec>(multipliers.val[v]), levels[v]) + base_;
      LINNET_UNROLL
      for (int v = 0; v < kVectors; v += 2) words[row][v / 2] = in_turn(low_words(levels[v], levels[v + 1]));
    }
    if (saturates_) [[likely]] {
      LINNET_UNROLL
      for (const auto& row : words)
        store_bytes_and_step<kVectors * kLanes>(output, saturate(row[0], row[kLast]), stride_);
      return;
    }
    forget(range_);
    ByteLimits limits(*range_);
    LINNET_UNROLL
    for (const auto& row : words) {
      const Bytes bytes = limits(narrow_from_lowest(row[0], row[kLast], limits.shift));
      store_bytes_and_step<kVectors * kLanes>(output, bytes, stride_);
    }
  }

 private:
  const uint8_t* multipliers_;
  const uint8_t* offsets_;
  const ByteRange* range_;
  int64_t stride_;
  bool saturates_;
  Vec base_;
};

}  // namespace
}  // namespace linnet::cpu
#endif
