// How a float tensor is held in int8.
//
// A tensor has one scale, so a channel with small numbers would get few of its levels. The int8 tensor may
// therefore hold each channel times a gain. Layers that read it have weights that divide by the gains again.
#pragma once

#include "base/function_ref.h"
#include "geometry/shapes.h"
#include "graph/graph.h"

namespace linnet {

// An axis is known by how many follow it, which broadcasting does not change.
inline constexpr int kNoChannels = -1;

struct Encoding {
  ValueType type{};
  // Positive numbers, or none.
  std::vector<float> gains{};
  int axes_after_channels = kNoChannels;
};

// 0 if the shape has no such axis.
inline int64_t channel_count(const Shape& shape, int axes_after_channels) {
  const int axis = shape.rank() - 1 - axes_after_channels;
  return axes_after_channels != kNoChannels && axis >= 0 ? shape[axis] : 0;
}

}  // namespace linnet
