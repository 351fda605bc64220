#include "backend/cpu/product/byte_fusion.h"

#include <cmath>

#include "backend/cpu/product/method.h"
#include "backend/cpu/tensor/byte_types.h"
#include "backend/layer_fusion.h"

namespace linnet::cpu {
namespace {

// Whether the command is that one instruction, from float32 to quantized bytes.
bool converts_by(const Command& command, Opcode opcode) {
  const auto* elementwise = command.as<Elementwise>();
  return elementwise != nullptr && elementwise->program.size() == 1 &&
         elementwise->program[0].function.opcode == opcode &&
         elementwise->program[0].type == DataType::kFloat32 &&
         std::ssize(command.inputs) == operand_count(opcode) && is_quantized_byte(command.output().type) &&
         std::ranges::all_of(command.inputs,
                             [](const View& view) { return view.type == DataType::kFloat32; });
}

// What a follower multiplies each channel of `own` by, if that is a positive constant. Otherwise empty.
std::vector<float> gains_of(const Command& command, const View& own, const CommandList& list) {
  if (!converts_by(command, Opcode::kMul)) return {};
  const auto& operands = command.as<Elementwise>()->program[0].operands;
  const View& other = command.inputs[command.inputs[0].buffer == own.buffer ? 1 : 0];
  const auto [first, end] = other.extent();
  if (operands[0] == operands[1] || !list.is_constant(other) || end - first != other.size(kChannelAxis))
    return {};
  const auto* numbers = reinterpret_cast<const float*>(list.buffer(other).data.data());
  std::vector<float> gains(numbers + first, numbers + end);
  const auto suits = [](float gain) { return gain > 0 && std::isfinite(gain); };
  return std::ranges::all_of(gains, suits) ? gains : std::vector<float>();
}

void fuse_residual(const Schedule& schedule, ByteLayer& fused) {
  Layer& layer = fused.layer;
  const std::optional<Follower> follower = follower_of(schedule, layer);
  std::optional<Arithmetic> arithmetic = follower ? arithmetic_of(follower->command) : std::nullopt;
  if (!arithmetic || layer.groups != 1) return;
  if (arithmetic->inputs[0].buffer != layer.output.buffer) arithmetic->swap_inputs();
  const auto& [own, other] = arithmetic->inputs;
  if (own.buffer != layer.output.buffer || own.type.data != layer.output.type.data ||
      other.buffer == own.buffer || !other.is_dense() || !arithmetic->output.is_dense()) {
    return;
  }
  layer.late_addend = other;
  layer.output = arithmetic->output;
  layer.positions.push_back(follower->position);
  fused.residual = arithmetic;
}

ByteLayer with_gains(const Schedule& schedule, Layer layer, std::vector<float> gains) {
  Requantization requantization(schedule, layer, std::move(gains));
  layer.activation.reset();
  return {std::move(layer), std::move(requantization)};
}

}  // namespace

bool has_even_pixels(const View& image) {
  return image.reshaped({image.element_count() / image.size(-1), image.size(-1)}).has_value();
}

ByteLayer byte_layer_alone(const Schedule& schedule, const Layer& layer) {
  return with_gains(schedule, layer, {});
}

ByteLayer byte_layer_with_conversion(const Schedule& schedule, Layer layer) {
  std::vector<float> gains;
  const std::optional<Follower> follower =
      layer.output.type == DataType::kFloat32 ? follower_of(schedule, layer) : std::nullopt;
  if (follower && has_even_pixels(follower->command.output())) {
    gains = gains_of(follower->command, layer.output, schedule.list());
    if (!gains.empty() || converts_by(follower->command, Opcode::kCast)) {
      layer.output = follower->command.output();
      layer.positions.push_back(follower->position);
    }
  }
  return with_gains(schedule, std::move(layer), std::move(gains));
}

void fuse_byte_followers(const Schedule& schedule, ByteLayer& fused) {
  if (fused.layer.output.type.quantized()) return fuse_residual(schedule, fused);
  if (!fused.layer.activation)
    fused.layer.activation = fused.requantization.give_up_activation(schedule.machine());
  Layer longer = fused.layer;
  fuse_epilogue(schedule, longer);
  const auto is_even = [&](View Layer::* operand) {
    return !(longer.*operand).present() || has_even_pixels(longer.*operand);
  };
  if (std::ranges::all_of(kOutputSide, is_even)) fused.layer = std::move(longer);
}

void fuse_input_conversion(const Schedule& schedule, ByteLayer& fused) {
  Layer& layer = fused.layer;
  const View bytes = layer.input;
  const std::optional<int32_t> position = schedule.producer(bytes.buffer);
  if (!position || schedule.taken(*position) || schedule.sole_reader(*position) != layer.positions.front() ||
      !layer.pointwise() || layer.groups != 1 || !bytes.is_dense() || layer.weights.buffer == bytes.buffer ||
      layer.bias.buffer == bytes.buffer) {
    return;
  }
  const Command& cast = schedule.command(*position);
  if (!converts_by(cast, Opcode::kCast) || cast.output().type != bytes.type) return;
  const Axes order = cast.output().stride_order();
  const View source = cast.inputs[0].permuted(order);
  if (!source.is_dense() || !cast.output().permuted(order).is_dense() ||
      cast.output().offset != bytes.offset || source.element_count() != bytes.element_count()) {
    return;
  }
  // At the end of other arithmetic, the conversion spares those floats from being stored at all.
  const std::optional<int32_t> before = schedule.producer(source.buffer);
  if (before && !schedule.taken(*before) && schedule.command(*before).as<Elementwise>() &&
      schedule.sole_reader(*before) == position) {
    return;
  }
  const bool is_signed = Method(schedule, layer, layer.pixels()).packer->signed_inputs;
  fused.converted = with_sign(bytes.type, is_signed);
  fused.requantization.take_bytes(is_signed);
  layer.input = *source.reshaped(bytes.shape);
  layer.positions.insert(layer.positions.begin(), *position);
}

}  // namespace linnet::cpu
