// Padding, as copies into the slices of one temporary.
#pragma once

#include "geometry/command_list.h"

namespace linnet::ops {

enum class PadMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric, kWrap };

struct Padding {
  // The cells to add on each side of each axis. A negative number crops, before anything is added.
  std::array<int64_t, kMaxRank> before{};
  std::array<int64_t, kMaxRank> after{};
  PadMode mode = PadMode::kConstant;
  // For kConstant: a view of rank 0. If it is absent, the cells are the real number 0.
  View value{};
};

// The result has the type and memory order of `x`, and is a view of it if nothing is added.
Result<View> pad(CommandList& commands, const View& x, const Padding& padding);

}  // namespace linnet::ops
