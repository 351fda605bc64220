// Copies many runs of bytes of one length, which is too short to repay a call. Only for kernel files.
#pragma once

#include "backend/cpu/simd/vec.h"

namespace linnet::cpu {
namespace {

// Calls `loop` with a function `copy(to, from)`. It moves the largest pieces that fit, of which the last may
// overlap the one before.
template <int kPiece = sizeof(Vec)>
LINNET_INLINE void with_short_copy(int64_t bytes, const auto& loop) {
  if constexpr (kPiece > 1) {
    if (bytes < kPiece) return with_short_copy<kPiece / 2>(bytes, loop);
  }
  loop([last = bytes - kPiece](uint8_t* to, const uint8_t* from) {
    if constexpr (kPiece == sizeof(Vec)) {
      for (int64_t at = 0; at < last; at += kPiece) write_unaligned(to + at, read_unaligned<Vec>(from + at));
      write_unaligned(to + last, read_unaligned<Vec>(from + last));
    } else {
      __builtin_memcpy(to, from, kPiece);
      __builtin_memcpy(to + last, from + last, kPiece);
    }
  });
}

}  // namespace
}  // namespace linnet::cpu
