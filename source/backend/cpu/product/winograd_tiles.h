// The sizes of Winograd's tiles, which are named by the side of their outputs: 2, 4 or 6. Those of a line
// have one size.
#pragma once

#include "backend/cpu/kernels/dense/winograd.h"
#include "backend/layer.h"
#include "base/arithmetic.h"

namespace linnet::cpu::winograd {

inline constexpr int kTaps = 3;
inline constexpr int kLargestSide = 8;

// The side of the inputs that a tile reads.
inline int64_t side_of(int tile) { return tile + kTaps - 1; }
inline int64_t points_of(int tile) { return side_of(tile) * side_of(tile); }

inline int64_t tile_count(const Layer& layer, int tile) {
  return layer.images() * divide_up(layer.height(), tile) * divide_up(layer.width(), tile);
}

// The place of a tile in the kernels' tables.
inline int entry_of(int tile) { return tile / 2 - 1; }

// How the taps of a line are divided into sets of kLineOutputs.
struct LineTaps {
  explicit LineTaps(int64_t taps)
      : sets(divide_up<int64_t>(taps - 1, kLineOutputs)), has_fifth(taps % kLineOutputs == 1) {}

  // The products that a tile takes, for each pair of channels.
  int64_t points() const { return sets * (kLinePoints - 1) + (has_fifth ? 1 : 0); }

  int64_t sets;
  // Whether the last set has a tap more. Only that one needs the last point.
  bool has_fifth;
};

}  // namespace linnet::cpu::winograd
