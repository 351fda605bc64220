#include "convert/quantize/constants.h"

#include <cmath>

#include "base/data_types.h"
#include "base/status.h"
#include "convert/quantize/channel_groups.h"
#include "convert/quantize/weights.h"
#include "convert/simplify/rewriter.h"
#include "ops/op.h"

namespace linnet {
namespace {

ValueId add_value(Graph& graph, Value value) {
  graph.values.push_back(std::move(value));
  return static_cast<ValueId>(graph.values.size() - 1);
}

// An optional input as one number for each of `count` channels on its last axis, if it is a float constant.
std::optional<std::vector<float>> per_channel(const Graph& graph, const Node& node, size_t input,
                                              size_t count, float if_absent) {
  std::vector<float> numbers(count, if_absent);
  if (input_of(node, input) == kNoValue) return numbers;
  const Value& value = graph.values[node.inputs[input]];
  if (!value.constant || !is_float(value.type.data) || value.shape->rank() > 1) return std::nullopt;
  const int64_t given = value.shape->element_count();
  if (given != 1 && given != std::ssize(numbers)) return std::nullopt;
  for (int64_t channel = 0; channel < std::ssize(numbers); ++channel)
    numbers[channel] =
        static_cast<float>(load_real(value.type.data, value.constant->data(), channel % given));
  return numbers;
}

Status set_input(Graph& graph, Node& node, size_t input, std::span<const float> numbers) {
  node.inputs.resize(std::max(node.inputs.size(), input + 1), kNoValue);
  LINNET_ASSIGN(node.inputs[input], add_channel_constant(graph, numbers));
  return {};
}

std::vector<float> times(std::vector<float> numbers, std::span<const float> gains) {
  std::ranges::transform(numbers, gains, numbers.begin(), std::multiplies());
  return numbers;
}

Result<bool> absorb_in_layer(Graph& graph, Node& layer, const Encoding& encoding) {
  const std::vector<WeightsUse> uses = weights_of(graph, layer);
  if (uses.empty() || encoding.axes_after_channels != axes_after_channels(graph, layer)) return false;
  Value weights = graph.values[layer.inputs[kWeightsInput]];
  Quantization& quantization = weights.type.quantization;
  const auto bias = per_channel(graph, layer, kBiasInput, encoding.gains.size(), 0);
  if (!bias || !commutes_with_gains(layer.attributes.get_string("activation"), layer) ||
      quantization.scales.size() != encoding.gains.size() || quantization.axis != uses.front().channel_axis) {
    return false;
  }
  quantization.scales = times(quantization.scales, encoding.gains);
  if (!std::ranges::all_of(quantization.scales, [](float scale) { return std::isnormal(scale); }))
    return false;
  layer.inputs[kWeightsInput] = add_value(graph, std::move(weights));
  LINNET_TRY(set_input(graph, layer, kBiasInput, times(*bias, encoding.gains)));
  return true;
}

Result<bool> absorb_in_norm(Graph& graph, Node& norm, const Encoding& encoding) {
  constexpr size_t kScale = 1;
  constexpr size_t kShift = 2;
  const auto scale = per_channel(graph, norm, kScale, encoding.gains.size(), 1);
  const auto shift = per_channel(graph, norm, kShift, encoding.gains.size(), 0);
  if (!scale || !shift || encoding.axes_after_channels != 0) return false;
  if (input_of(norm, kShift) != kNoValue)
    LINNET_TRY(set_input(graph, norm, kShift, times(*shift, encoding.gains)));
  LINNET_TRY(set_input(graph, norm, kScale, times(*scale, encoding.gains)));
  return true;
}

}  // namespace

Result<ValueId> add_channel_constant(Graph& graph, std::span<const float> numbers, int axes_after_channels) {
  Shape shape{std::ssize(numbers)};
  for (int axis = 0; axis < axes_after_channels; ++axis) shape.push_back(1);
  LINNET_ASSIGN(SharedBytes bytes, SharedBytes::copy_of(std::as_bytes(numbers)));
  return add_value(graph, {.shape = shape, .constant = std::move(bytes)});
}

Status correct_bias(Graph& graph, Node& layer, std::span<const float> corrections) {
  std::optional<std::vector<float>> bias = per_channel(graph, layer, kBiasInput, corrections.size(), 0);
  if (!bias) return {};
  std::ranges::transform(*bias, corrections, bias->begin(), std::plus());
  return set_input(graph, layer, kBiasInput, *bias);
}

Result<bool> absorb_gains(Graph& graph, Node& node, const Encoding& encoding) {
  if (has_trait(node, kHasWeights)) return absorb_in_layer(graph, node, encoding);
  if (node.op == "LayerNorm" || node.op == "RmsNorm") return absorb_in_norm(graph, node, encoding);
  return false;
}

}  // namespace linnet
