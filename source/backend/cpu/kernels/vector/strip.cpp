#include "backend/cpu/kernels/vector/strip.h"

#include "backend/cpu/simd/factors.h"

namespace linnet::cpu {
namespace {

// Rows past `count` repeat the last one and are not stored.
template <int kRows>
LINNET_INLINE void multiply_tile(const SmallProduct& product, int64_t first, int64_t count) {
  const float* left[kRows];
  Vec sums[kRows][kStripVectors] = {};
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    left[row] = product.left + (first + smaller<int64_t>(row, count - 1)) * product.left_row_stride;
  }
  const float* right = product.right;
  int64_t k = 0;
  const auto add = [&]<int kLane>(int row, const Factors& factors, const Vec(&columns)[kStripVectors]) {
    LINNET_UNROLL
    for (int i = 0; i < kStripVectors; ++i) factors.multiply<kLane>(sums[row][i], columns[i]);
  };
  // Where one load gives several factors, they may lie along either axis of the left operand.
  if constexpr (kFactorsAtOnce > 1) {
    for (; product.left_depth_stride == 1 && k + kFactorsAtOnce <= product.depth; k += kFactorsAtOnce) {
      Factors factors[kRows];
      LINNET_UNROLL
      for (int row = 0; row < kRows; ++row) factors[row] = Factors(left[row] + k);
      for_each_factor([&]<int kLane>() {
        const Vec columns[] = {load(right), load(right + kLanes)};
        right += product.right_stride;
        LINNET_UNROLL
        for (int row = 0; row < kRows; ++row) add.template operator()<kLane>(row, factors[row], columns);
      });
    }
    if (product.left_row_stride == 1 && count >= kRows) {
      const float* numbers = left[0] + k * product.left_depth_stride;
      for (; k < product.depth; ++k, numbers += product.left_depth_stride, right += product.right_stride) {
        const Vec columns[] = {load(right), load(right + kLanes)};
        LINNET_UNROLL
        for (int row = 0; row < kRows; row += kFactorsAtOnce) {
          const Factors factors(numbers + row);
          for_each_factor(
              [&]<int kLane>() { add.template operator()<kLane>(row + kLane, factors, columns); });
        }
      }
    }
  }
  int64_t at = k * product.left_depth_stride;
  for (int64_t rest = product.depth - k; rest > 0;
       --rest, at += product.left_depth_stride, right += product.right_stride) {
    const Vec columns[kStripVectors] = {load(right), load(right + kLanes)};
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec factor = splat(left[row][at]);
      LINNET_UNROLL
      for (int i = 0; i < kStripVectors; ++i) sums[row][i] = mul_add(factor, columns[i], sums[row][i]);
    }
  }
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    if (row >= count) break;
    float* result = product.result + (first + row) * product.result_stride;
    LINNET_UNROLL
    for (int i = 0; i < kStripVectors; ++i, result += kLanes) {
      store(result, product.accumulate ? sums[row][i] + load(result) : sums[row][i]);
    }
  }
}

[[gnu::flatten]] void multiply(const SmallProduct& shared_product, int64_t rows) {
  constexpr int kTall = kRegisters >= 32 ? 8 : kFactorsAtOnce > 1 ? 4 : 6;
  constexpr int kShort = 4;
  const SmallProduct product = shared_product;
  for (int64_t row = 0; row < rows;) {
    const int64_t left = rows - row;
    const bool fits_two_short = left <= 2 * kShort;
    if (left <= kShort || (left > kTall && fits_two_short)) {
      multiply_tile<kShort>(product, row, left);
      row += kShort;
    } else {
      multiply_tile<kTall>(product, row, left);
      row += kTall;
    }
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(StripKernels){.multiply = multiply};

}  // namespace linnet::cpu
