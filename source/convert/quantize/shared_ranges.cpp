#include "convert/quantize/shared_ranges.h"

#include "convert/quantize/disjoint_sets.h"

namespace linnet {

std::vector<Range> share_ranges(const Graph& graph, std::span<const QuantizedRole> roles,
                                std::vector<Range> ranges) {
  // Sharing may cost a tensor one bit.
  constexpr double kMostWidening = 2;
  const std::vector<int> readers = count_readers(graph);
  DisjointSets sets(ranges.size());
  // Whether a value has the type of an earlier one that other nodes read.
  std::vector<bool> is_shared(ranges.size());
  std::vector<double> widest_allowed;
  widest_allowed.reserve(ranges.size());
  for (const Range& range : ranges) widest_allowed.push_back(kMostWidening * range.width());

  for (size_t index = 0; index < roles.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (roles[index] == QuantizedRole::kMoves) {
      for (const ValueId output : node.outputs) {
        sets.merge(output, node.inputs.front());
        is_shared[output] = true;
      }
      continue;
    }
    if (node.op != "Concat" && node.op != "Resize" && node.op != "Clamp") continue;
    // A blend of numbers that were cut to the result's range would be another blend.
    const bool blends = node.op == "Resize" && node.attributes.get_string("mode", "nearest") != "nearest";
    for (const ValueId input : activation_inputs(node, roles[index])) {
      const size_t own = sets.find(input);
      const size_t result = sets.find(node.outputs.front());
      // What only this node reads would be rounded to the result's type anyway.
      if (readers[input] == 1 && !is_shared[input] && !blends) {
        sets.merge(own, result);
        continue;
      }
      if (node.op == "Clamp") continue;
      const Range both = ranges[own].with(ranges[result]);
      const double allowed = std::min(widest_allowed[own], widest_allowed[result]);
      if (both.width() > allowed) continue;
      sets.merge(own, result);
      ranges[result] = both;
      widest_allowed[result] = allowed;
      is_shared[node.outputs.front()] = true;
    }
  }
  std::vector<Range> shared;
  shared.reserve(ranges.size());
  for (size_t id = 0; id < ranges.size(); ++id) shared.push_back(ranges[sets.find(id)]);
  return shared;
}

}  // namespace linnet
