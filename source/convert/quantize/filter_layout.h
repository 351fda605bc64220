// A layer's weights as filters, one for each output channel, however its operator stores them.
#pragma once

#include "graph/graph.h"

namespace linnet {

struct FilterLayout {
  // For a layer with constant weights, whose input has that shape.
  static FilterLayout of(const Graph& graph, const Node& node, const Shape& input);

  bool operator==(const FilterLayout&) const = default;

  int64_t depth() const { return channels * taps; }
  int64_t group_of(int64_t filter) const { return filter / (filters / groups); }
  bool is_depthwise() const { return channels == 1 && groups > 1; }
  // Where a weight is stored.
  int64_t index(int64_t filter, int64_t channel, int64_t tap) const {
    return filter * filter_stride + channel * channel_stride + tap * tap_stride;
  }
  // Gives the weights of a filter from a float constant, with each channel's taps together.
  void read(const Value& weights, int64_t filter, std::span<float> to) const;

  int64_t filters = 0;
  int64_t groups = 1;
  // Those that one filter reads.
  int64_t channels = 0;
  // The cells of its window.
  int64_t taps = 1;
  int64_t filter_stride = 0;
  int64_t channel_stride = 0;
  int64_t tap_stride = 0;
};

// How many axes follow that of the channels in a layer's result, and also in its input unless that is
// transposed.
int axes_after_channels(const Graph& graph, const Node& node);

}  // namespace linnet
