#include "backend/layer.h"

#include <algorithm>

#include "base/block_types.h"

namespace linnet {
bool Layer::padded() const {
  return rows.leaves(input.size(kRowAxis), height()) || columns.leaves(input.size(kColumnAxis), width());
}

bool Layer::pointwise() const {
  const auto stays = [](const Window& window) {
    return window.size == 1 && window.stride == 1 && window.before == 0;
  };
  return stays(rows) && stays(columns) && input.size(kRowAxis) == height() &&
         input.size(kColumnAxis) == width();
}

bool Layer::is_plain_3x3() const {
  const auto plain = [](const Window& window) {
    return window.size == 3 && window.stride == 1 && window.dilation == 1;
  };
  return plain(rows) && plain(columns) && groups == 1 && !transposed;
}

bool has_constant_weights(const Layer& layer, const CommandList& list) {
  return std::ranges::all_of(std::array{&layer.weights, &layer.bias, &layer.scales, &layer.zero_points},
                             [&](const View* view) { return !view->present() || list.is_constant(*view); });
}

std::optional<View> matrices_as_images(const View& matrices) {
  int64_t batch = 1;
  for (int axis = 0; axis < matrices.rank() - 2; ++axis) batch *= matrices.size(axis);
  return matrices.reshaped({batch, 1, matrices.size(-2), matrices.size(-1)});
}

Layer make_layer(const Command& command, int32_t position) {
  if (const auto* pool = command.as<Pool>()) {
    const int64_t channels = command.output().size(kChannelAxis);
    return {.input = command.inputs[kInput],
            .output = command.output(),
            .weights = {.shape = {1, channels, pool->rows.size, pool->columns.size, 1}},
            .rows = pool->rows,
            .columns = pool->columns,
            .groups = channels,
            .maximum = true,
            .positions = {position}};
  }
  Layer layer{.input = command.inputs[kInput],
              .output = command.output(),
              .weights = command.inputs[kWeights],
              .bias = command.inputs[kBias],
              .scales = command.inputs[kScales],
              .zero_points = command.inputs[kZeroPoints],
              .input_block = input_block_of(command),
              .positions = {position}};
  if (const auto* product = command.as<MatMul>()) {
    layer.input = *matrices_as_images(layer.input);
    layer.output = *matrices_as_images(layer.output);
    // [sets, 1, K, N] becomes [sets, N, 1, 1, K].
    const View weights = matrices_as_images(layer.weights)->with_axis_moved(3, 1).with_axis_inserted(2);
    layer.weights = weights.stride(kSetAxis) == 0 ? weights.sliced(kSetAxis, 0, 1) : weights;
    const DataType type = weights.type.data;
    layer.block_size = is_block_type(type) ? block_type(type).block_length : product->block_size;
    layer.activation = product->activation;
    return layer;
  }
  layer.weights = layer.weights.with_axis_inserted(kSetAxis);
  if (const auto* conv = command.as<Conv>()) {
    layer.rows = conv->rows;
    layer.columns = conv->columns;
    layer.groups = conv->groups;
    layer.transposed = conv->transposed;
    layer.activation = conv->activation;
  } else {
    const auto& depthwise = *command.as<DepthwiseConv>();
    layer.rows = depthwise.rows;
    layer.columns = depthwise.columns;
    layer.groups = layer.channels();
    layer.activation = depthwise.activation;
  }
  return layer;
}

void turn_column_into_row(Layer& layer) {
  if (layer.width() != 1 || layer.height() == 1 || !has_consecutive_channels(layer.input)) return;
  for (View Layer::* operand : kImageOperands) {
    View& view = layer.*operand;
    if (view.present()) view = view.with_axis_moved(kRowAxis, kColumnAxis);
  }
  layer.weights = layer.weights.with_axis_moved(kTapRowAxis, kTapColumnAxis);
  std::swap(layer.rows, layer.columns);
}

bool reshape_pixels(Layer& layer, int64_t images, int64_t height, int64_t width) {
  const bool images_differ = layer.gate.present() || layer.weights.size(kSetAxis) > 1;
  if (!layer.pointwise() || layer.means.present() || (images_differ && images != layer.images()))
    return false;
  const auto reshaped = [&](const View& view) {
    return view.reshaped({images, height, width, view.size(kChannelAxis)});
  };
  for (View Layer::* operand : kImageOperands) {
    if ((layer.*operand).present() && !reshaped(layer.*operand)) return false;
  }
  if (!has_consecutive_channels(layer.input) && reshaped(layer.input)->stride(kColumnAxis) != 1) return false;
  for (View Layer::* operand : kImageOperands) {
    if ((layer.*operand).present()) layer.*operand = *reshaped(layer.*operand);
  }
  return true;
}

void merge_pixels(Layer& layer) {
  if (layer.width() > 1 && layer.width() == layer.pixels()) return;
  if (!reshape_pixels(layer, 1, 1, layer.pixels()))
    reshape_pixels(layer, layer.images(), 1, layer.height() * layer.width());
}

}  // namespace linnet
