// Kernels on 8-bit activations that need no dot product, and so are compiled with the float kernels.
//
// They give the same bits on every instruction set: sums are of integers or in a fixed order, and no
// multiply is fused with an add.
#pragma once

#include "backend/cpu/kernels/byte_range.h"
#include "backend/cpu/kernels/dense/pixels.h"
#include "backend/cpu/kernels/vector/image.h"

namespace linnet::cpu {

// How to read bytes as levels from their zero point: (byte ^ flip) - zero.
struct ByteOrigin {
  uint8_t flip;
  int32_t zero;
};

// With a and b in levels, the output is a * first + b * second for a sum, and a * b * first for a product.
struct ByteArithmetic {
  ByteOrigin origins[2];
  float factors[2];
  ByteRange range;
  // Whether b is one element for the whole row.
  bool repeats;
};

struct BytePoolRow : PoolGeometry {
  const uint8_t* input;
  // One past the last byte that may be read.
  const uint8_t* end;
  uint8_t* output;
  ByteOrigin origin;
  // For averages: the input's scale over the output's.
  float ratio;
  ByteRange range;
  // Whether averages are stored as floats, whose scale is 1.
  bool gives_floats;
};

// One axis of a Resize, for one output or for a row of them.
struct ResizeTaps {
  const int32_t* indices;
  const float* weights;
  int64_t count;
  int64_t stride;
};

// Pixels are consecutive in the input. `scratch` holds one of its rows as floats, and kBlendSlack more.
struct ByteResizeRow {
  const uint8_t* input;
  const uint8_t* end;
  uint8_t* output;
  float* scratch;
  ResizeTaps rows;
  ResizeTaps columns;
  int64_t input_width;
  int64_t width;
  int64_t channels;
  int64_t output_stride;
  ByteOrigin origin;
  float ratio;
  ByteRange range;
};

inline constexpr int64_t kBlendSlack = 64;

// The ends of the range of some floats and 0, as bits. Integers order floats of one sign by their size and
// put NaN last, so each end is a maximum, of signed or of unsigned bits.
struct FloatRange {
  int32_t highest = 0;
  uint32_t lowest = 0x80000000;
};

struct QuantizedKernels {
  // Puts a table of 256 bytes in the form that `look_up` reads.
  void (*arrange_table)(uint8_t* table);
  void (*look_up)(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count);
  // Adds `amount` to each byte, with wrapping.
  void (*shift)(uint8_t amount, const uint8_t* input, uint8_t* output, int64_t count);
  // The output may be `b`.
  void (*add)(const ByteArithmetic&, const uint8_t* a, const uint8_t* b, uint8_t* output, int64_t count);
  void (*multiply)(const ByteArithmetic&, const uint8_t* a, const uint8_t* b, uint8_t* output, int64_t count);
  // The output has the input's type.
  void (*max_pool)(const BytePoolRow& row);
  void (*average_pool)(const BytePoolRow& row);
  void (*resize)(const ByteResizeRow& row);
  // Null, unless PixelKernels would give other bits than on other instruction sets. It takes pixels of one
  // vector each, without gaps.
  void (*activate)(const PixelRun& run, const Activation& activation);
  // Makes the range hold these floats too.
  void (*extend_range)(FloatRange& range, const float* input, int64_t count);
  // Rounds input / scale. NaN counts as 0.
  void (*quantize)(const float* input, float scale, const ByteRange& range, uint8_t* output, int64_t count);
};

}  // namespace linnet::cpu
