// Fetches pixels ahead of the depthwise kernels. Only kernel files may include this header.
//
// Those kernels take a few neighbouring pixels one vector of channels at a time, which is an order that the
// processor does not foresee. So with each vector they fetch a share of the next few pixels, in the order of
// memory.
#pragma once

#include "backend/cpu/kernels/dense/depthwise.h"
#include "backend/cpu/kernels/dense/tile.h"

namespace linnet::cpu {
namespace {

// On a phone, it would not be worth its size.
constexpr bool kPrefetchesPixels = !kNeon;

// The share of the vector at `channel`, of the pixels that follow those from `first` on.
LINNET_INLINE void prefetch_next_pixels(const Depthwise& job, const Real* first, int64_t pixels,
                                        int64_t stride, int64_t channel) {
  int64_t offset = pixels * channel;
  if (stride != job.channels)
    offset += static_cast<uint32_t>(offset) / static_cast<uint32_t>(job.channels) * (stride - job.channels);
  auto line = reinterpret_cast<uintptr_t>(first) + (pixels * stride + offset) * sizeof(Real);
  for (const uintptr_t end = line + pixels * sizeof(Vec); line < end; line += kCacheLineBytes)
    prefetch_to_level2(line);
}

}  // namespace
}  // namespace linnet::cpu
