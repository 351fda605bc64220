#include "convert/quantize/filter_layout.h"

#include "base/data_types.h"
#include "convert/quantize/weights.h"

namespace linnet {

FilterLayout FilterLayout::of(const Graph& graph, const Node& node, const Shape& input) {
  const Shape& shape = *graph.values[node.inputs[kWeightsInput]].shape;
  const bool is_matrix = node.op == "MatMul";
  const bool taps_last = is_matrix || node.attributes.get_bool("channels_first");
  const bool filters_first = weights_of(graph, node).front().channel_axis == 0;
  FilterLayout layout;
  layout.filters = shape[filters_first ? 0 : 1];
  layout.channels = shape[!filters_first ? 0 : taps_last ? 1 : shape.rank() - 1];
  layout.taps = shape.element_count() / layout.filters / layout.channels;
  if (!is_matrix)
    layout.groups = input[input.rank() - 1 - axes_after_channels(graph, node)] / layout.channels;
  layout.filter_stride = filters_first ? layout.depth() : layout.taps;
  layout.channel_stride = !filters_first ? layout.filters * layout.taps : taps_last ? layout.taps : 1;
  layout.tap_stride = taps_last ? 1 : layout.channels;
  return layout;
}

void FilterLayout::read(const Value& weights, int64_t filter, std::span<float> to) const {
  const std::byte* data = weights.constant->data();
  const bool is_float32 = weights.type.data == DataType::kFloat32;
  for (int64_t channel = 0; channel < channels; ++channel) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t at = index(filter, channel, tap);
      to[channel * taps + tap] = is_float32 ? reinterpret_cast<const float*>(data)[at]
                                            : static_cast<float>(load_real(weights.type.data, data, at));
    }
  }
}

int axes_after_channels(const Graph& graph, const Node& node) {
  const int spatial_axes = graph.values[node.inputs[kWeightsInput]].shape->rank() - 2;
  return node.attributes.get_bool("channels_first") ? spatial_axes : 0;
}

}  // namespace linnet
