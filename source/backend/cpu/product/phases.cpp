#include "backend/cpu/product/phases.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "geometry/phase.h"

namespace linnet::cpu {
namespace {

// Narrows a transposed layer to the outputs along `axis` that are `first` past a multiple of the stride.
void keep_phase(Layer& layer, ImageAxis axis, int64_t first) {
  Window& window = axis == kRowAxis ? layer.rows : layer.columns;
  const int tap_axis = axis == kRowAxis ? kTapRowAxis : kTapColumnAxis;
  const int64_t outputs = divide_up(layer.output.size(axis) - first, window.stride);
  for (View Layer::* operand : kOutputSide) {
    View& view = layer.*operand;
    if (view.present()) view = view.sliced(axis, first, outputs, window.stride);
  }

  const std::optional<Phase> phase = Phase::of(window, first);
  if (!phase) {
    // No tap reaches these outputs, so they are sums over no channels.
    layer.weights = layer.weights.sliced(tap_axis, 0, 1).sliced(kDepthAxis, 0, 0);
    layer.input = layer.input.sliced(kChannelAxis, 0, 0);
    layer.groups = 1;
    window = {};
    return;
  }
  layer.weights = phase->taps_of(layer.weights, tap_axis);
  window = phase->window;
}

// Appends the ordinary convolutions that make up a transposed one.
void add_phases(const Layer& layer, std::vector<Layer>& phases) {
  for (int64_t row = 0; row < std::min(layer.rows.stride, layer.height()); ++row) {
    for (int64_t column = 0; column < std::min(layer.columns.stride, layer.width()); ++column) {
      Layer& phase = phases.emplace_back(layer);
      phase.transposed = false;
      keep_phase(phase, kRowAxis, row);
      keep_phase(phase, kColumnAxis, column);
    }
  }
}

// The part of a transposed layer that makes `count` output columns from `first` on.
Layer some_columns(Layer layer, int64_t first, int64_t count) {
  for (View Layer::* operand : kOutputSide) {
    View& view = layer.*operand;
    if (view.present()) view = view.sliced(kColumnAxis, first, count);
  }
  layer.columns.before += first;
  return layer;
}

// Whether so many channels fill at most one vector of eight floats, or a few with some lanes to spare.
bool leaves_lanes_idle(int64_t channels) {
  constexpr int64_t kUsualLanes = 8;
  constexpr int64_t kFewVectors = 4;
  return channels <= kUsualLanes || (channels < kFewVectors * kUsualLanes && channels % kUsualLanes != 0);
}

// A transposed layer with few channels would leave many lanes idle in each phase, so neighbouring output
// columns become the channels of one wide pixel. They must read the very same inputs: a weight of zero would
// still let a NaN through. That holds for each stride's worth of columns, if the padding, the width and the
// window are all multiples of the stride.
std::optional<Layer> with_wide_pixels(const CommandList& list, Layer layer) {
  // The new weights are made for each plan.
  constexpr int64_t kMostWeights = 1 << 21;
  const Window& window = layer.columns;
  if (window.stride == 1 || window.dilation != 1 || window.size % window.stride != 0 || layer.width() == 0 ||
      layer.groups != 1 || !leaves_lanes_idle(layer.channels()) || !has_constant_weights(layer, list) ||
      layer.weights.type.quantized() || layer.scales.present() ||
      layer.weights.element_count() > kMostWeights) {
    return std::nullopt;
  }
  const Shape shape{layer.images(), layer.height(), layer.width() / window.stride,
                    layer.channels() * window.stride};
  for (View Layer::* operand : kOutputSide) {
    if (!(layer.*operand).present()) continue;
    const std::optional<View> wide = (layer.*operand).reshaped(shape);
    if (!wide || !has_consecutive_channels(*wide)) return std::nullopt;
    layer.*operand = *wide;
  }
  return layer;
}

// Gives such a layer its new weights. Tap shift * stride + phase becomes tap `shift` of that phase's filters.
Status widen_filters(CommandList& list, Layer& layer) {
  const int64_t stride = layer.columns.stride;
  const int64_t shifts = layer.columns.size / stride;
  const int64_t channels = layer.channels() / stride;
  const View& weights = layer.weights;
  const int64_t depth = weights.size(kDepthAxis);
  LINNET_ASSIGN(const auto wide,
                list.constant(DataType::kFloat32, {1, layer.channels(), layer.rows.size, shifts, depth}));
  LINNET_ASSIGN(const auto bias, list.constant(DataType::kFloat32, {layer.channels()}));
  const auto read = [&](const View& view, int64_t offset) {
    return static_cast<float>(number_at(view.type, list.buffer(view).data.data(), view.offset + offset));
  };
  auto* next = reinterpret_cast<float*>(wide.data);
  for (int64_t filter = 0; filter < layer.channels(); ++filter) {
    const int64_t channel = filter % channels;
    if (layer.bias.present())
      reinterpret_cast<float*>(bias.data)[filter] = read(layer.bias, channel * layer.bias.stride(0));
    for (int64_t place = 0; place < layer.rows.size * shifts; ++place) {
      const int64_t first = channel * weights.stride(kFilterAxis) +
                            place / shifts * weights.stride(kTapRowAxis) +
                            (place % shifts * stride + filter / channels) * weights.stride(kTapColumnAxis);
      for (int64_t i = 0; i < depth; ++i) *next++ = read(weights, first + i * weights.stride(kDepthAxis));
    }
  }
  layer.weights = wide.view;
  layer.bias = bias.view;
  layer.columns = {.size = shifts, .before = layer.columns.before / stride};
  return {};
}

}  // namespace

Result<std::vector<Layer>> phases_of(CommandList& list, const Layer& layer) {
  const int64_t stride = layer.columns.stride;
  const int64_t first = std::min((stride - layer.columns.before % stride) % stride, layer.width());
  const int64_t end = first + (layer.width() - first) / stride * stride;
  std::vector<Layer> phases;
  if (std::optional<Layer> middle = with_wide_pixels(list, some_columns(layer, first, end - first))) {
    LINNET_TRY(widen_filters(list, *middle));
    add_phases(*middle, phases);
    add_phases(some_columns(layer, 0, first), phases);
    add_phases(some_columns(layer, end, layer.width() - end), phases);
  } else {
    add_phases(layer, phases);
  }
  return phases;
}

}  // namespace linnet::cpu
