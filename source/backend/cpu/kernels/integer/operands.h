// What the kernels of 8-bit products all read and write.
#pragma once

#include "backend/cpu/kernels/byte_range.h"
#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/kernels/table.h"
#include "geometry/window.h"

namespace linnet::cpu {

// An image of 8-bit channels. Strides count bytes.
struct ByteImage {
  const uint8_t* data;
  // One past the last byte that may be read.
  const uint8_t* end;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t row_stride;
  int64_t pixel_stride;
  // The bits of the zero point, which is what lies outside.
  uint8_t zero;
  // What to XOR with to get the signedness that the kernel multiplies: 0 or 0x80.
  uint8_t flip;
};

// The windows of a batch of such images, from which a kernel makes its rows.
struct Unfolding {
  ByteImage image;
  int64_t batch_stride;
  Window rows;
  Window columns;
  int64_t output_height;
  int64_t output_width;
  bool transposed;
  // For each row, in Product::spare. If it is 0, rows are not trimmed.
  int64_t excess_bytes;
};

// There must be room for whole tiles of rows, and for this many bytes after the last.
inline constexpr int64_t kRowSlack = 64;
// The least Unfolding::excess_bytes that has room for anything.
inline constexpr int64_t kLeastExcessBytes = 8;
// A longer sum of products of bytes could overflow.
inline constexpr int64_t kMostProductDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);

// Packed weights come in panels of output channels. Each starts with these, as one array of 32-bit
// numbers after another.
enum ChannelTerm {
  kInitialSum,       // int32: cancels the input's zero point.
  kWeightZeroPoint,  // int32, for the matrix kernel.
  kWeightSum,        // int32, likewise: cancels ByteSink::input_zero.
  kMultiplier,       // float
  kOffset,           // float: the bias.
  kGain,             // What multiplies the activation: a float, or for kCurved a fraction of 2^15.
  kCurveReach,       // Two int16: where the curve ends, and half its segments in 2^16 of its units.
  kMarks,            // Zeros, or what a kernel's packer has noted about the whole panel.
  kChannelTermCount
};

// For ByteSink::kRequantized and kCurved, multipliers and offsets are multiples of these, and y fits int32.
inline constexpr double kTermQuantum = 0x1p-44;
inline constexpr double kCurvedTermQuantum = 0x1p-36;

// An activation that tends to a ReLU, as max(y, 0) - |y| tail(|y|), with the tail in straight segments.
// Numbers are fractions of 2^15, and each table has their low bytes and then their high ones.
struct CurveTable {
  static constexpr int kSegments = 16;

  // At the middle of each segment, the first of which is at 0.
  uint8_t tails[2 * kSegments];
  // From there to its end.
  uint8_t rises[2 * kSegments];
  // If not 0, the activation is max(y, y * slope) instead.
  int16_t slope;
};

// Where sums go, and what becomes of them. With y = sum * multiplier + offset:
struct ByteSink {
  enum Kind : uint8_t {
    kRequantized,  // Bytes: y rounded.
    kCurved,       // Bytes: curve(y) * gain, rounded, all in 16-bit integers.
    kQuantized,    // Bytes: activation(y) * gain, rounded.
    kFloats,       // activation(y)
  };

  Kind kind;
  int element_bytes;
  ByteRange range;
  const CurveTable* curve;
  Activation activation;
  // Called on whole tiles of floats, unless it is null.
  void (*activate)(const PixelRun& run, const Activation& activation);
  // Only for kFloats. Where only a run knows the input's scale and zero point, panels are packed for 1
  // and 0. Then input_zero times the weights' sum is taken from each sum, and input_scale joins the
  // multiplier.
  float input_scale = 1;
  int32_t input_zero = 0;

  uint8_t* data;
  // In bytes.
  int64_t pixel_stride;
  int64_t channels;
};

}  // namespace linnet::cpu
