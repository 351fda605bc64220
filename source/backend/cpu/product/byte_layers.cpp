// Decides how each MatMul, Conv and DepthwiseConv of 8-bit inputs runs, and with which of its neighbours.
#include "backend/cpu/kernels/list.h"
#include "backend/cpu/product/commands.h"
#include "backend/cpu/product/steps.h"
#include "backend/cpu/tensor/byte_types.h"
#include "backend/layer_fusion.h"

namespace linnet::cpu {
namespace {

// Kernels find an image's sides by comparing offsets, for which its pixels must lie apart and in order.
bool has_direct_input(const Command& command) {
  const View& input = command.inputs[kInput];
  if (!has_consecutive_channels(input) || input.extent().first != input.offset) return false;
  if (command.as<MatMul>()) return matrices_as_images(input).has_value();
  return input.size(kColumnAxis) == 1 || input.stride(kColumnAxis) != 0;
}

bool has_even_pixels(const View& output) {
  return output.reshaped({output.element_count() / output.size(-1), output.size(-1)}).has_value();
}

// Extends the layer with the arithmetic that alone reads its results. Those are still rounded to their own
// type first, so fusing the two changes no bit.
std::optional<Arithmetic> fuse_residual(Schedule& schedule, Layer& layer) {
  const std::optional<Follower> follower = follower_of(schedule, layer);
  std::optional<Arithmetic> arithmetic = follower ? arithmetic_of(follower->command) : std::nullopt;
  if (!arithmetic || layer.groups != 1) return std::nullopt;
  if (arithmetic->inputs[0].buffer != layer.output.buffer) arithmetic->swap_inputs();
  const auto& [own, other] = arithmetic->inputs;
  if (own.buffer != layer.output.buffer || own.type.data != layer.output.type.data ||
      other.buffer == own.buffer || !other.is_dense() || !arithmetic->output.is_dense()) {
    return std::nullopt;
  }
  Layer longer = layer;
  longer.late_addend = other;
  longer.output = arithmetic->output;
  longer.positions.push_back(follower->position);
  if (!take_together(schedule, std::span(&longer, 1))) return std::nullopt;
  layer = std::move(longer);
  return arithmetic;
}

// The layer has its epilogue of floats, if one step can carry that out.
Status add_dynamic_layer(Schedule& schedule, Layer layer, bool staged) {
  if (!staged) {
    Layer longer = layer;
    fuse_epilogue(schedule, longer);
    const auto is_even = [&](View Layer::* operand) {
      return !(longer.*operand).present() || has_even_pixels(longer.*operand);
    };
    if (std::ranges::all_of(kOutputSide, is_even) && take_together(schedule, std::span(&longer, 1)))
      layer = std::move(longer);
  }
  merge_pixels(layer);
  auto dynamic = std::make_unique<DynamicQuantization>(schedule, layer);
  LINNET_TRY(schedule.list().status());
  layer = dynamic->layer_of_bytes(std::move(layer));
  return add_byte_product_step(schedule, layer.positions.back(), layer, Requantization(schedule, layer), {},
                               std::move(dynamic));
}

}  // namespace

bool is_byte_layer(const Command& command, const CommandList& list) {
  const auto* matmul = command.as<MatMul>();
  if (!matmul && !command.as<Conv>() && !command.as<DepthwiseConv>()) return false;
  const View& input = command.inputs[kInput];
  const View& weights = command.inputs[kWeights];
  const View& scales = command.inputs[kScales];
  const View& zero_points = command.inputs[kZeroPoints];
  const ElementType output = command.output().type;
  const bool has_bytes = is_quantized_byte(input.type) || input_block_of(command) == kWholeInput;
  if (!has_bytes || input.element_count() == 0) return false;
  if (!is_quantized_byte(output) && output != DataType::kFloat32) return false;
  if (scales.present() ? !is_byte(weights.type.data) || !list.is_constant(scales)
                       : !is_quantized_byte(weights.type)) {
    return false;
  }
  if (zero_points.present() && (!list.is_constant(zero_points) || !is_integer(zero_points.type.data)))
    return false;
  if (matmul && scales.present() && scales.size(0) != 1) return false;
  return (matmul ? weights.size(-2) : weights.element_count() / weights.size(0)) <= kMostProductDepth;
}

Status add_byte_layer(const Site& site) {
  Schedule& schedule = site.schedule;
  Command command = site.command;
  const bool dynamic = input_block_of(command) == kWholeInput;
  command.inputs[kInput] = site.input(command.inputs[kInput], !dynamic && has_direct_input(command));
  command.inputs[kWeights] = site.input(command.inputs[kWeights], has_direct_weights(command));
  command.outputs[0] =
      site.output(command.output(), has_direct_output(command) && has_even_pixels(command.output()));
  LINNET_TRY(site.list().status());
  Layer layer = make_layer(command, site.position());
  if (dynamic) return add_dynamic_layer(schedule, std::move(layer), command.outputs != site.command.outputs);
  if (layer.input.size(kColumnAxis) == 1) layer.input.strides[kColumnAxis] = 1;

  if (suits_byte_depthwise(schedule, layer)) return add_byte_depthwise_step(schedule, site.position(), layer);
#if defined(LINNET_BUILDS_BYTE_WINOGRAD)
  if (suits_byte_winograd(schedule, layer)) return add_byte_winograd_step(schedule, site.position(), layer);
#endif
  const Requantization requantization(schedule, layer);
  const bool staged = command.inputs != site.command.inputs || command.outputs != site.command.outputs;
  const std::optional<Arithmetic> residual = staged ? std::nullopt : fuse_residual(schedule, layer);
  merge_pixels(layer);
  return add_byte_product_step(schedule, layer.positions.back(), layer, requantization, residual);
}

}  // namespace linnet::cpu
