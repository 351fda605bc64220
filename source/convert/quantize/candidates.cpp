#include "convert/quantize/candidates.h"

#include "convert/quantize/constants.h"
#include "convert/quantize/rewrite.h"

namespace linnet {

Result<Module> Candidates::build(std::span<const Form> forms, const Watched& watched) {
  return build(forms, [&](size_t graph) { return study_.roles_with(graph, forms); }, watched);
}

Result<Module> Candidates::build_alone(size_t set, const Watched& watched) {
  std::vector<Form> others = study_.cheapest_forms();
  std::vector<Form> alone(others.size(), Form::kFloat32);
  std::swap(others[set], alone[set]);
  const auto roles_of = [&](size_t graph) {
    Roles roles = study_.roles_with(graph, others);
    for (size_t node = 0; node < roles.size(); ++node)
      roles[node] =
          roles[node] == QuantizedRole::kNone ? study_.graphs[graph].roles[node] : QuantizedRole::kNone;
    return roles;
  };
  return build(alone, roles_of, watched);
}

Result<Module> Candidates::build(std::span<const Form> forms, FunctionRef<Roles(size_t graph)> roles_of,
                                 const Watched& watched) {
  Module module = study_.module;
  std::vector<std::vector<ValueId>> kept(module.graphs.size());
  for (size_t entrance = 0; entrance < watched.size(); ++entrance)
    std::ranges::copy(watched[entrance], std::back_inserter(kept[samples_.entrances()[entrance].graph]));
  for (size_t graph = 0; graph < module.graphs.size(); ++graph) {
    const GraphStudy& facts = study_.graphs[graph];
    LINNET_TRY(replace_weights(module.graphs[graph], facts, forms));
    LINNET_TRY(rewrite_in_integers(module.graphs[graph], roles_of(graph), facts.encodings, kept[graph]));
  }
  return module;
}

Status Candidates::replace_weights(Graph& graph, const GraphStudy& facts, std::span<const Form> forms) {
  WeightStore::Added added;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const std::optional<size_t> set = facts.sets[index];
    if (!set || forms[*set] == Form::kFloat32 || !allows_int8_weights(facts.reasons[index])) continue;
    Node& node = graph.nodes[index];
    const std::optional<RoundedFilters>& rounded = study_.sets[*set].rounded;
    if (rounded && forms[*set] == Form::kInt8) {
      node.inputs[kWeightsInput] = WeightStore::add_once(graph, rounded->weights, added);
      LINNET_TRY(correct_bias(graph, node, rounded->corrections));
    } else {
      LINNET_TRY(store_.shrink(graph, node, added, 0));
    }
  }
  return {};
}

}  // namespace linnet
