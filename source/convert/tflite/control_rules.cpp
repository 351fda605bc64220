// Operators that call subgraphs or keep state: resource variables and random numbers.

#include <algorithm>

#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using Operands = std::vector<Operand>;

Operands operands_from(SourceNode& node, int first) {
  Operands operands;
  for (int index = first; index < node.input_count(); ++index) operands.push_back(node.operand(index));
  return operands;
}

// Translates a subgraph that must give `count` results. On failure there are that many stand-ins.
Operands call(SourceNode& node, GraphBuilder& builder, int32_t subgraph, const Operands& arguments,
              size_t count) {
  Result<Operands> results = node.translation().call(subgraph, arguments, builder);
  if (results && results->size() == count) return *std::move(results);
  node.builder().set_error(results ? fail(ErrorCode::kInvalidModel,
                                          "subgraph {} gives {} results, but {} are needed", subgraph,
                                          results->size(), count)
                                   : results.error());
  return Operands(count, {builder.add_value({})});
}

// A result that must be a tensor, as `type`.
ValueId tensor_result(SourceNode& node, GraphBuilder& builder, const Operand& result, const ValueType& type) {
  if (!result.is_handle()) return builder.cast(result.value, type);
  node.refuse(ErrorCode::kUnsupported, "a subgraph returns a resource in place of a tensor");
  return builder.add_value({.type = type});
}

// The input of an inner graph that receives `outer`. A handle needs none.
Operand parameter(SourceNode& node, GraphBuilder& builder, const Operand& outer) {
  return outer.is_handle() ? outer : Operand{builder.input("", node.type(outer.value), std::nullopt)};
}

void set_result(SourceNode& node, int index, const Operand& result) {
  if (!result.is_handle()) return node.set_output(result.value, index);
  node.scope().bind(node.source().outputs[index], result);
}

void composite(SourceNode& node, std::string_view) {
  const Operands results =
      call(node, node.builder(), node.options().subgraphs[0], operands_from(node, 0), node.output_count());
  for (int index = 0; index < node.output_count(); ++index) set_result(node, index, results[index]);
}

void if_else(SourceNode& node, std::string_view) {
  std::vector<ValueId> inputs{node.input(0)};
  const Operands arguments = operands_from(node, 1);
  for (const Operand& argument : arguments) {
    if (!argument.is_handle()) inputs.push_back(argument.value);
  }
  const auto branch = [&](int32_t subgraph) {
    return node.translation().add_graph([&](GraphBuilder& builder) {
      Operands inner = arguments;
      for (Operand& argument : inner) argument = parameter(node, builder, argument);
      const Operands results = call(node, builder, subgraph, inner, node.output_count());
      for (int index = 0; index < node.output_count(); ++index) {
        builder.output(tensor_result(node, builder, results[index], node.output_type(index)));
      }
    });
  };
  node.set_outputs(
      "If", inputs,
      {{"then", branch(node.options().subgraphs[0])}, {"else", branch(node.options().subgraphs[1])}});
}

// TFLite passes everything through the body. What comes back untouched need not be carried.
std::vector<int> changing_positions(const Subgraph& body, const Operands& arguments) {
  std::vector<int> positions;
  for (int index = 0; index < std::ssize(arguments); ++index) {
    if (!arguments[index].is_handle() && body.outputs[index] != body.inputs[index])
      positions.push_back(index);
  }
  return positions;
}

void while_loop(SourceNode& node, std::string_view) {
  const int32_t body = node.options().subgraphs[1];
  Operands state = operands_from(node, 0);
  const Result<const Subgraph*> source = node.translation().subgraph(body);
  if (!source) return node.builder().set_error(source.error());
  if ((*source)->inputs.size() != state.size() || (*source)->outputs.size() != state.size() ||
      node.output_count() != node.input_count()) {
    return node.refuse(ErrorCode::kOperandCount, "it and its body must each have {} inputs and outputs",
                       state.size());
  }
  const std::vector<int> carried = changing_positions(**source, state);
  std::vector<int> order = carried;
  for (int index = 0; index < std::ssize(state); ++index) {
    if (!state[index].is_handle() && !std::ranges::binary_search(carried, index)) order.push_back(index);
  }

  const auto goes_on = [&](GraphBuilder& builder, const Operands& operands) {
    return tensor_result(node, builder, call(node, builder, node.options().subgraphs[0], operands, 1)[0],
                         {DataType::kBool});
  };
  std::vector<ValueId> inputs{kNoValue, goes_on(node.builder(), state)};
  const int32_t graph = node.translation().add_graph([&](GraphBuilder& builder) {
    builder.input("", {DataType::kInt64}, Shape{});
    builder.input("", {DataType::kBool}, std::nullopt);
    Operands inner = state;
    for (const int index : order) inner[index] = parameter(node, builder, state[index]);
    const Operands next = call(node, builder, body, inner, inner.size());
    builder.output(goes_on(builder, next));
    for (const int index : carried)
      builder.output(tensor_result(node, builder, next[index], node.type(state[index].value)));
  });

  std::vector<ValueId> outputs;
  for (const int index : order) inputs.push_back(state[index].value);
  for (const int index : carried) {
    state[index].value =
        outputs.emplace_back(node.builder().add_value({.type = node.type(state[index].value)}));
  }
  node.builder().add_node("Loop", inputs, outputs, {{"body", graph}, {"carried", carried.size()}});
  for (int index = 0; index < node.output_count(); ++index) set_result(node, index, state[index]);
}

