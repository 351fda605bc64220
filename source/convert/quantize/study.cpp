#include "convert/quantize/study.h"

#include <set>

#include "base/data_types.h"
#include "base/status.h"
#include "convert/quantize/weights.h"
#include "ops/op.h"

namespace linnet {
namespace {

// The weights by which a node joins a set. It has none if it is quantized already, or computes on integers.
std::optional<WeightsKey> key_of(const Graph& graph, const Node& node) {
  const std::vector<WeightsUse> uses = weights_of(graph, node);
  if (uses.empty()) return std::nullopt;
  const Value& weights = graph.values[node.inputs[uses.front().input]];
  const bool is_narrow_float = is_float(weights.type.data) && weights.type.data != DataType::kFloat64;
  if (!is_narrow_float && !has_int8_form(graph, node)) return std::nullopt;
  return WeightsKey{weights, uses.front().channel_axis};
}

Status check_names(const Module& module, std::set<std::string_view> names) {
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) names.erase(node.name);
  }
  if (names.empty()) return {};
  return fail(ErrorCode::kInvalidArgument, "there is no node {} to keep in float32", Quoted{*names.begin()});
}

bool has_finite_weights(const Value& weights) {
  return weights.type.quantized() || fits_format(weights, WeightFormat::kInt8);
}

}  // namespace

Result<Study> Study::create(const Module& module, const std::vector<bool>& sampled_graphs,
                            std::span<const std::string> float32_nodes) {
  const std::set<std::string_view> requested(float32_nodes.begin(), float32_nodes.end());
  LINNET_TRY(check_names(module, requested));
  Study study{module};
  std::map<WeightsKey, size_t> positions;
  for (const Graph& graph : module.graphs) {
    const size_t graph_index = study.graphs.size();
    GraphStudy& facts = study.graphs.emplace_back();
    for (const Node& node : graph.nodes) {
      const std::optional<WeightsKey> key = key_of(graph, node);
      const bool needs_int8_form = key || has_trait(node, kHasWeights);
      facts.reasons.push_back(requested.contains(node.name)                    ? FloatReason::kRequested
                              : key && !has_finite_weights(key->weights)       ? FloatReason::kNotFinite
                              : needs_int8_form && !has_int8_form(graph, node) ? FloatReason::kUnsupported
                              : !sampled_graphs[graph_index]                   ? FloatReason::kNoSamples
                                                                               : FloatReason::kNone);
      facts.sets.emplace_back();
      if (!key) continue;
      const auto [position, is_new] = positions.try_emplace(*key, study.sets.size());
      if (is_new) study.sets.push_back({.weights = key->weights.shape->element_count()});
      study.sets[position->second].readers.push_back({graph_index, facts.sets.size() - 1});
      facts.sets.back() = position->second;
    }
    facts.gates.resize(graph.values.size());
    facts.shapes.resize(graph.values.size());
    facts.statistics.resize(graph.values.size());
    facts.encodings.resize(graph.values.size());
  }
  if (study.sets.empty())
    return fail(ErrorCode::kUnsupported,
                "the model has no float32 convolution or matrix product to quantize");
  study.select();
  return study;
}

const Value& Study::weights(const WeightSet& set) const {
  const Graph& graph = module.graphs[set.readers.front().graph];
  const Node& reader = node(set.readers.front());
  return graph.values[reader.inputs[weights_of(graph, reader).front().input]];
}

void Study::select() {
  for (WeightSet& set : sets) {
    const bool can_shrink = set.weights >= kFewestWeightsToShrink && !weights(set).type.quantized();
    set.form = Form::kFloat32;
    for (const NodePlace& reader : set.readers) {
      const FloatReason reason = graphs[reader.graph].reasons[reader.node];
      if (reason == FloatReason::kNone) set.form = Form::kInt8;
      if (can_shrink && allows_int8_weights(reason)) set.form = std::min(set.form, Form::kInt8Weights);
    }
  }
  const std::vector<Form> forms = cheapest_forms();
  for (size_t graph = 0; graph < graphs.size(); ++graph) graphs[graph].roles = roles_with(graph, forms);
}

std::vector<QuantizedRole> Study::roles_with(size_t graph, std::span<const Form> forms) const {
  const GraphStudy& facts = graphs[graph];
  return select_nodes(module.graphs[graph], facts.gates, [&](size_t index) {
    const std::optional<size_t> set = facts.sets[index];
    return facts.reasons[index] == FloatReason::kNone && (!set || forms[*set] == Form::kInt8);
  });
}

std::vector<Form> Study::cheapest_forms() const {
  std::vector<Form> forms(sets.size());
  std::ranges::transform(sets, forms.begin(), &WeightSet::form);
  return forms;
}

std::vector<ValueId> Study::activations(size_t graph) const {
  std::set<ValueId> ids;
  for (size_t index = 0; index < graphs[graph].roles.size(); ++index) {
    const QuantizedRole role = graphs[graph].roles[index];
    if (role == QuantizedRole::kNone) continue;
    const Node& each = node({graph, index});
    for (const ValueId input : activation_inputs(each, role)) ids.insert(input);
    ids.insert(each.outputs.begin(), each.outputs.end());
  }
  return {ids.begin(), ids.end()};
}

std::vector<int> count_readers(const Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const ValueId output : graph.outputs) ++readers[output];
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && node.op != "Shape") ++readers[input];
    }
  }
  return readers;
}

std::vector<bool> find_clamped_values(const Graph& graph, std::span<const QuantizedRole> roles) {
  const std::vector<int> readers = count_readers(graph);
  std::vector<bool> clamped(graph.values.size());
  for (size_t index = 0; index < roles.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (roles[index] != QuantizedRole::kNone && node.op == "Clamp")
      clamped[node.inputs.front()] = readers[node.inputs.front()] == 1;
  }
  return clamped;
}

}  // namespace linnet
