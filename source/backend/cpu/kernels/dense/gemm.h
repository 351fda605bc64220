// The matrix kernel behind every float convolution and product: some pixels times one panel of weights.
//
// A pixel's inputs are a list of segments at fixed distances from its address. One segment makes a matrix
// product and one per kernel row makes a convolution, so no image is ever unfolded into a matrix. A panel
// holds up to kMostPanelVectors vectors of output channels, as one row per input in the segments' order.
//
// Each output is summed in that order whichever tile it falls in, so how pixels are divided among calls,
// and so among threads, never changes a bit.
#pragma once

#include "backend/cpu/kernels/table.h"

namespace linnet::cpu {

inline constexpr int kMostPanelVectors = 3;

// Consecutive inputs, in floats from a pixel's address.
struct Segment {
  int64_t begin;
  int64_t end;
};

// output = clamp(bias + inputs * weights + addend, low, high). Strides count floats.
struct Gemm {
  // Input pixels come in lines, which a tile may cross.
  const float* input;
  int64_t input_stride;
  int64_t line_pixels;
  int64_t line_stride;
  int64_t pixels;
  const Segment* segments;
  const Segment* segments_end;

  // Rows of whole vectors. The bias may be null.
  const float* weights;
  const float* bias;
  int channels;

  float* output;
  int64_t output_stride;
  // May be null, or the output itself.
  const float* addend;
  int64_t addend_stride;
  float low;
  float high;

  // Memory that will be needed next, which the call brings into cache a little at a time: as many bytes for
  // each row of weights as this says. It need not exist.
  const float* upcoming;
  uint32_t upcoming_bytes_per_row;
  // Whether the output and the addend are unlikely to be in cache.
  bool cold_output;
};

struct GemmKernels {
  int lanes;
  void (*multiply)(const Gemm&);
  // For exactly one pixel. It keeps several sums per output to hide their latency, so it rounds differently.
  void (*multiply_one)(const Gemm&);
};
LINNET_DECLARE_FLOAT_KERNELS(GemmKernels);

}  // namespace linnet::cpu