bool only_assigns_constants(const Graph& graph) {
  return std::ranges::all_of(graph.nodes, [&](const Node& node) {
    return node.op == "WriteVariable" && graph.values[node.inputs.front()].constant;
  });
}

// The usual initializer only gives variables their first values, which needs no code. Any other runs
// behind a flag.
void call_once(SourceNode& node, std::string_view) {
  Translation& translation = node.translation();
  Module& module = translation.module();
  const int32_t subgraph = node.options().subgraphs[0];
  const int32_t initializer =
      translation.add_graph([&](GraphBuilder& builder) { call(node, builder, subgraph, {}, 0); });
  if (const Graph& graph = module.graphs[initializer]; only_assigns_constants(graph)) {
    for (const Node& write : graph.nodes) {
      module.variables[write.attributes.get_int("variable")].initial = graph.values[write.inputs.front()];
    }
    if (initializer + 1 == std::ssize(module.graphs)) module.graphs.pop_back();
    return;
  }
  // The name has no container, so no resource can share it.
  const int32_t flag = translation.named_variable(message("subgraph {} has run", subgraph));
  GraphBuilder& builder = node.builder();
  module.variables[flag].initial = builder.value(builder.scalar(DataType::kBool, 0));
  const ValueId has_run = builder.op("ReadVariable", {}, {{"variable", flag}}, ValueType{DataType::kBool});
  builder.add_node("If", {has_run}, {},
                   {{"then", translation.add_graph([](GraphBuilder&) {})}, {"else", initializer}});
  builder.add_node("WriteVariable", {builder.scalar(DataType::kBool, 1)}, {}, {{"variable", flag}});
}

void var_handle(SourceNode& node, std::string_view) {
  if (node.output_count() != 1) return node.refuse(ErrorCode::kOperandCount, "it must have one output");
  set_result(node, 0, {.variable = node.translation().named_variable(node.options().bytes)});
}

// The attributes that name the first input's variable, which holds elements of `type`.
Attributes variable(SourceNode& node, const ValueType& type) {
  const Operand handle = node.operand(0);
  if (!handle.is_handle()) {
    node.refuse(ErrorCode::kUnsupported, "input 0 must come from a VAR_HANDLE");
    return {};
  }
  Value& initial = node.translation().module().variables[handle.variable].initial;
  if (!initial.constant) initial.type = type;
  return {{"variable", handle.variable}};
}

void read_variable(SourceNode& node, std::string_view) {
  node.set_outputs("ReadVariable", {}, variable(node, node.output_type()));
}

void assign_variable(SourceNode& node, std::string_view) {
  const ValueId x = node.input(1);
  node.builder().add_node("WriteVariable", {x}, {}, variable(node, node.type(x)));
}

// The distribution is TFLite's, but the numbers that a seed gives are not.
ValueId draw(SourceNode& node, ValueId shape, bool normal) {
  Attributes attributes{{"normal", normal}};
  if (node.options().seed != 0) attributes.set({"seed", static_cast<double>(node.options().seed)});
  return node.op("Random", {shape}, attributes);
}

template <bool kNormal>
void random(SourceNode& node, std::string_view) {
  node.set_output(draw(node, node.input(0), kNormal));
}

// The largest of the logits plus Gumbel noise is a draw from their softmax.
void multinomial(SourceNode& node, std::string_view) {
  const ValueId logits = node.input(0);
  const ValueId uniform =
      draw(node, node.concat({node.size(logits, 0), node.list(node.input(1)), node.size(logits, 1)}), false);
  const ValueId noise = node.op("Log", {node.op("Neg", {node.op("Log", {uniform})})});
  node.set_outputs("ArgMax", {node.op("Sub", {node.unsqueeze(logits, 1), noise}), node.integer(-1)}, {});
}

constexpr Rule kRules[] = {
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", call_once},
    {"IF", if_else},
    {"MULTINOMIAL", multinomial},
    {"RANDOM_STANDARD_NORMAL", random<true>},
    {"RANDOM_UNIFORM", random<false>},
    {"READ_VARIABLE", read_variable},
    {"STABLEHLO_COMPOSITE", composite},
    {"VAR_HANDLE", var_handle},
    {"WHILE", while_loop},
};

}  // namespace

std::span<const Rule> control_rules() { return kRules; }

}  // namespace linnet::tflite
