// How other kernels make the products that strip.h describes. Only for kernel files.
#pragma once

#include "backend/cpu/kernels/vector/groups.h"
#include "backend/cpu/kernels/vector/strip.h"

namespace linnet::cpu {

LINNET_DECLARE_TABLE(LINNET_ISA, StripKernels, kStripKernels)

namespace {

constexpr int kStripWidth = kStripVectors * kLanes;
// One row has little to reuse, so it needs this many sums in flight to keep the multipliers busy.
constexpr int kRowVectors = 8;

// A result of `rows` rows and kStripWidth columns.
LINNET_INLINE void multiply_strip(const SmallProduct& product, int64_t rows) {
  LINNET_ISA::kStripKernels.multiply(product, rows);
}

// A result of one row, which is never accumulated.
LINNET_INLINE void multiply_row(const SmallProduct& product, int64_t columns) {
  for_each_group<kRowVectors>(columns, [&]<typename Group>(int64_t first, Group width) {
    Vec sums[Group::kVectors] = {};
    const float* right = product.right + first;
    for (int64_t k = 0; k < product.depth; ++k, right += product.right_stride) {
      const Vec factor = splat(product.left[k * product.left_depth_stride]);
      LINNET_UNROLL
      for (int i = 0; i < Group::kVectors; ++i) sums[i] = mul_add(factor, width.read(right, i), sums[i]);
    }
    LINNET_UNROLL
    for (int i = 0; i < Group::kVectors; ++i) width.write(product.result + first, i, sums[i]);
  });
}

}  // namespace
}  // namespace linnet::cpu
