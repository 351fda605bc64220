#include "convert/simplify/simplify.h"

#include <algorithm>
#include <numeric>

#include "base/data_types.h"
#include "convert/simplify/branches.h"
#include "convert/simplify/rules.h"
#include "convert/simplify/sharing.h"
#include "graph/resizable.h"
#include "ops/op.h"
#include "ops/validate.h"

namespace linnet {
namespace {

// A pattern is recognised before its parts can fold into a layer.
constexpr Rule kRules[] = {
    rules::drop_needless_conversion,
    rules::fold_constant,
    rules::fold_fixed_sizes,
    rules::drop_needless_broadcast,
    rules::keep_sizes_in_reshape,
    rules::drop_whole_slice,
    rules::drop_empty_parts,
    rules::read_weights_as_stored,
    rules::move_before_widening,
    rules::recognise_gated_activation,
    rules::recognise_prelu,
    rules::recognise_leaky_relu,
    rules::recognise_norm,
    rules::recognise_group_norm,
    rules::fold_norm_affine,
    rules::recognise_softmax,
    rules::recognise_matrix_product,
    rules::multiply_before_gathering,
    rules::recognise_embedding,
    rules::recognise_attention,
    rules::recognise_reshaped_attention,
    rules::simplify_attention_operands,
    rules::fold_pad,
    rules::fold_affine,
    rules::drop_implied_clamp,
    rules::fold_activation,
    rules::apply_before_concatenating,
    rules::extend_concatenation,
    rules::reorder_filters_for_shuffle,
    rules::fold_quantization,
    rules::quantize_before_moving,
};

// These take layers apart, so they wait until the others have put them together.
constexpr Rule kLateRules[] = {rules::fold_constant, rules::mix_before_enlarging, rules::merge_projections};

// One pass finds nearly everything. More are for what a later rewrite frees for an earlier rule.
constexpr int kMostPasses = 4;

bool has_effect(const Node& node) { return has_trait(node, kHasEffect); }

// In a module with variables, a graph that a node calls may write one.
bool has_effect_or_calls(const Node& node) { return has_effect(node) || !called_graphs(node).empty(); }

// Gives a graph with one caller that caller's constant arguments, so that it can fold and pack them.
void pass_constants_down(const Graph& caller, Node& call, Graph& callee, const std::vector<bool>& passed) {
  std::vector<ValueId> inputs;
  const size_t skipped = call.inputs.size() - callee.inputs.size();
  for (size_t position = 0; position < callee.inputs.size(); ++position) {
    if (!passed[position + skipped]) {
      inputs.push_back(callee.inputs[position]);
      continue;
    }
    const Value& argument = caller.values[call.inputs[position + skipped]];
    callee.values[callee.inputs[position]].shape = argument.shape;
    callee.values[callee.inputs[position]].constant = argument.constant;
  }
  callee.inputs = std::move(inputs);
}

void specialise_callees(Module& module, Graph& graph, const std::vector<int>& callers) {
  for (Node& node : graph.nodes) {
    const std::vector<int64_t> callees = called_graphs(node);
    if (callees.empty() || std::ranges::any_of(callees, [&](int64_t callee) { return callers[callee] != 1; }))
      continue;
    const size_t first_fixed = first_fixed_argument(node);
    if (node.inputs.size() == first_fixed) continue;
    std::vector<bool> passed(node.inputs.size());
    for (size_t i = first_fixed; i < passed.size(); ++i) {
      const Value& argument = graph.values[node.inputs[i]];
      passed[i] = argument.constant && !argument.type.has_many_scales();
    }
    for (const int64_t callee : callees) pass_constants_down(graph, node, module.graphs[callee], passed);
    size_t position = 0;
    std::erase_if(node.inputs, [&](ValueId) { return passed[position++]; });
  }
}

// How many nodes call each graph. The model's own callers count for more than one.
constexpr int kOwnCallers = 2;
std::vector<int> count_callers(const Module& module) {
  std::vector<int> callers(module.graphs.size());
  callers[0] = kOwnCallers;
  for (const EntryPoint& entry : module.entry_points) callers[entry.graph] = kOwnCallers;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes) {
      for (const int64_t callee : called_graphs(node)) ++callers[callee];
    }
  }
  return callers;
}

