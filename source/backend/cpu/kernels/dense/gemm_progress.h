// What the tiles of the matrix kernel share on every processor. Only gemm.cpp may include this header.
#pragma once

#include "backend/cpu/kernels/dense/tile.h"
#include "backend/cpu/kernels/product.h"

namespace linnet::cpu {
namespace {

// How far a call has got.
struct Progress {
  const Real* input;
  int64_t left_in_line;
  // There is always at least one.
  const Segment* segments;
  const Segment* segments_end;
  const Real* weights;
  const Real* bias;
  Real* output;
  const Real* addend;
  // Prefetching is spread over all the tiles, so that it never waits for memory.
  uintptr_t upcoming;
  uintptr_t upcoming_step;
  const Limiter* limiter;
};

// Gives the addresses of the next kRows pixels, and moves on by `rows` pixels. If that is more, they lie in
// one line.
template <int kRows>
LINNET_INLINE void next_pixels(const Product& product, int64_t stride, int64_t rows, Progress& at,
                               const Real* (&pixels)[kRows]) {
  const Real* input = at.input;
  int64_t left = at.left_in_line;
  if (left >= rows) [[likely]] {
    left -= rows;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      pixels[row] = row == 0 ? input : pixels[row - 1] + stride;
      keep_in_register(pixels[row]);
    }
    input += rows * stride;
    if (left == 0) {
      left = product.line_pixels;
      input += product.line_stride - left * stride;
    }
  } else {
    const int64_t to_next_line = product.line_stride - (product.line_pixels - 1) * stride;
    const Real* found[kRows];
#pragma GCC unroll 1
    for (int row = 0; row < kRows; ++row) {
      found[row] = input;
      if (row >= rows) continue;
      input += left == 1 ? to_next_line : stride;
      left = left == 1 ? product.line_pixels : left - 1;
    }
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) pixels[row] = found[row];
  }
  at.input = input;
  at.left_in_line = left;
}

// Goes through a product's repeats.
class Repeater {
 public:
  LINNET_INLINE Repeater(const Product& product, const Progress& at)
      : left_(product.repeats.count), input_(at.input), output_(at.output) {}

  // Moves `at` to the start of the next one, if there is any.
  LINNET_INLINE bool advance(const Product& product, Progress& at) {
    if (left_-- == 0) return false;
    at.input = input_ += product.repeats.input_stride;
    at.left_in_line = product.line_pixels;
    at.weights += product.repeats.weights_stride;
    at.output = output_ += product.repeats.output_stride;
    return true;
  }

 private:
  uint32_t left_;
  const Real* input_;
  Real* output_;
};

}  // namespace
}  // namespace linnet::cpu
