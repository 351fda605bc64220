#include "backend/layer_fusion.h"

#include <algorithm>
#include <numeric>

namespace linnet {
namespace {

bool is_like_output(const Dataflow& flow, const View& view, const Layer& layer) {
  return view.type == layer.output.type && flow.list().buffer(view).narrowed == layer.half();
}

// The instruction of an elementwise command that is just one, on tensors of the layer's own type.
const Elementwise::Instruction* single_instruction(const Dataflow& flow, const Command& command,
                                                   const Layer& layer) {
  const auto suits = [&](const View& view) { return is_like_output(flow, view, layer); };
  const auto* elementwise = command.as<Elementwise>();
  if (!elementwise || elementwise->program.size() != 1 || !suits(command.output()) ||
      !std::ranges::all_of(command.inputs, suits)) {
    return nullptr;
  }
  return &elementwise->program.front();
}

// An elementwise command may see a layer's dense `image` with its axes permuted or reshaped, as `seen`. This
// gives another of that command's operands as the layer would see it, if its channels are then consecutive.
std::optional<View> as_image(const View& image, const View& seen, const View& operand) {
  const Axes order = seen.stride_order();
  if (seen.buffer != image.buffer || seen.offset != image.offset ||
      seen.element_count() != image.element_count() || !image.is_dense() ||
      !seen.permuted(order).is_dense()) {
    return std::nullopt;
  }
  std::optional<View> result = operand.permuted(order).reshaped(image.shape);
  return result && has_consecutive_channels(*result) ? result : std::nullopt;
}

bool repeats_along(const View& view, int axis) { return view.size(axis) == 1 || view.stride(axis) == 0; }
bool repeats_over_pixels(const View& view) {
  return repeats_along(view, kRowAxis) && repeats_along(view, kColumnAxis);
}

// Extends the layer with `command`, which reads its output, if that fits the order of the epilogue.
bool fuse_follower(const Dataflow& flow, const Command& command, Layer& layer) {
  const Elementwise::Instruction* instruction = single_instruction(flow, command, layer);
  if (!instruction || layer.late_addend.present()) return false;
  const Opcode opcode = instruction->function.opcode;
  const View* own = &command.inputs[instruction->operands[0]];
  const View* other = operand_count(opcode) == 2 ? &command.inputs[instruction->operands[1]] : nullptr;
  if (opcode == Opcode::kAdd && own->buffer != layer.output.buffer) std::swap(own, other);
  if (own->buffer != layer.output.buffer || (other && other->buffer == own->buffer)) return false;

  const bool linear = !layer.activation && !layer.slopes.present();
  if (is_activation(opcode) && linear) {
    layer.activation = instruction->function;
  } else if (opcode == Opcode::kAdd) {
    (linear && !layer.addend.present() && !layer.depthwise() ? layer.addend : layer.late_addend) = *other;
  } else if (opcode == Opcode::kPRelu && !layer.slopes.present() && repeats_over_pixels(*other) &&
             repeats_along(*other, kImageAxis)) {
    layer.slopes = *other;
  } else {
    return false;
  }
  layer.output = command.output();
  return true;
}

// Where a command puts the mean over each image of `image`, as [N, 1, 1, C], if that is what it computes.
std::optional<View> means_of(const Command& command, const View& image) {
  const View& output = command.output();
  if (output.type != DataType::kFloat32 && output.type != image.type) return std::nullopt;
  if (const auto* pool = command.as<Pool>()) {
    const auto covers = [&](const Window& window, int axis) {
      return window.size == image.size(axis) && window.dilation == 1 && window.before == 0 &&
             output.size(axis) == 1;
    };
    const bool whole = pool->averages() && covers(pool->rows, kRowAxis) &&
                       covers(pool->columns, kColumnAxis) && same_elements(command.inputs[0], image) &&
                       has_consecutive_channels(output);
    return whole ? std::optional(output) : std::nullopt;
  }
  const auto* reduce = command.as<Reduce>();
  if (!reduce || reduce->kind != Reduce::Kind::kMean ||
      output.element_count() != image.size(kImageAxis) * image.size(kChannelAxis)) {
    return std::nullopt;
  }
  const std::optional<View> spread =
      as_image(image, command.inputs[0], output.broadcast_to(command.inputs[0].shape));
  if (!spread || !repeats_over_pixels(*spread)) return std::nullopt;
  return spread->sliced(kRowAxis, 0, 1).sliced(kColumnAxis, 0, 1);
}

// False only for images that are sure to be apart, as different channels of a concatenation are.
bool may_overlap(const View& output, const View& operand) {
  if (output.buffer != operand.buffer) return false;
  int64_t period = 0;
  for (const View* view : {&output, &operand}) {
    for (const int axis : {kImageAxis, kRowAxis, kColumnAxis}) {
      if (view->size(axis) > 1) period = std::gcd(period, view->stride(axis));
    }
  }
  if (period == 0 || !has_consecutive_channels(operand)) return true;
  const int64_t distance = ((operand.offset - output.offset) % period + period) % period;
  return distance < output.size(kChannelAxis) || distance + operand.size(kChannelAxis) > period;
}

}  // namespace

std::optional<int32_t> next_command(const Dataflow& flow, const Layer& layer) {
  return layer.output.is_dense() ? flow.sole_reader(layer.positions.back()) : std::nullopt;
}

std::optional<Follower> follower_of(const Dataflow& flow, const Layer& layer) {
  const std::optional<int32_t> position = next_command(flow, layer);
  if (!position || !flow.command(*position).as<Elementwise>()) return std::nullopt;
  Follower follower{*position, flow.command(*position)};
  const View seen = *std::ranges::find(follower.command.inputs, layer.output.buffer, &View::buffer);
  for (std::vector<View>* operands : {&follower.command.inputs, &follower.command.outputs}) {
    for (View& operand : *operands) {
      const std::optional<View> image = as_image(layer.output, seen, operand);
      if (!image || (operand.buffer == seen.buffer && operand != seen)) return std::nullopt;
      operand = *image;
    }
  }
  return follower;
}

void fuse_gate(const Dataflow& flow, Layer& layer) {
  if (layer.depthwise() || layer.transposed || !layer.pointwise() || layer.height() * layer.width() == 1)
    return;
  const std::optional<int32_t> position = flow.producer(layer.input.buffer);
  if (!position || flow.taken(*position) || flow.sole_reader(*position) != layer.positions.front()) return;
  const Command& command = flow.command(*position);
  const Elementwise::Instruction* instruction = single_instruction(flow, command, layer);
  if (!instruction || instruction->function.opcode != Opcode::kMul ||
      layer.weights.buffer == layer.input.buffer || layer.bias.buffer == layer.input.buffer) {
    return;
  }
  std::optional<View> input =
      as_image(layer.input, command.output(), command.inputs[instruction->operands[0]]);
  std::optional<View> gate =
      as_image(layer.input, command.output(), command.inputs[instruction->operands[1]]);
  if (!input || !gate) return;
  if (!repeats_over_pixels(*gate)) std::swap(input, gate);
  if (!repeats_over_pixels(*gate)) return;
  layer.input = *input;
  layer.gate = *gate;
  layer.positions.insert(layer.positions.begin(), *position);
}

void fuse_epilogue(const Dataflow& flow, Layer& layer) {
  while (const std::optional<Follower> follower = follower_of(flow, layer)) {
    if (!fuse_follower(flow, follower->command, layer)) return;
    layer.positions.push_back(follower->position);
  }
}

void fuse_means(Dataflow& flow, int32_t time, Layer& layer) {
  constexpr size_t kMostReaders = 8;
  const std::span<const int32_t> readers = flow.readers(layer.output.buffer);
  if (readers.size() > kMostReaders || flow.writers(layer.output.buffer).size() != 1) return;
  for (const int32_t position : readers) {
    if (position <= time || !flow.can_take(position, time)) continue;
    if (const std::optional<View> means = means_of(flow.command(position), layer.output)) {
      flow.take(position, time);
      layer.means = *means;
      layer.positions.push_back(position);
      return;
    }
  }
}

bool take_together(Dataflow& flow, std::span<const Layer> layers) {
  std::vector<int32_t> positions;
  for (const Layer& layer : layers) {
    // A step writes some of its output before it has read all of its operands.
    for (View Layer::* operand : kReadOperands) {
      if (may_overlap(layers.back().output, layer.*operand)) return false;
    }
    positions.insert(positions.end(), layer.positions.begin(), layer.positions.end());
  }
  for (size_t left = positions.size(); left > 0; --left) {
    if (!flow.can_take(positions[left - 1], positions.back())) {
      for (; left < positions.size(); ++left) flow.release(positions[left]);
      return false;
    }
    flow.take(positions[left - 1], positions.back());
  }
  return true;
}

}  // namespace linnet
