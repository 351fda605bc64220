#include "backend/cpu/kernels/vector/compressed.h"

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

constexpr int kVectors = 4;
constexpr int kColumns = kVectors * kLanes;
// Even and odd rows have sums of their own, to hide the latency of the multiply-add.
constexpr int kChains = 2;
constexpr int kNibbleBits = 4;
constexpr int kNibblesPerHalf = 4;
// Far enough ahead to cover a trip to memory.
constexpr int kPrefetchBytes = 2048;
constexpr int kCacheLine = 64;

// A nibble is masked where it lies rather than shifted down, and its input is smaller to make up for it.
void prepare(const CompressedProduct& product, const float* row, int64_t depth, int64_t block_size) {
  Vec factors = splat(1);
  for (int lane = 0; lane < kLanes && product.compression == Compression::kNibbles; ++lane) {
    factors[lane] = 1.0f / static_cast<float>(1 << (lane % kNibblesPerHalf * kNibbleBits));
  }
  float* sums = product.inputs + product.blocks * product.block_depth;
  for (int64_t block = 0; block < product.blocks; ++block) {
    const int64_t count = smaller(block_size, depth - block * block_size);
    Vec sum{};
    for (int64_t k = 0; k < product.block_depth; k += kLanes) {
      const Vec inputs = k < count ? load_up_to(row + block * block_size + k, count - k) : Vec{};
      store_up_to(product.inputs + block * product.block_depth + k, inputs * factors,
                  product.block_depth - k);
      sum += inputs;
    }
    sums[block] = sum_lanes(sum);
  }
}

// Adds the products of one group of rows, and returns the weights after it.
template <Compression kCompression>
LINNET_INLINE const uint8_t* multiply_group(Vec (&sums)[kChains][kVectors], const float* inputs,
                                            const uint8_t* weights) {
  constexpr int kBits = kCompression == Compression::kHalves  ? 16
                        : kCompression == Compression::kBytes ? 8
                                                              : 4;
  constexpr int kGroupBytes = kCompressedRowGroup * kColumns * kBits / 8;
  LINNET_UNROLL
  for (int line = 0; line < kGroupBytes; line += kCacheLine)
    __builtin_prefetch(weights + kPrefetchBytes + line);
  IntVec words[kVectors]{};
  LINNET_UNROLL
  for (int row = 0; row < kCompressedRowGroup; ++row) {
    const Vec input = splat(inputs[row]);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int element = row * kColumns + v * kLanes;
      Vec weight;
      if constexpr (kCompression == Compression::kHalves) {
        weight = load_half(reinterpret_cast<const uint16_t*>(weights) + element);
      } else if constexpr (kCompression == Compression::kBytes) {
        weight = to_float(load_int8(reinterpret_cast<const int8_t*>(weights) + element));
      } else {
        if (row == 0) words[v] = bits_of(load(reinterpret_cast<const float*>(weights) + element));
        if (row == kNibblesPerHalf) words[v] >>= kNibblesPerHalf * kNibbleBits;
        weight = to_float(words[v] & (0xf << (row % kNibblesPerHalf * kNibbleBits)));
      }
      sums[row % kChains][v] = mul_add(weight, input, sums[row % kChains][v]);
    }
  }
  return weights + kGroupBytes;
}

template <Compression kCompression>
void multiply_panels(const CompressedProduct product, const uint8_t* next, float* output, int64_t columns) {
  const float* block_sums = product.inputs + product.blocks * product.block_depth;
  for (int64_t column = 0; column < columns; column += kColumns) {
    float totals[kColumns];
    __builtin_memcpy(totals, next, sizeof(totals));
    next += sizeof(totals);
    const float* inputs = product.inputs;
    for (int64_t block = 0; block < product.blocks; ++block) {
      const auto* scales = reinterpret_cast<const float*>(next);
      next += 2 * sizeof(totals);
      constexpr int kFloatsAhead = kPrefetchBytes / sizeof(float);
      for (int line = 0; line < 2 * kColumns; line += kCacheLine / sizeof(float)) {
        __builtin_prefetch(scales + kFloatsAhead + line);
      }
      Vec sums[kChains][kVectors]{};
      for (const float* end = inputs + product.block_depth; inputs != end; inputs += kCompressedRowGroup) {
        next = multiply_group<kCompression>(sums, inputs, next);
      }
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Vec sum = sums[0][v] + sums[1][v];
        if constexpr (kCompression != Compression::kHalves) {
          sum = mul_add(load(scales + kColumns + v * kLanes), splat(-block_sums[block]), sum);
        }
        store(totals + v * kLanes, mul_add(sum, load(scales + v * kLanes), load(totals + v * kLanes)));
      }
    }
    for (int64_t i = 0; i < smaller<int64_t>(kColumns, columns - column); i += kLanes) {
      store_up_to(output + column + i, load(totals + i), columns - column - i);
    }
  }
}

void multiply(const CompressedProduct& product, const uint8_t* panels, float* output, int64_t columns) {
  switch (product.compression) {
    using enum Compression;
    case kHalves: return multiply_panels<kHalves>(product, panels, output, columns);
    case kBytes: return multiply_panels<kBytes>(product, panels, output, columns);
    case kNibbles: return multiply_panels<kNibbles>(product, panels, output, columns);
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(CompressedKernels){.panel_columns = kColumns, .prepare = prepare, .multiply = multiply};

}  // namespace linnet::cpu
