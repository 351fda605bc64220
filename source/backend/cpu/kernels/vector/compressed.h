// One row of floats times weights that stay as small as they are stored: float16, 8 bits or 4.
//
// Such a product is as fast as its weights can be read, so they are widened in registers. A panel is
// `panel_columns` output channels, and a channel never leaves its lane, so nothing is summed across lanes.
#pragma once

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

// A panel is a float bias for each column, then its blocks. A block is a scale and a zero point for each
// column, as floats, then `block_depth` rows of weights:
//
//   kHalves    [row][column] float16
//   kBytes     [row][column] int8
//   kNibbles   [row / 8][column] uint32, each with eight rows' uint4 from its low bits up
enum class Compression : uint8_t { kHalves, kBytes, kNibbles };

// Blocks are padded to a multiple of this.
inline constexpr int kCompressedRowGroup = 8;

struct CompressedProduct {
  Compression compression;
  int64_t blocks;
  int64_t block_depth;
  // The row, as `prepare` leaves it: each block's inputs and padding, then each block's sum.
  float* inputs;
};

struct CompressedKernels {
  int panel_columns;
  // Lays out `depth` inputs, `block_size` to a block.
  void (*prepare)(const CompressedProduct& product, const float* row, int64_t depth, int64_t block_size);
  void (*multiply)(const CompressedProduct& product, const uint8_t* panels, float* output, int64_t columns);
};
LINNET_DECLARE_FLOAT_KERNELS(CompressedKernels);

}  // namespace linnet::cpu
