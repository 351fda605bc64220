#include "convert/quantize/selection.h"

#include <algorithm>

#include "base/data_types.h"
#include "convert/quantize/weights.h"
#include "geometry/opcode.h"
#include "ops/op.h"

namespace linnet {
namespace {

using enum QuantizedRole;

QuantizedRole possible_role(const Node& node) {
  if (has_trait(node, kHasWeights)) return kWeighted;
  if (has_trait(node, kMovesElements | kPicksElements)) return kMoves;
  const std::optional<Opcode> opcode = opcode_named(node.op);
  const bool computes = (opcode && is_activation(*opcode)) || has_trait(node, kQuantizable);
  return computes ? kComputes : kNone;
}

bool is_float32(const Graph& graph, ValueId id) {
  return id != kNoValue && graph.values[id].type == ValueType{};
}

}  // namespace

std::span<const ValueId> activation_inputs(const Node& node, QuantizedRole role) {
  if (role == kNone) return {};
  const bool all_are_data = opcode_named(node.op) || node.op == "Concat";
  return std::span(node.inputs).first(all_are_data ? node.inputs.size() : 1);
}

bool has_int8_form(const Graph& graph, const Node& layer) {
  // A longer sum of products of bytes could overflow 32 bits.
  constexpr int64_t kMostDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);
  const std::vector<WeightsUse> uses = weights_of(graph, layer);
  if (!has_trait(layer, kHasWeights) || uses.empty()) return false;
  if (!is_float32(graph, layer.inputs.front()) || !is_float32(graph, layer.outputs.front())) return false;
  const Value& weights = graph.values[layer.inputs[kWeightsInput]];
  const int axis = uses.front().channel_axis;
  if (weights.shape->element_count() / (*weights.shape)[axis] > kMostDepth) return false;
  // The groups of such a transposed convolution would share their scales.
  if (axis != 0 && layer.attributes.get_int("groups", 1) != 1) return false;
  if (is_float(weights.type.data)) return true;
  return weights.type.data == DataType::kInt8 && weights.type.quantized() && !weights.type.blocks;
}

bool pays_in_integers(const Node& layer, const FilterLayout& layout, bool has_int8_neighbour) {
  // So few filters leave most lanes idle, which only the float32 kernel of such a layer avoids.
  constexpr int64_t kFewFilters = 8;
  if (layer.op == "ConvTranspose" && layout.filters < kFewFilters) return false;
  // It does too little with each number to make up for converting it there and back.
  return !layout.is_depthwise() || has_int8_neighbour;
}

std::vector<QuantizedRole> select_nodes(const Graph& graph, const std::vector<bool>& gates,
                                        FunctionRef<bool(size_t node)> allowed) {
  const auto is_plain = [&](ValueId id) { return is_float32(graph, id); };

  std::vector<QuantizedRole> roles;
  std::vector<bool> follows_layer = gates;
  for (const Node& node : graph.nodes) {
    const QuantizedRole role = possible_role(node);
    const std::span<const ValueId> inputs = activation_inputs(node, role);
    const bool chosen = role != kNone && std::ranges::all_of(inputs, is_plain) && !node.outputs.empty() &&
                        std::ranges::all_of(node.outputs, is_plain) &&
                        (role == kWeighted ||
                         std::ranges::all_of(inputs, [&](ValueId id) { return bool{follows_layer[id]}; })) &&
                        allowed(roles.size());
    roles.push_back(chosen ? role : kNone);
    if (!chosen) continue;
    for (const ValueId output : node.outputs) follows_layer[output] = true;
  }

  std::vector<bool> leads_to_layer(graph.values.size());
  std::vector<size_t> means;
  for (size_t index = roles.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (roles[index] == kNone) continue;
    if (roles[index] != kWeighted &&
        std::ranges::none_of(node.outputs, [&](ValueId id) { return bool{leads_to_layer[id]}; })) {
      roles[index] = kNone;
      if (node.op == "ReduceMean" || node.op == "AveragePool") means.push_back(index);
    }
    for (const ValueId input : activation_inputs(node, roles[index])) leads_to_layer[input] = !gates[input];
  }
  for (const size_t index : means) {
    if (leads_to_layer[graph.nodes[index].inputs.front()]) roles[index] = kAverages;
  }
  return roles;
}

}  // namespace linnet
