#include "convert/quantize/channel_groups.h"

#include <cmath>
#include <map>

#include "base/data_types.h"
#include "convert/quantize/disjoint_sets.h"
#include "convert/simplify/rewriter.h"

namespace linnet {
namespace {

using enum QuantizedRole;

// The axes that a node's second input lists, if that is a constant.
std::vector<int64_t> constant_axes(const Graph& graph, const Node& node, int rank) {
  std::vector<int64_t> axes;
  if (input_of(node, 1) == kNoValue || !graph.values[node.inputs[1]].constant) return axes;
  const Value& list = graph.values[node.inputs[1]];
  for (int64_t index = 0; index < list.shape->element_count(); ++index)
    axes.push_back((load_integer(list.type.data, list.constant->data(), index) + rank) % rank);
  return axes;
}

int64_t size_after(const Shape& shape, int axis) {
  return subshape(shape, axis + 1, shape.rank()).element_count();
}

// The axis of a node's result that may be its input's `axis`, or a negative number.
int64_t axis_in_result(const Graph& graph, const Node& node, const Shape& input, int axis,
                       const Shape& result) {
  const std::string_view op = node.op;
  if (op == "Add" || op == "Sub" || op == "Mul" || op == "Identity" || commutes_with_gains(op, node))
    return axis + result.rank() - input.rank();
  if (op == "MaxPool" || op == "AveragePool")
    return axis == (node.attributes.get_bool("channels_first") ? 1 : input.rank() - 1) ? axis : -1;
  if (op == "Resize") return node.attributes.get_string("coordinates") != "tf_crop_and_resize" ? axis : -1;
  if (op == "Reshape" || op == "Flatten" || op == "Squeeze" || op == "Unsqueeze") {
    // Only where the axis is the last or the second, since the sizes of others may vary.
    if (size_after(input, axis) == 1 && channel_count(result, 0) == input[axis]) return result.rank() - 1;
    return axis == 1 && result.rank() > 1 && size_after(result, 1) == size_after(input, 1) ? 1 : -1;
  }
  if (op != "Transpose" && !op.starts_with("Reduce")) return -1;
  const std::vector<int64_t> axes = constant_axes(graph, node, input.rank());
  const auto found = std::ranges::find(axes, axis);
  if (op == "Transpose") return found != axes.end() ? found - axes.begin() : -1;
  if (axes.empty() || found != axes.end()) return -1;
  if (result.rank() == input.rank()) return axis;
  return axis - std::ranges::count_if(axes, [&](int64_t reduced) { return reduced < axis; });
}

// How many axes follow the channels of a node's result, if they are those of `input` with their gains.
int passed_on(const Graph& graph, const GraphStudy& facts, const Node& node, ValueId input, int axes_after) {
  const Shape& shape = facts.shapes[input];
  const Shape& result = facts.shapes[node.outputs.front()];
  const int64_t channels = channel_count(shape, axes_after);
  if (channels < 2) return kNoChannels;
  const auto axis =
      static_cast<int>(axis_in_result(graph, node, shape, shape.rank() - 1 - axes_after, result));
  return axis >= 0 && axis < result.rank() && result[axis] == channels ? result.rank() - 1 - axis
                                                                       : kNoChannels;
}

// The inputs whose gains the result would have. A product has those of its larger factor, and not of its
// gate.
std::span<const ValueId> carriers(const GraphStudy& facts, const Node& node, QuantizedRole role) {
  const std::span<const ValueId> inputs = activation_inputs(node, role);
  if (node.op != "Mul") return inputs;
  return inputs.subspan(
      facts.shapes[inputs[0]].element_count() < facts.shapes[inputs[1]].element_count() ? 1 : 0, 1);
}

class Grouping {
 public:
  explicit Grouping(const Study& study)
      : study_(study), firsts_(first_members(study)), sets_(ruled_out() + 1) {}

  std::vector<ChannelGroup> run() {
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) {
      const std::vector<QuantizedRole>& roles = study_.graphs[graph].roles;
      for (size_t node = 0; node < roles.size(); ++node) {
        if (roles[node] == kWeighted)
          add_layer({graph, node});
        else if (roles[node] != kNone)
          add_follower({graph, node}, roles[node]);
      }
    }
    std::map<size_t, ChannelGroup> groups;
    for (size_t graph = 0; graph < study_.graphs.size(); ++graph) {
      for (const ValueId id : study_.activations(graph))
        groups[sets_.find(member(graph, id))].values.push_back({graph, id});
    }
    for (size_t set = 0; set < study_.sets.size(); ++set)
      groups[sets_.find(input_of_layer(study_.sets[set].readers.front()))].readers.push_back(set);
    groups.erase(sets_.find(ruled_out()));

