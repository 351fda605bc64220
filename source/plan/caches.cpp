#include "plan/caches.h"

#include <ranges>

#include "base/data_types.h"
#include "ops/op.h"
#include "trim/kept.h"

namespace linnet {

std::vector<bool> find_caches(const Graph& graph) {
  std::vector<bool> caches(graph.values.size());
  if (!trim::keeps_operator("Attention")) return caches;
  const auto rearranges = [](const Node& node) {
    return !node.outputs.empty() && node.outputs[0] != kNoValue &&
           (has_trait(node, kMovesElements | kMergesInputs) || node.op == "Cast");
  };
  enum Use : uint8_t { kOther, kAttended, kJoined };
  std::vector<Use> uses(graph.values.size());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.op == "Attention") uses[node.inputs[2]] = kAttended;
    if (node.op == "Attention" || node.op == "MatMul") uses[node.inputs[1]] = kAttended;
    if (!rearranges(node) || uses[node.outputs[0]] == kOther) continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) uses[input] = has_trait(node, kMergesInputs) ? kJoined : uses[node.outputs[0]];
    }
  }
  for (const ValueId input : graph.inputs) {
    const Value& value = graph.values[input];
    caches[input] =
        uses[input] == kJoined && is_float(value.type.data) && !(value.shape && value.shape->valid());
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && caches[input] && rearranges(node)) caches[node.outputs[0]] = true;
    }
  }
  return caches;
}

}  // namespace linnet
