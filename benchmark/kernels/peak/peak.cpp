#include "peak.h"

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// Enough to cover the latency of every multiplier, and few enough to stay in registers.
constexpr int kChains = kRegisters * 3 / 4;
constexpr int kStreams = 8;

template <int kCount>
LINNET_INLINE float total(const Vec (&parts)[kCount]) {
  Vec sum{};
  LINNET_UNROLL
  for (const Vec part : parts) sum += part;
  return sum_lanes(sum);
}

float multiply_add(int64_t rounds, float factor) {
  Vec chains[kChains];
  LINNET_UNROLL
  for (int i = 0; i < kChains; ++i) chains[i] = splat(factor / static_cast<float>(i + 1));
  const Vec other = splat(factor);
  for (; rounds > 0; --rounds) {
    LINNET_UNROLL
    for (Vec& chain : chains) chain = kHasFma ? mul_add(other, other, chain) : chain * other + other;
  }
  return total(chains);
}

float read(const float* data, int64_t count) {
  Vec sums[kStreams] = {};
  for (const float* at = data; at < data + count; at += kStreams * kLanes) {
    LINNET_UNROLL
    for (int i = 0; i < kStreams; ++i) sums[i] += load(at + i * kLanes);
  }
  return total(sums);
}

void write(float* data, int64_t count) {
  for (float* at = data; at < data + count; at += kStreams * kLanes) {
    LINNET_UNROLL
    for (int i = 0; i < kStreams; ++i) store(at + i * kLanes, splat(1));
  }
}

}  // namespace

LINNET_DEFINE_KERNELS(PeakKernels){
    .multiply_adds_per_round = kChains * kLanes,
    .multiply_add = multiply_add,
    .read = read,
    .write = write,
};

}  // namespace linnet::cpu
