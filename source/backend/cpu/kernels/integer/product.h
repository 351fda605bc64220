// The kernels behind every 8-bit convolution and matrix product but the depthwise ones.
//
// A block of output pixels is first unfolded into rows of a small matrix that stays in cache. That costs
// about a hundredth of the multiplying, and settles padding, strides, signedness and the ends of buffers, so
// one inner loop serves every layer. Sums are exact, so no division of the work can change a bit.
#pragma once

#include "backend/cpu/kernels/integer/operands.h"

namespace linnet::cpu {

// A Window, and how many outputs it makes.
struct Slide {
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t outputs;
};

struct Unfolding {
  ByteImage image;
  int64_t batch_stride;
  Slide rows;
  Slide columns;
  bool transposed;
};

// Rows of inputs, in the kernels' signedness.
struct ByteRows {
  // There is room for whole tiles of rows, and for kRowSlack bytes after the last.
  uint8_t* data;
  int64_t count;
  int64_t depth;
  // The depth, rounded up to whole steps.
  int64_t pitch;
  // Each row's sum less its zero points, if the weights have zero points. Otherwise null.
  int32_t* sums;
};

inline constexpr int64_t kRowSlack = 64;
// A longer sum of products of bytes could overflow.
inline constexpr int64_t kMostProductDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);

struct ProductKernels {
  bool signed_inputs;
  int tile_rows;
  int tile_columns;
  int step_depth;

  int64_t (*panel_bytes)(int64_t pitch);
  // Fills a panel's weights and initial sums from `tile_columns` rows of signed weights, padded with zeros
  // and followed by kRowSlack bytes. `zero` is the inputs' zero point in the kernels' signedness.
  void (*pack)(const int8_t* filters, int64_t pitch, uint8_t zero, uint8_t* panel);
  // Whether `multiply` stays inside the panel and its rows, for a panel that `pack` may not have made.
  bool (*is_safe)(const uint8_t* panel, int64_t pitch);
  // Fills `rows` with the inputs of the output pixels from `first` on.
  void (*unfold)(const Unfolding& unfolding, int64_t first, const ByteRows& rows);
  // Computes all of the sink's channels for these rows, from as many panels as that takes.
  void (*multiply)(const ByteRows& rows, const uint8_t* panels, const Sink& sink);
};
LINNET_DECLARE_INTEGER_KERNELS(ProductKernels);

}  // namespace linnet::cpu
