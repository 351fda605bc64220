// If, Loop, Scan and SequenceMap. What their graphs read from outside becomes further arguments of the node.
#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/sequences.h"

namespace linnet::onnx {
namespace {

// Translates one of the node's graphs into `draft`. There are always `result_count` results.
std::vector<Term> translate_graph(NodeContext& node, std::string_view attribute, Draft& draft,
                                  const std::vector<Term>& arguments, size_t result_count) {
  const GraphProto& graph = node.get_graph(attribute);
  const size_t input_count = true_inputs(graph).size();
  if (input_count != arguments.size() || graph.outputs.size() != result_count) {
    node.refuse(ErrorCode::kOperandCount, "{} has {} inputs and {} outputs, but needs {} and {}", attribute,
                input_count, graph.outputs.size(), arguments.size(), result_count);
    return std::vector<Term>(result_count, draft.add({}));
  }
  std::vector<Scope::Binding> bindings;
  bindings.reserve(arguments.size());
  for (const Term& argument : arguments) bindings.push_back({draft.capture(argument), node.reads_guess()});
  std::vector<Term> results = Scope(node.scope(), draft).translate(graph, bindings);
  draft.set_node_name(node.name());
  return results;
}

// A loop that never runs has only the body's declarations to say what shapes it would have stacked.
std::vector<Term> translate_body(NodeContext& node, Draft& draft, const std::vector<Term>& arguments,
                                 size_t result_count, size_t first_stacked) {
  std::vector<Term> results = translate_graph(node, "body", draft, arguments, result_count);
  const std::vector<ValueInfoProto>& declared = node.get_graph("body").outputs;
  for (size_t index = first_stacked; index < std::min(result_count, declared.size()); ++index) {
    const std::optional<Shape> shape = declared_shape(declared[index]);
    if (!shape || results[index].is_sequence()) continue;
    results[index] = op("Identity", {results[index]});
    results[index].value().shape = shape;
  }
  return results;
}

// For each pair whose ranks are known to agree, a shape of that rank with no sizes.
std::vector<std::optional<Shape>> common_ranks(const std::vector<Term>& a, const std::vector<Term>& b) {
  std::vector<std::optional<Shape>> outlines(a.size());
  for (size_t index = 0; index < a.size(); ++index) {
    const std::optional<int> rank = a[index].known_rank();
    if (rank && rank == b[index].known_rank()) outlines[index] = Shape(std::vector(*rank, kAnySize));
  }
  return outlines;
}

Term if_else(NodeContext& node) {
  const Term condition = node.input(0);
  // A branch that is never taken may read an optional input that is left out.
  if (const std::optional<double> known = condition.known_number();
      known && condition.data_type() == DataType::kBool) {
    const char* taken = *known != 0 ? "then_branch" : "else_branch";
    return node.set_outputs(translate_graph(node, taken, node.draft(), {}, node.output_count()));
  }
  const auto translate_branch = [&](std::string_view attribute, Draft& draft) {
    std::vector<Term> results = translate_graph(node, attribute, draft, {}, node.output_count());
    for (const Term& tensor : as_tensors(results)) draft.output(tensor);
    return results;
  };
  // Both branches take whatever either reads, in one order.
  Draft then_branch(&node.draft());
  Draft else_branch(&node.draft());
  const std::vector<Term> results = translate_branch("then_branch", then_branch);
  const std::vector<ValueType> types = types_of(as_tensors(results));
  for (const Term& read : then_branch.captured()) else_branch.capture(read);
  const std::vector<Term> others = translate_branch("else_branch", else_branch);
  if (!are_alike(others, results))
    return node.refuse(ErrorCode::kType, "its branches give results of different types");
  const std::vector<std::optional<Shape>> outlines = common_ranks(as_tensors(results), as_tensors(others));
  std::vector<Term> inputs{condition};
  for (const Term& read : else_branch.captured()) {
    then_branch.capture(read);
    inputs.push_back(read);
  }
  const Attributes branches{{"then", then_branch.finish()}, {"else", else_branch.finish()}};
  const std::vector<Term> outputs = op_with_types(node.draft(), "If", types, inputs, branches);
  for (size_t index = 0; index < outputs.size(); ++index) {
    // Later formulas may need the rank. known_rank() comes first, since it brings the shapes up to this node.
    if (!outputs[index].known_rank()) node.draft().shapes().set(outputs[index].id(), outlines[index]);
  }
  return node.set_outputs(grouped_like(results, outputs));
}

// The counter and the condition, as the body takes them. Older exporters declare them with one axis, and
// ONNX Runtime then gives them that.
std::vector<Term> counter_and_condition(NodeContext& node, const LoopState& state) {
  std::vector<Term> arguments{state.iteration, state.condition};
  const std::vector<const ValueInfoProto*> declared = true_inputs(node.get_graph("body"));
  for (size_t index = 0; index < std::min(arguments.size(), declared.size()); ++index) {
    if (declared[index]->dims && !declared[index]->dims->empty())
      arguments[index] = reshape(arguments[index], {1});
  }
  return arguments;
}

Term general_loop(NodeContext& node) {
  std::vector<Term> carried;
  for (size_t index = 2; index < node.input_count(); ++index)
    carried.push_back(node.tensor_or_sequence(index));
  if (node.output_count() < carried.size()) {
    return node.refuse(ErrorCode::kOperandCount, "carries {} values but has {} outputs", carried.size(),
                       node.output_count());
  }
  // ONNX Runtime lets the body end a loop that has no condition of its own.
  const Term condition = node.has_input(1) ? node.input(1) : node.scalar(DataType::kBool, 1);
  return node.set_outputs(
      loop(node.draft(), node.optional_input(0), condition, carried, [&](const LoopState& state) {
        std::vector<Term> arguments = counter_and_condition(node, state);
        arguments.insert(arguments.end(), state.carried.begin(), state.carried.end());
        return translate_body(node, state.iteration.draft(), arguments, node.output_count() + 1,
                              carried.size() + 1);
      }));
}

int64_t entry_or_zero(const std::vector<int64_t>& values, size_t index) {
  return index < values.size() ? values[index] : 0;
}

Term reversed(Term x, int64_t axis) { return slice(x, axis, -1, kToStart, -1); }

// `inputs` holds `state_count` states and then at least one sequence.
std::vector<Term> scan_once(NodeContext& node, Draft& draft, const std::vector<Term>& inputs,
                            size_t state_count, const std::vector<int64_t>& input_directions) {
  const std::vector<int64_t> input_axes = node.get_ints("scan_input_axes");
  const std::vector<Term> states(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(state_count));
  const Term steps = as_scalar(size_of(inputs[state_count], entry_or_zero(input_axes, 0)));
  std::vector<Term> results = loop(draft, steps, {}, states, [&](const LoopState& state) {
    std::vector<Term> arguments = state.carried;
    for (size_t index = 0; state_count + index < inputs.size(); ++index) {
      const Term step = entry_or_zero(input_directions, index) != 0 ? -1 - state.iteration : state.iteration;
      arguments.push_back(gather(inputs[state_count + index], step, entry_or_zero(input_axes, index)));
    }
    std::vector<Term> next =
        translate_body(node, state.iteration.draft(), arguments, node.output_count(), state_count);
    next.insert(next.begin(), state.condition);
    return next;
  });

  const std::vector<int64_t> output_axes = node.get_ints("scan_output_axes");
  const std::vector<int64_t> output_directions = node.get_ints("scan_output_directions");
  for (size_t index = 0; state_count + index < results.size(); ++index) {
    Term& stack = results[state_count + index];
    if (entry_or_zero(output_directions, index) != 0) stack = reversed(stack, 0);
    stack = with_first_axis_moved(stack, entry_or_zero(output_axes, index));
  }
  return results;
}

// In opset 8 every operand has a batch axis first, and each entry is scanned by itself.
std::vector<Term> scan_batches(NodeContext& node, const std::vector<Term>& inputs, size_t state_count) {
  if (node.optional_input(0)) return {node.refuse(ErrorCode::kUnsupported, "sequence_lens is not supported")};
  return loop(node.draft(), as_scalar(size_of(inputs.front(), 0)), {}, {}, [&](const LoopState& batch) {
    std::vector<Term> entries;
    entries.reserve(inputs.size());
    for (const Term& input : inputs) entries.push_back(gather(input, batch.iteration));
    std::vector<Term> results =
        scan_once(node, batch.iteration.draft(), entries, state_count, node.get_ints("directions"));
    results.insert(results.begin(), batch.condition);
    return results;
  });
}

Term scan(NodeContext& node) {
  constexpr int kUnbatchedOpset = 9;
  const bool batched = node.opset() < kUnbatchedOpset;
  std::vector<Term> inputs;
  for (size_t index = batched ? 1 : 0; index < node.input_count(); ++index)
    inputs.push_back(node.input(index));
  const int64_t sequences = node.get_int("num_scan_inputs");
  if (sequences < 1 || sequences > std::ssize(inputs) || inputs.size() - sequences > node.output_count()) {
    return node.refuse(ErrorCode::kAttribute,
                       "num_scan_inputs is {}, which does not fit {} inputs and {} outputs", sequences,
                       inputs.size(), node.output_count());
  }
  const size_t state_count = inputs.size() - sequences;
  return node.set_outputs(
      batched ? scan_batches(node, inputs, state_count)
              : scan_once(node, node.draft(), inputs, state_count, node.get_ints("scan_input_directions")));
}

// A loop that appends each of the body's results to a sequence. An input that is a tensor goes to every call.
Term sequence_map(NodeContext& node) {
  const Term count = sequence_length(node.sequence_input(0));
  std::vector<Term> inputs;
  inputs.reserve(node.input_count());
  for (size_t index = 0; index < node.input_count(); ++index)
    inputs.push_back(node.tensor_or_sequence(index));
  std::vector<Term> starts(node.output_count());
  for (Term& start : starts) start = empty_sequence(node.draft(), DataType::kFloat32);
  return node.set_outputs(loop(node.draft(), count, {}, starts, [&](const LoopState& state) {
    std::vector<Term> arguments = inputs;
    for (Term& argument : arguments) {
      if (argument.is_sequence()) argument = member_at(argument, state.iteration);
    }
    const std::vector<Term> members =
        translate_graph(node, "body", state.iteration.draft(), arguments, starts.size());
    std::vector<Term> next{state.condition};
    for (size_t index = 0; index < members.size(); ++index) {
      if (members[index].is_sequence()) node.refuse(ErrorCode::kType, "its body must return tensors");
      // Only now are the types known.
      starts[index].value().type = state.carried[index].value().type = members[index].type();
      next.push_back(appended(state.carried[index], members[index].elements()));
    }
    return next;
  }));
}

constexpr Operator kOperators[] = {
    {"If", if_else},
    {"Loop", general_loop},
    {"Scan", scan, "Not opset 8's `sequence_lens`."},
    {"SequenceMap", sequence_map},
};

}  // namespace

std::span<const Operator> control_flow_operators() { return kOperators; }

}  // namespace linnet::onnx