// The results of a branch or a body need no names of their own, and one that is also an input need not be
// copied. A declared shape stays, because it says what a loop that never runs would have stacked.
void return_through_identities(Graph& graph) {
  std::vector<ValueId> sources(graph.values.size());
  std::iota(sources.begin(), sources.end(), 0);
  for (const Node& node : graph.nodes) {
    if (node.op != "Identity" || node.outputs[0] == kNoValue) continue;
    const Value& result = graph.values[node.outputs[0]];
    if (!result.shape && result.type == graph.values[node.inputs[0]].type)
      sources[node.outputs[0]] = sources[node.inputs[0]];
  }
  for (ValueId& output : graph.outputs) output = sources[output];
}

InputSizes sizes_in_resizable(const Graph& graph) {
  const auto any_node = [&](auto holds) { return std::ranges::any_of(graph.nodes, holds); };
  // Its rank follows the sizes.
  const auto squeezes_all = [](const Node& node) {
    return node.op == "Squeeze" && input_of(node, 1) == kNoValue;
  };
  // Such a graph was written for one size, so little is lost by holding it to that size.
  const auto reshapes_to_fixed_sizes = [&](const Node& node) {
    if (node.op != "Reshape" || graph.values[node.inputs[0]].constant) return false;
    const Value& sizes = graph.values[node.inputs[1]];
    if (!sizes.constant || sizes.shape->element_count() < 2) return false;
    for (int64_t axis = 0; axis < sizes.shape->element_count(); ++axis) {
      if (load_integer(sizes.type.data, sizes.constant->data(), axis) <= 0) return false;
    }
    return true;
  };
  if (any_node(squeezes_all)) return InputSizes::kUnchecked;
  return any_node(reshapes_to_fixed_sizes) ? InputSizes::kFixedOnDemand : InputSizes::kResizable;
}

// Callers come before the graphs that they call, so that constants reach the bottom.
void simplify_from(Module& module, int64_t position, const std::vector<int>& callers, std::vector<bool>& done,
                   bool is_entry) {
  if (done[position]) return;
  done[position] = true;
  Graph& graph = module.graphs[position];
  InputSizes sizes = InputSizes::kUnchecked;
  if (is_entry && callers[position] == kOwnCallers)
    sizes = is_resizable(module) ? sizes_in_resizable(graph) : InputSizes::kFixed;
  const auto effect_test = module.variables.empty() ? has_effect : has_effect_or_calls;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    if (callers[position] == 1) return_through_identities(graph);
    const bool changed = Rewriter::run(graph, kRules, effect_test, sizes);
    drop_unused_values(graph);
    if (!changed) break;
  }
  if (std::ranges::count(graph.nodes, "Resize", &Node::op) > 0) {
    // The first pass may leave a layer as the only reader of what the second can merge it with.
    for (int pass = 0; pass < 2 && Rewriter::run(graph, kLateRules, effect_test, sizes); ++pass)
      drop_unused_values(graph);
  }
  share_bookkeeping(graph, sizes);
  Rewriter::run(graph, {}, effect_test, sizes);
  if (sizes == InputSizes::kFixed) set_resizable(module, false);
  specialise_callees(module, graph, callers);
  drop_unused_values(graph);
  for (const Node& node : graph.nodes) {
    for (const int64_t callee : called_graphs(node)) simplify_from(module, callee, callers, done, false);
  }
}

}  // namespace

void drop_unused_values(Graph& graph) {
  std::vector<ValueId> new_ids(graph.values.size(), kNoValue);
  std::vector<Value> kept;
  const auto keep = [&](std::vector<ValueId>& ids) {
    for (ValueId& id : ids) {
      if (id == kNoValue) continue;
      if (new_ids[id] == kNoValue) {
        new_ids[id] = static_cast<ValueId>(kept.size());
        kept.push_back(std::move(graph.values[id]));
      }
      id = new_ids[id];
    }
  };
  keep(graph.inputs);
  for (Node& node : graph.nodes) {
    keep(node.inputs);
    keep(node.outputs);
  }
  keep(graph.outputs);
  graph.values = std::move(kept);
}

void simplify(Module& module) {
  const std::vector<int> callers = count_callers(module);
  std::vector<bool> done(module.graphs.size());
  simplify_from(module, 0, callers, done, true);
  for (const EntryPoint& entry : module.entry_points) simplify_from(module, entry.graph, callers, done, true);
  trim_branches(module, callers, module.variables.empty() ? has_effect : has_effect_or_calls);
}

}  // namespace linnet
