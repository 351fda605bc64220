// The depthwise kernel: some rows of output for some channels, from an image or a ring of its rows.
//
// A tile keeps a run of neighbouring outputs in registers and loads each input once per kernel row. Taps
// that fall on padding are skipped, so the input needs no border.
#pragma once

#include "backend/cpu/kernels/table.h"
#include "geometry/window.h"

namespace linnet::cpu {

// output = clamp(bias + window * weights, low, high). Strides count elements, and the input's are not
// negative.
struct Depthwise {
  Window rows;
  Window columns;
  int64_t input_rows;
  int64_t input_columns;

  // Row y starts at input + (y & row_mask) * input_row_stride.
  const void* input;
  int64_t row_mask;
  int64_t input_row_stride;
  int64_t input_stride;
  // Whole vectors are loaded where there are fewer channels, but never past this.
  const void* input_end;

  // For each vector of channels: the bias, then each tap.
  const void* weights;
  int64_t channels;

  // Where first_row goes.
  void* output;
  int64_t output_row_stride;
  int64_t output_stride;
  int64_t output_columns;
  int64_t first_row;
  int64_t end_row;
  float low;
  float high;
  // Whether the outputs, and the inputs unless they are in a ring, are worth fetching ahead.
  bool cold;
};

using DepthwiseKernel = void (*)(const Depthwise&);

// A window that is one column is best given kColumnTileRows output rows at a time.
inline constexpr int64_t kColumnTileRows = 4;
[[gnu::always_inline]] inline bool is_column(const Window& rows, const Window& columns) {
  return rows.size > 1 && rows.stride == 1 && columns.size == 1 && columns.stride == 1 && columns.before == 0;
}

struct DepthwiseKernels {
  // All of these kernels give the same bits.
  DepthwiseKernel (*choose)(const Window& rows, const Window& columns, int64_t output_columns);
};

struct SweepKernels {
  // A faster kernel, or null if the window does not suit one. If `maximum` is set it is max pooling, which
  // has no weights, and whose windows must each meet the input.
  DepthwiseKernel (*choose)(const Window& rows, const Window& columns, bool maximum, int64_t input_columns,
                            int64_t output_columns, int64_t channels, int64_t input_stride);
  // Such a kernel is best given a multiple of this many output rows.
  int (*rows_at_once)(int64_t taps, int64_t stride);
};

}  // namespace linnet::cpu
