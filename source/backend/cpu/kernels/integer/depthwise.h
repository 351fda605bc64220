// The 8-bit depthwise convolution, for any kernel size, stride and dilation.
//
// Dot-product instructions sum neighbours within a lane, but in a channels-last image a channel's
// neighbours are a pixel apart. Shuffling them together for every tap is what makes most depthwise kernels
// slow. Here a patch of one panel's channels is spread out once, in the first-level cache, so that each
// position holds `tap_depth` neighbouring pixels. After that, each group of taps is one load and one dot
// product at a fixed distance from the output's position.
//
// Positions are one stride apart. Groups of taps that start between them read from planes of their own.
//
// On Arm, most panels of a 3x3 layer take the shorter way of slide.h.
#pragma once

#include "backend/cpu/kernels/integer/operands.h"

namespace linnet::cpu {

// The spread patch is [row][plane][position], each position taking `position_bytes`.
struct PatchLayout {
  int64_t row_stride;
  int64_t row_dilation;
  int64_t column_stride;
  int64_t column_dilation;
  // The input column, from the patch's left, of each plane's first position.
  const int32_t* plane_starts;
  int64_t plane_count;
  int64_t plane_bytes;
  // How many more positions than output columns a plane needs.
  int64_t extra_positions;
  // From one output row's positions to the next's.
  int64_t output_row_bytes;
  // Where each group of taps lies, in bytes from an output's position.
  const int32_t* groups;
  int64_t group_count;
};

struct Patch {
  // In the input, where they may lie in the padding.
  int64_t top;
  int64_t left;
  int64_t input_rows;
  int64_t output_rows;
  int64_t output_columns;
  // Between the rows of the sink, whose data is the patch's first pixel.
  int64_t output_row_stride;
  int64_t first_panel;
  int64_t last_panel;
  uint8_t* scratch;
  // If the panels have been arranged for sliding: room for one input row of the patch, with its strides.
  uint8_t* padding;
};

// A panel is its channels' terms, then `position_bytes` of weights for each group, as [channel][tap]. The
// last panel starts early enough to be full, if there are that many channels.
struct ByteDepthwiseKernels {
  bool signed_inputs;
  int panel_channels;
  int tap_depth;
  int weight_bytes;
  int position_bytes;

  // Null, or changes a packed panel for the faster loop of slide.h. The layer must be 3x3 and requantized or
  // curved, and fill a panel. Its columns must have a stride of 1 or 2, no dilation, and at most one
  // column of padding before them.
  void (*arrange_for_sliding)(uint8_t* panel, int64_t group_count, uint8_t input_zero);
  void (*convolve)(const ByteImage& image, const PatchLayout& layout, const Patch& patch,
                   const uint8_t* panels, const ByteSink& sink);
};

}  // namespace linnet::cpu
