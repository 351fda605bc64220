// What the quantizer has learnt of a model. Calibration fills it in, and every candidate is built from it.
#pragma once

#include <linnet/quantize.h>

#include "convert/quantize/distribution.h"
#include "convert/quantize/rounding.h"
#include "convert/quantize/selection.h"

namespace linnet {

struct NodePlace {
  size_t graph = 0;
  size_t node = 0;
};

// From the cheapest to the most exact.
enum class Form : uint8_t {
  kInt8,
  kInt8Weights,  // Its nodes compute in float32.
  kFloat32,
};

// Some weights and all the nodes that read them. They take one form together, so that they go on sharing.
struct WeightSet {
  std::vector<NodePlace> readers{};
  int64_t weights = 0;
  // The cheapest that any of the readers can take.
  Form form = Form::kFloat32;
  // Present if every reader runs in int8 with these filters, which can then be fitted to what they meet.
  std::optional<FilterLayout> layout{};
  std::optional<RoundedFilters> rounded{};
};

// A tensor times a gate, which has one number for each of its channels, as in squeeze-and-excitation.
struct GatedProduct {
  ValueId factor = kNoValue;
  ValueId gate = kNoValue;
  ValueId result = kNoValue;
};

struct GraphStudy {
  // For each node.
  std::vector<std::optional<size_t>> sets{};
  std::vector<FloatReason> reasons{};
  // With every set in its cheapest form.
  std::vector<QuantizedRole> roles{};

  // For each value, whether it is the gate of one of these products.
  std::vector<bool> gates{};
  std::vector<GatedProduct> products{};

  // For each value, but only filled in for the activations of nodes that have a role.
  std::vector<Shape> shapes{};  // In the first sample.
  std::vector<ChannelStatistics> statistics{};
  std::vector<Encoding> encodings{};
};

struct Study {
  // Finds the weights, and what keeps a node in float32 whatever the samples hold.
  static Result<Study> create(const Module& module, const std::vector<bool>& sampled_graphs,
                              std::span<const std::string> float32_nodes);

  const Node& node(const NodePlace& place) const { return module.graphs[place.graph].nodes[place.node]; }
  const Value& weights(const WeightSet& set) const;
  // How the input of a set's layers is held. They all have the same gains.
  const Encoding& input_encoding(const NodePlace& layer) const {
    return graphs[layer.graph].encodings[node(layer).inputs.front()];
  }

  // Works out the roles and the sets' forms again, after reasons have changed.
  void select();
  // The roles in a graph if the sets have these forms.
  std::vector<QuantizedRole> roles_with(size_t graph, std::span<const Form> forms) const;
  std::vector<Form> cheapest_forms() const;
  // The inputs and outputs of a graph's nodes that have a role, each once.
  std::vector<ValueId> activations(size_t graph) const;

  const Module& module;
  std::vector<WeightSet> sets{};
  std::vector<GraphStudy> graphs{};
};

// How many nodes read each value's elements, with the graph's outputs counted as readers too.
std::vector<int> count_readers(const Graph& graph);

// Marks the values that only a Clamp reads. Nothing outside its bounds matters in those.
std::vector<bool> find_clamped_values(const Graph& graph, std::span<const QuantizedRole> roles);

// Whether a node with that reason can have its weights in int8.
inline bool allows_int8_weights(FloatReason reason) { return reason != FloatReason::kRequested; }

}  // namespace linnet
