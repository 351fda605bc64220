#include "convert/quantize/rewrite.h"

#include "base/status.h"
#include "convert/quantize/constants.h"
#include "convert/simplify/rules.h"

namespace linnet {
namespace {

Encoding inverse_of(Encoding encoding) {
  for (float& gain : encoding.gains) gain = 1 / gain;
  return encoding;
}

class IntegerRewrite {
 public:
  IntegerRewrite(Graph& graph, std::span<const QuantizedRole> roles, std::span<const Encoding> encodings)
      : graph_(graph),
        roles_(roles),
        encodings_(encodings),
        nodes_(std::exchange(graph.nodes, {})),
        facts_(graph.values.size()) {}

  Status run(std::span<const ValueId> watched) {
    note_readers();
    for (size_t index = 0; index < nodes_.size(); ++index) LINNET_TRY(add(nodes_[index], roles_[index]));
    for (const ValueId id : graph_.outputs) LINNET_TRY(provide_float(id));
    for (const ValueId id : watched) LINNET_TRY(provide_float(id));

    // With gains, a value no longer holds the numbers that its name stood for.
    for (ValueId id = 0; id < std::ssize(encodings_); ++id) {
      if (!facts_[id].has_float && encodings_[id].gains.empty())
        graph_.values[facts_[id].quantized].name = std::move(graph_.values[id].name);
    }
    return {};
  }

 private:
  struct Facts {
    bool is_read_in_integers = false;
    bool is_read_in_floats = false;
    bool has_float = true;
    ValueId quantized = kNoValue;
    std::string_view producer;
  };

  void note_readers() {
    for (const ValueId output : graph_.outputs) facts_[output].is_read_in_floats = true;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      const size_t activations = activation_inputs(node, roles_[index]).size();
      for (size_t input = 0; input < node.inputs.size() && node.op != "Shape"; ++input) {
        if (node.inputs[input] == kNoValue) continue;
        Facts& facts = facts_[node.inputs[input]];
        (input < activations ? facts.is_read_in_integers : facts.is_read_in_floats) = true;
      }
    }
  }

  Status add(const Node& original, QuantizedRole role) {
    Node node = original;
    LINNET_TRY(connect_inputs(node, role));
    for (const ValueId output : original.outputs) {
      if (output != kNoValue) facts_[output].producer = original.name;
    }
    if (role == QuantizedRole::kNone || role == QuantizedRole::kWeighted)
      return add_writer(std::move(node), role);

    if (role == QuantizedRole::kAverages)
      return add_mean(std::move(node), encodings_[original.inputs.front()]);

    const ValueType input_type = graph_.values[node.inputs.front()].type;
    if (node.op == "Clamp" && encodings_[node.outputs.front()].type == input_type &&
        rules::range_implies(input_type, node)) {
      facts_[node.outputs.front()].has_float = false;
      facts_[node.outputs.front()].quantized = node.inputs.front();
      return {};
    }
    for (ValueId& output : node.outputs) output = replace_by_int8(output);
    graph_.nodes.push_back(std::move(node));
    return {};
  }

  Status connect_inputs(Node& node, QuantizedRole role) {
    const size_t activations = activation_inputs(node, role).size();
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      ValueId& input = node.inputs[index];
      if (index < activations) {
        LINNET_ASSIGN(input, quantized(input, node.name));
      } else if (node.op == "Shape" && !facts_[input].has_float) {
        input = facts_[input].quantized;
      } else {
        LINNET_TRY(provide_float(input));
      }
    }
    // Its inputs are 8-bit from now on, and are not to be rounded twice.
    if (role == QuantizedRole::kWeighted) node.attributes.erase("input_block");
    return {};
  }

  // Adds a node that can write float32. It does so unless its result is only read in integers.
  Status add_writer(Node node, QuantizedRole role) {
    const ValueId result = node.outputs.size() == 1 ? node.outputs.front() : kNoValue;
    bool is_encoded = false;
    if (result != kNoValue && facts_[result].is_read_in_integers && !facts_[result].is_read_in_floats) {
      const Encoding& encoding = encodings_[result];
      LINNET_ASSIGN(is_encoded, encoding.gains.empty() ? Result<bool>(role == QuantizedRole::kWeighted)
                                                       : absorb_gains(graph_, node, encoding));
    }
    if (is_encoded)
      node.outputs.front() = role == QuantizedRole::kWeighted ? replace_by_int8(result) : add_value({});
    graph_.nodes.push_back(node);
    if (is_encoded && role == QuantizedRole::kNone)
      graph_.nodes.push_back({"Cast", node.name, node.outputs, {replace_by_int8(result)}});
    return {};
  }

  // The mean has the gains of its input, which are then taken out of it.
  Status add_mean(Node node, const Encoding& input) {
    const ValueId result = node.outputs.front();
    if (input.gains.empty()) {
      graph_.nodes.push_back(std::move(node));
      return {};
    }
    node.outputs.front() = add_value({});
    graph_.nodes.push_back(node);
    const Encoding held{.gains = input.gains, .axes_after_channels = encodings_[result].axes_after_channels};
    return convert(node.outputs.front(), result, inverse_of(held), node.name);
  }

  ValueId replace_by_int8(ValueId id) {
    facts_[id].has_float = false;
    return facts_[id].quantized = add_value(encodings_[id].type);
  }

  Result<ValueId> quantized(ValueId id, std::string_view reader) {
    Facts& facts = facts_[id];
    if (facts.quantized == kNoValue) {
      facts.quantized = add_value(encodings_[id].type);
      LINNET_TRY(
          convert(id, facts.quantized, encodings_[id], facts.producer.empty() ? reader : facts.producer));
    }
    return facts.quantized;
  }

  Status provide_float(ValueId id) {
    if (id == kNoValue || std::exchange(facts_[id].has_float, true)) return {};
    return convert(facts_[id].quantized, id, inverse_of(encodings_[id]), facts_[id].producer);
  }

  Status convert(ValueId from, ValueId to, const Encoding& encoding, std::string_view name) {
    Node node{encoding.gains.empty() ? "Cast" : "Mul", std::string(name), {from}, {to}};
    if (!encoding.gains.empty()) {
      LINNET_ASSIGN(const ValueId gains,
                    add_channel_constant(graph_, encoding.gains, encoding.axes_after_channels));
      node.inputs.push_back(gains);
    }
    graph_.nodes.push_back(std::move(node));
    return {};
  }

  ValueId add_value(ValueType type) {
    graph_.values.push_back({.type = std::move(type)});
    return static_cast<ValueId>(graph_.values.size() - 1);
  }

  Graph& graph_;
  std::span<const QuantizedRole> roles_;
  std::span<const Encoding> encodings_;
  std::vector<Node> nodes_;
  // For each value that the graph began with.
  std::vector<Facts> facts_;
};

}  // namespace

Status rewrite_in_integers(Graph& graph, std::span<const QuantizedRole> roles,
                           std::span<const Encoding> encodings, std::span<const ValueId> watched) {
  return IntegerRewrite(graph, roles, encodings).run(watched);
}

}  // namespace linnet
