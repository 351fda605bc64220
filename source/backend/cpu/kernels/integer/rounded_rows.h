// Rounds rows of floats to bytes in blocks, as MatMul::input_block defines it. Only kernel files may include
// this header.
#pragma once

#include "backend/cpu/kernels/staged_rows.h"
#include "backend/cpu/simd/bytes.h"

namespace linnet::cpu {
namespace {

// The usual length of a block, for which loops are unrolled whole.
constexpr int kUsualBlock = 32;

// A staged row is its bytes, and then one of these for each block.
struct BlockTerms {
  float scale;
  // Of the bytes.
  float sum;
  // Cancels what was added to the weights as they were stored.
  int32_t initial_sum;
};

// Vectors of bytes may run over.
LINNET_INLINE int64_t terms_offset(const PanelShape& shape) { return (shape.pitch + kLanes) / 4; }

inline int64_t rounded_row_floats(const PanelShape& shape) {
  const int64_t blocks = (shape.depth + shape.input_block - 1) / shape.input_block;
  return terms_offset(shape) + blocks * int64_t{sizeof(BlockTerms) / sizeof(float)};
}

// Bytes past `count` are zero, up to the end of a vector and of an octet.
LINNET_INLINE BlockTerms round_block(const float* inputs, int64_t count, int offset, int8_t* bytes) {
  // As integers, the magnitudes of floats keep their order, and NaN is above them all.
  constexpr int32_t kInfinityBits = 0x7f800000;
  IntVec largest{};
  for (int64_t k = 0; k < count; k += kLanes) {
    const IntVec bits = as<IntVec>(load_up_to(inputs + k, count - k)) & kMagnitudeBits;
    largest = bits > largest ? bits : largest;
  }
  const float scale = any(largest >= kInfinityBits) ? kNan : max_lanes(as<Vec>(largest)) / INT8_MAX;
  IntVec sums{};
  for (int64_t k = 0; k < rounded_up<kWidenedRows>(count); k += kLanes) {
    const Vec values = scale > 0 && k < count ? load_up_to(inputs + k, count - k) / scale : Vec{};
    const IntVec rounded = round_to_int(clamp(values, splat(-INT8_MAX), splat(INT8_MAX)));
    store_bytes(bytes + k, rounded);
    sums += rounded;
  }
  const float sum = sum_lanes(to_float(sums));
  return {scale, sum, -offset * static_cast<int32_t>(sum)};
}

// `offset` is what was added to the weights.
[[gnu::noinline]] inline void round_rows(const Product& product, float* rows, int offset) {
  const PanelShape shape = *product.shape;
  for_each_row(product, rows, rounded_row_floats(shape), [&](const float* pixel, float* row) {
    auto* terms = reinterpret_cast<BlockTerms*>(row + terms_offset(shape));
    for (int64_t k = 0; k < shape.depth; k += shape.input_block) {
      const int64_t count = smaller(shape.input_block, shape.depth - k);
      int8_t* bytes = reinterpret_cast<int8_t*>(row) + k;
      *terms++ = count == kUsualBlock ? round_block(pixel + k, kUsualBlock, offset, bytes)
                                      : round_block(pixel + k, count, offset, bytes);
    }
  });
}

}  // namespace
}  // namespace linnet::cpu
