#include "backend/cpu/kernels/half/gemm.h"

#include "backend/cpu/kernels/dense/by_lane.h"
#include "backend/cpu/kernels/dense/tile.h"

namespace linnet::cpu {
namespace {

using Halves = float16x8_t;
constexpr int kHalfLanes = HalfKernels::kLanes;
constexpr int kRows = 6;

void narrow(float* data, int64_t count) {
  auto* halves = reinterpret_cast<uint8_t*>(data);
  for (int64_t i = 0; i < count; i += kLanes) {
    const float16x4_t narrowed = vcvt_f16_f32(load_up_to(data + i, count - i));
    // A single float has no room for a whole vector of halves.
    if (count == 1) return write_unaligned(halves, vget_lane_u16(vreinterpret_u16_f16(narrowed), 0));
    write_unaligned(halves + i * sizeof(uint16_t), narrowed);
  }
}

// Widens and stores the sums of pixels [first, first + rows), whose rows in `sums` are `width` apart.
[[gnu::noinline]] void finish(const Gemm& gemm, int64_t first, int64_t rows, const uint16_t* sums,
                              int width) {
  const Vec low = splat(gemm.low);
  const Vec high = splat(gemm.high);
  for (int64_t pixel = first; pixel < first + rows; ++pixel, sums += width) {
    float* output = gemm.output + pixel * gemm.output_stride;
    for (int channel = 0; channel < gemm.channels; channel += kLanes) {
      const int rest = gemm.channels - channel;
      Vec sum = load_half(sums + channel);
      if (gemm.bias) sum += load(gemm.bias + channel);
      if (gemm.addend) sum += load_up_to(gemm.addend + pixel * gemm.addend_stride + channel, rest);
      store_up_to(output + channel, clamp(sum, low, high), rest);
    }
  }
}

// A last tile that is short repeats its last pixel.
template <int kVectors>
[[gnu::noinline]] void multiply_tiles(const Gemm& gemm, const uint16_t* line, const uint16_t* panel) {
  constexpr int kWidth = kVectors * kHalfLanes;
  for (int64_t first = 0, column = 0; first < gemm.pixels; first += kRows) {
    const uint16_t* pixels[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      pixels[row] = line + column * gemm.input_stride;
      keep_in_register(pixels[row]);
      if (first + row + 1 < gemm.pixels && ++column == gemm.line_pixels) {
        column = 0;
        line += gemm.line_stride;
      }
    }
    Halves sums[kRows * kVectors] = {};
    Halves inputs[kRows];
    const uint16_t* weights = panel;
    for (const Segment* segment = gemm.segments; segment != gemm.segments_end; ++segment) {
      int64_t k = segment->begin;
      for (; k + kHalfLanes <= segment->end; k += kHalfLanes, weights += kHalfLanes * kWidth) {
        const Halves factors = load_in_order<Halves>(weights);
        LINNET_UNROLL
        for (int row = 0; row < kRows; ++row) inputs[row] = vreinterpretq_f16_u16(vld1q_u16(pixels[row] + k));
        add_lanes<kHalfLanes>(sums, inputs, factors, weights);
      }
#pragma GCC unroll 1
      for (; k < segment->end; ++k, weights += kWidth) {
        LINNET_UNROLL
        for (int row = 0; row < kRows; ++row)
          inputs[row] = vreinterpretq_f16_u16(vld1q_dup_u16(pixels[row] + k));
        add_lanes<1>(sums, inputs, load_in_order<Halves>(weights), weights);
      }
    }
    uint16_t spilled[kRows * kWidth];
    LINNET_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      vst1q_u16(spilled + i * kHalfLanes, vreinterpretq_u16_f16(sums[i]));
    }
    finish(gemm, first, smaller<int64_t>(kRows, gemm.pixels - first), spilled, kWidth);
  }
}

void multiply(const Gemm& gemm, const uint16_t* input, const uint16_t* weights) {
  if (gemm.channels <= kHalfLanes) return multiply_tiles<1>(gemm, input, weights);
  if (gemm.channels <= 2 * kHalfLanes) return multiply_tiles<2>(gemm, input, weights);
  multiply_tiles<kMostPanelVectors>(gemm, input, weights);
}

}  // namespace

LINNET_DEFINE_KERNELS(HalfKernels){.narrow = narrow, .multiply = multiply};

}  // namespace linnet::cpu
