#include "convert/quantize/gates.h"

#include <ranges>

#include "convert/quantize/channel_groups.h"

namespace linnet {
namespace {

// A gate, and every tensor of its branch, is at least this many times smaller than what it multiplies.
constexpr int64_t kLeastRatio = 4;

std::optional<GatedProduct> as_gated_product(const Node& node, const GraphStudy& facts,
                                             std::span<const int> axes) {
  GatedProduct product{node.inputs[0], node.inputs[1], node.outputs[0]};
  if (facts.shapes[product.factor].element_count() < facts.shapes[product.gate].element_count())
    std::swap(product.factor, product.gate);
  const Shape& factor = facts.shapes[product.factor];
  const Shape& gate = facts.shapes[product.gate];
  const int64_t channels = channel_count(factor, axes[product.factor]);
  const bool is_gate = channels > 1 && channel_count(gate, axes[product.factor]) == channels &&
                       gate.element_count() <= factor[0] * channels &&
                       gate.element_count() * kLeastRatio <= factor.element_count();
  return is_gate ? std::optional(product) : std::nullopt;
}

}  // namespace

void find_gates(Study& study, size_t graph_index) {
  const Graph& graph = study.module.graphs[graph_index];
  GraphStudy& facts = study.graphs[graph_index];
  const std::vector<int> axes = find_channel_axes(study, graph_index);
  const std::vector<int> readers = count_readers(graph);
  // For a value that leads to a gate, the most elements that a tensor of that branch can have.
  std::vector<int64_t> limits(graph.values.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    if (facts.roles[index] == QuantizedRole::kNone) continue;
    const std::optional<GatedProduct> product =
        node.op == "Mul" ? as_gated_product(node, facts, axes) : std::nullopt;
    if (product && readers[product->gate] == 1) {
      facts.products.push_back(*product);
      facts.gates[product->gate] = true;
      limits[product->gate] = facts.shapes[product->factor].element_count() / kLeastRatio;
    }
    const int64_t limit = limits[node.outputs.front()];
    for (const ValueId input : activation_inputs(node, facts.roles[index])) {
      if (limit == 0 || facts.shapes[input].element_count() > limit) continue;
      limits[input] = limit;
      if (facts.roles[index] == QuantizedRole::kWeighted) facts.reasons[index] = FloatReason::kNoFaster;
    }
  }
}

void allow_for_gates(Study& study, size_t graph_index) {
  GraphStudy& facts = study.graphs[graph_index];
  const std::vector<ValueId> activations = study.activations(graph_index);
  std::erase_if(facts.products, [&](const GatedProduct& product) {
    return !std::ranges::binary_search(activations, product.gate);
  });
  // They were found from the last to the first, and one may be a factor of the next.
  for (const GatedProduct& product : std::views::reverse(facts.products)) {
    const ChannelStatistics& factor = facts.statistics[product.factor];
    ChannelStatistics& gate = facts.statistics[product.gate];
    ChannelStatistics& result = facts.statistics[product.result];
    const size_t channels = factor.channels().size();
    if (gate.channels().size() == channels && result.channels().size() == channels)
      ChannelStatistics::allow_for_gate(factor, gate, result);
  }
}

}  // namespace linnet
