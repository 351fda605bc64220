// What the kernels of 8-bit products all read and write.
#pragma once

#include "backend/cpu/kernels/activation.h"
#include "backend/cpu/kernels/byte_range.h"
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
};

// There must be room for whole tiles of rows, and for this many bytes after the last.
inline constexpr int64_t kRowSlack = 64;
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
  kMarks,            // Zeros, or what a kernel's packer has noted about the whole panel.
  kChannelTermCount
};

// For ByteSink::kRequantized, multipliers and offsets are multiples of this, and results fit int32.
inline constexpr double kTermQuantum = 0x1p-44;

// Where sums go, and what becomes of them. With y = sum * multiplier + offset:
struct ByteSink {
  enum Kind : uint8_t {
    kRequantized,  // Bytes: y rounded. This alone is done in registers.
    kQuantized,    // Bytes: activation(y) / scale, rounded.
    kFloats,       // activation(y)
  };

  Kind kind;
  int element_bytes;
  ByteRange range;
  float scale;
  Activation activation;
  // Called on whole tiles of floats, unless it is null.
  void (*activate)(float* values, int64_t count, const Activation& activation);
  // Not for kRequantized. Where only a run knows the input's scale and zero point, panels are packed for 1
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