    std::vector<ChannelGroup> found;
    for (auto& [key, group] : groups) {
      if (!group.values.empty()) found.push_back(std::move(group));
    }
    return found;
  }

 private:
  static std::vector<size_t> first_members(const Study& study) {
    std::vector<size_t> firsts{0};
    for (const Graph& graph : study.module.graphs) firsts.push_back(firsts.back() + graph.values.size());
    return firsts;
  }

  // The values of all graphs are numbered together. One more member stands for what can have no gains.
  size_t member(size_t graph, ValueId id) const { return firsts_[graph] + id; }
  size_t ruled_out() const { return firsts_.back(); }
  int axes_after(size_t graph, ValueId id) const {
    return study_.graphs[graph].statistics[id].axes_after_channels();
  }

  size_t input_of_layer(const NodePlace& place) const {
    const bool has_layout = study_.sets[*study_.graphs[place.graph].sets[place.node]].layout.has_value();
    return has_layout ? member(place.graph, study_.node(place).inputs.front()) : ruled_out();
  }

  void add_layer(const NodePlace& place) {
    const Node& layer = study_.node(place);
    const size_t input = member(place.graph, layer.inputs.front());
    const int own_axes = axes_after_channels(study_.module.graphs[place.graph], layer);
    // Layers that share their weights must share the gains in them.
    const WeightSet& set = study_.sets[*study_.graphs[place.graph].sets[place.node]];
    sets_.merge(input, input_of_layer(set.readers.front()));
    if (axes_after(place.graph, layer.inputs.front()) != own_axes || layer.attributes.get_bool("transpose_a"))
      sets_.merge(input, ruled_out());
  }

  void add_follower(const NodePlace& place, QuantizedRole role) {
    const Node& node = study_.node(place);
    const GraphStudy& facts = study_.graphs[place.graph];
    // The gains of a gate make up for any difference between those of the other factor and the result.
    if (node.op == "Mul" && (facts.gates[node.inputs[0]] || facts.gates[node.inputs[1]])) return;
    const std::span<const ValueId> carrying = carriers(facts, node, role);
    const int result_axes = axes_after(place.graph, node.outputs.front());
    const bool passes = result_axes != kNoChannels && std::ranges::all_of(carrying, [&](ValueId id) {
                          return passed_on(study_.module.graphs[place.graph], facts, node, id,
                                           axes_after(place.graph, id)) == result_axes;
                        });
    for (const ValueId& id : activation_inputs(node, role)) {
      const bool carries = passes && (carrying.size() > 1 || &id == carrying.data());
      sets_.merge(member(place.graph, id), carries ? member(place.graph, node.outputs.front()) : ruled_out());
    }
    if (passes) return;
    for (const ValueId id : node.outputs) sets_.merge(member(place.graph, id), ruled_out());
  }

  const Study& study_;
  std::vector<size_t> firsts_;
  DisjointSets sets_;
};

}  // namespace

std::vector<int> find_channel_axes(const Study& study, size_t graph_index) {
  const Graph& graph = study.module.graphs[graph_index];
  const GraphStudy& facts = study.graphs[graph_index];
  std::vector<int> axes(graph.values.size(), kNoChannels);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    if (facts.roles[index] == kWeighted) {
      axes[node.outputs.front()] = axes_after_channels(graph, node);
      if (axes[node.inputs.front()] == kNoChannels) axes[node.inputs.front()] = axes[node.outputs.front()];
    } else if (facts.roles[index] != kNone) {
      const ValueId input = carriers(facts, node, facts.roles[index]).front();
      axes[node.outputs.front()] = passed_on(graph, facts, node, input, axes[input]);
    }
  }
  for (const GatedProduct& product : facts.products) axes[product.gate] = axes[product.factor];
  return axes;
}

std::vector<ChannelGroup> find_channel_groups(const Study& study) { return Grouping(study).run(); }

bool commutes_with_gains(std::string_view activation, const Node& node) {
  if (activation == "Clamp")
    return node.attributes.get_float("alpha", -INFINITY) == 0 &&
           node.attributes.get_float("beta", INFINITY) == INFINITY;
  if (activation == "Linear") return node.attributes.get_float("beta") == 0;
  return activation.empty() || activation == "LeakyRelu";
}

}  // namespace linnet
