#include "convert/simplify/branches.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "convert/simplify/simplify.h"
#include "ops/op.h"
#include "ops/validate.h"

namespace linnet {
namespace {

// Where a value is read: a position in the module's graphs for a branch, or one of these.
using Place = int64_t;
constexpr Place kNowhere = -1;
constexpr Place kHere = -2;

void add_reader(Place& place, Place reader) {
  if (reader != kNowhere) place = place == kNowhere || place == reader ? reader : kHere;
}

// Keeps the last items for which `kept` is true, and all before those.
void keep_last(std::vector<ValueId>& items, const std::vector<bool>& kept) {
  size_t count = items.size() - kept.size();
  for (size_t i = 0, first = count; i < kept.size(); ++i) {
    if (kept[i]) items[count++] = items[first + i];
  }
  items.resize(count);
}

std::vector<bool> values_read_in(const Graph& graph) {
  std::vector<bool> read(graph.values.size());
  for (const ValueId output : graph.outputs) read[output] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != kNoValue) read[input] = true;
    }
  }
  return read;
}

class Trimmer {
 public:
  Trimmer(Module& module, std::span<const int> callers, bool (*has_effect)(const Node&))
      : graphs_(module.graphs), callers_(callers), has_effect_(has_effect) {}

  // From the outputs back: a callee learns which results are read before its caller learns which arguments
  // are.
  void drop_unread(Graph& graph) {
    std::vector<bool> read(graph.values.size());
    for (const ValueId output : graph.outputs) read[output] = true;
    const auto is_read = [&](ValueId id) { return id != kNoValue && read[id]; };
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      if (!has_effect_(*node) && std::ranges::none_of(node->outputs, is_read)) {
        node->op.clear();
        continue;
      }
      const std::vector<int64_t> callees = own_callees(*node);
      if (!callees.empty() && node->op == "If") {
        std::vector<bool> kept;
        std::ranges::transform(node->outputs, std::back_inserter(kept), is_read);
        keep_last(node->outputs, kept);
        for (const int64_t callee : callees) keep_last(graphs_[callee].outputs, kept);
      }
      for (const int64_t callee : callees) drop_unread(graphs_[callee]);
      if (!callees.empty()) drop_unread_arguments(*node, callees);
      for (const ValueId input : node->inputs) {
        if (input != kNoValue) read[input] = true;
      }
    }
    std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
  }

  void sink(Graph& graph) {
    std::map<Place, std::vector<Node>> moving = take_nodes_of_branches(graph);
    for (Node& node : graph.nodes) {
      const std::vector<int64_t> callees = own_callees(node);
      for (const int64_t callee : callees) {
        if (moving.contains(callee)) move_into(callee, std::move(moving[callee]), graph, node);
      }
      if (!callees.empty()) drop_unread_arguments(node, callees);
      for (const int64_t callee : callees) sink(graphs_[callee]);
    }
    drop_unused_values(graph);
  }

 private:
  // The graphs that the node calls, unless another node calls one too.
  std::vector<int64_t> own_callees(const Node& node) const {
    std::vector<int64_t> callees = called_graphs(node);
    if (std::ranges::any_of(callees, [&](int64_t callee) { return callers_[callee] != 1; })) callees.clear();
    return callees;
  }

  void drop_unread_arguments(Node& call, const std::vector<int64_t>& callees) {
    std::vector<bool> kept(call.inputs.size() - first_fixed_argument(call));
    for (const int64_t callee : callees) {
      const std::vector<bool> read = values_read_in(graphs_[callee]);
      const std::span<const ValueId> inputs = std::span(graphs_[callee].inputs).last(kept.size());
      for (size_t i = 0; i < kept.size(); ++i) kept[i] = kept[i] || read[inputs[i]];
    }
    keep_last(call.inputs, kept);
    for (const int64_t callee : callees) keep_last(graphs_[callee].inputs, kept);
  }

  // Removes the nodes that only one branch needs, and returns those of each branch, last first.
  std::map<Place, std::vector<Node>> take_nodes_of_branches(Graph& graph) const {
    std::map<Place, std::vector<Node>> moving;
    std::vector<Place> readers(graph.values.size(), kNowhere);
    for (const ValueId output : graph.outputs) readers[output] = kHere;
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      const std::vector<int64_t> branches = node->op == "If" ? own_callees(*node) : std::vector<int64_t>();
      for (const int64_t branch : branches) {
        const std::vector<bool> read = values_read_in(graphs_[branch]);
        for (size_t i = 1; i < node->inputs.size(); ++i) {
          if (read[graphs_[branch].inputs[i - 1]]) add_reader(readers[node->inputs[i]], branch);
        }
      }
      Place place = has_trait(*node, kImpure) || has_effect_(*node) ? kHere : kNowhere;
      for (const ValueId output : node->outputs)
        add_reader(place, output != kNoValue ? readers[output] : kNowhere);
      for (const ValueId input : std::span(node->inputs).first(branches.empty() ? node->inputs.size() : 1)) {
        if (input != kNoValue) add_reader(readers[input], place);
      }
      if (place >= 0) moving[place].push_back(std::exchange(*node, {}));
    }
    std::erase_if(graph.nodes, [](const Node& node) { return node.op.empty(); });
    return moving;
  }

  // Puts the caller's nodes at the start of a branch of `call`. What they read becomes arguments, and the
  // arguments that they make are left unread.
  void move_into(int64_t position, std::vector<Node> nodes, const Graph& caller, Node& call) {
    Graph& branch = graphs_[position];
    const auto add_value = [](Graph& graph, Value value) {
      graph.values.push_back(std::move(value));
      return static_cast<ValueId>(graph.values.size() - 1);
    };
    const std::vector<int64_t> branches = called_graphs(call);
    std::unordered_map<ValueId, ValueId> inner_ids;
    for (size_t i = 1; i < call.inputs.size(); ++i) inner_ids.emplace(call.inputs[i], branch.inputs[i - 1]);
    const auto capture = [&](ValueId outer) {
      const Value& value = caller.values[outer];
      if (value.constant) return add_value(branch, value);
      call.inputs.push_back(outer);
      for (const int64_t each : branches)
        graphs_[each].inputs.push_back(add_value(graphs_[each], {.name = value.name, .type = value.type}));
      return branch.inputs.back();
    };
    std::ranges::reverse(nodes);
    for (Node& node : nodes) {
      for (ValueId& input : node.inputs) {
        if (input == kNoValue) continue;
        if (!inner_ids.contains(input)) inner_ids[input] = capture(input);
        input = inner_ids[input];
      }
      for (ValueId& output : node.outputs) {
        if (output != kNoValue) output = inner_ids[output] = add_value(branch, caller.values[output]);
      }
    }

    std::unordered_map<ValueId, ValueId> replacements;
    for (size_t i = 1; i < call.inputs.size(); ++i)
      replacements[branch.inputs[i - 1]] = inner_ids[call.inputs[i]];
    const auto replace = [&](std::vector<ValueId>& ids) {
      for (ValueId& id : ids) {
        if (const auto found = replacements.find(id); found != replacements.end()) id = found->second;
      }
    };
    for (Node& node : branch.nodes) replace(node.inputs);
    replace(branch.outputs);
    branch.nodes.insert(branch.nodes.begin(), std::move_iterator(nodes.begin()),
                        std::move_iterator(nodes.end()));
  }

  std::vector<Graph>& graphs_;
  std::span<const int> callers_;
  bool (*has_effect_)(const Node&);
};

}  // namespace

size_t first_fixed_argument(const Node& call) {
  const size_t first = call.op == "If" ? 1 : 2 + call.attributes.get_int("carried");
  return std::min(first, call.inputs.size());
}

void trim_branches(Module& module, std::span<const int> callers, bool (*has_effect)(const Node&)) {
  if (module.graphs.size() == 1) return;
  Trimmer trimmer(module, callers, has_effect);
  // The others are reached through their one caller.
  for (size_t position = 0; position < callers.size(); ++position) {
    if (callers[position] <= 1) continue;
    trimmer.drop_unread(module.graphs[position]);
    trimmer.sink(module.graphs[position]);
  }
}

}  // namespace linnet
