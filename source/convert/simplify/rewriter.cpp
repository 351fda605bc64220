#include "convert/simplify/rewriter.h"

#include <algorithm>
#include <ranges>

#include "base/block_types.h"
#include "base/data_types.h"
#include "geometry/opcode.h"
#include "ops/signature.h"

namespace linnet {
namespace {

// Whether the node's result jumps where its input is a whole number, or equals another.
bool jumps_at_exact_values(const Graph& graph, const Node& node) {
  if (node.op != "Cast" || node.outputs[0] == kNoValue) return has_trait(node, kJumps);
  const ValueType& type = graph.values[node.outputs[0]].type;
  return !is_float(type.data) && !type.quantized();
}

// Whether a whole number in the node's result can rest on the last digit of an input.
bool passes_digits_on(const Node& node) {
  return opcode_named(node.op) || node.op == "ChannelAffine" ||
         has_trait(node, kMovesElements | kPicksElements | kMergesInputs | kCombinesElements);
}

}  // namespace

Rewriter::Rewriter(Graph& graph, std::span<const Rule> rules, bool (*has_effect)(const Node&),
                   InputSizes sizes)
    : graph_(graph),
      builder_(graph),
      shapes_(graph),
      rules_(rules),
      has_effect_(has_effect),
      facts_(graph.values.size()),
      sizes_(sizes) {
  for (const ValueId input : graph.inputs) {
    const std::optional<Shape>& shape = graph.values[input].shape;
    if (shape)
      shapes_.set(input,
                  sizes != InputSizes::kUnchecked ? *shape : Shape(std::vector(shape->rank(), kAnySize)));
  }
  for (const Node& node : graph.nodes) retain(node.inputs);
  retain(graph.outputs);
  for (const ValueId output : graph.outputs) {
    facts_[output].is_output = true;
    // Asking has it follow the whole graph, while the nodes are still in place.
    shapes_.of(output);
  }
  mark_last_digits();
}

void Rewriter::mark_last_digits() {
  const auto matters = [&](ValueId id) { return id != kNoValue && last_digit_matters(id); };
  for (const Node& node : std::views::reverse(graph_.nodes)) {
    if (!jumps_at_exact_values(graph_, node) &&
        !(std::ranges::any_of(node.outputs, matters) && passes_digits_on(node)))
      continue;
    for (const ValueId input : node.inputs) {
      if (input != kNoValue && is_float(input)) facts_[input].last_digit_matters = true;
    }
  }
}

bool Rewriter::run(Graph& graph, std::span<const Rule> rules, bool (*has_effect)(const Node&),
                   InputSizes& sizes) {
  Rewriter rewriter(graph, rules, has_effect, sizes);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (ValueId& input : node.inputs) {
      if (input != kNoValue && rewriter.facts_[input].replacement != kNoValue)
        input = rewriter.facts_[input].replacement;
    }
    rewriter.node_name_ = node.name;
    rewriter.process(std::move(node));
  }
  for (Node& node : rewriter.nodes_) {
    if (!node.op.empty()) graph.nodes.push_back(std::move(node));
  }
  sizes = rewriter.sizes_;
  return rewriter.changed_;
}

bool Rewriter::is_float(ValueId id) const {
  return linnet::is_float(type(id).data) && type(id).data != DataType::kFloat64;
}

std::optional<int> Rewriter::rank(ValueId id) {
  const std::optional<Shape> shape = shapes_.of(id);
  return shape ? std::optional(shape->rank()) : std::nullopt;
}

std::optional<Shape> Rewriter::fixed_shape(ValueId id) {
  const std::optional<Shape> shape = sizes_ != InputSizes::kResizable ? usual_shape(id) : std::nullopt;
  told_sizes_ |= shape.has_value();
  return shape;
}

std::optional<Shape> Rewriter::usual_shape(ValueId id) {
  const std::optional<Shape> shape = shapes_.of(id);
  return shape && shape->valid() ? shape : std::nullopt;
}

const symbolic::Shapes* Rewriter::open_sizes() const {
  return sizes_ == InputSizes::kFixed || sizes_ == InputSizes::kUnchecked ? &shapes_.open_sizes() : nullptr;
}

const Node* Rewriter::producer(ValueId id, std::string_view op) const {
  if (id == kNoValue || facts_[id].producer < 0) return nullptr;
  const Node& node = nodes_[facts_[id].producer];
  return op.empty() || node.op == op ? &node : nullptr;
}

const Node* Rewriter::sole_producer(ValueId id, std::string_view op) const {
  return id != kNoValue && has_one_use(id) ? producer(id, op) : nullptr;
}

std::optional<std::vector<double>> Rewriter::numbers(ValueId id) const {
  constexpr int64_t kMostNumbers = 1 << 20;
  if (!is_constant(id) || type(id).quantized() || is_block_type(type(id).data) ||
      value(id).shape->element_count() > kMostNumbers) {
    return std::nullopt;
  }
  std::vector<double> list(value(id).shape->element_count());
  for (int64_t i = 0; i < std::ssize(list); ++i)
    list[i] = load_real(type(id).data, value(id).constant->data(), i);
  return list;
}

std::optional<double> Rewriter::scalar(ValueId id) const {
  if (!is_constant(id) || value(id).shape->element_count() != 1 || type(id).blocks) return std::nullopt;
  return number_at(element_type(type(id)), value(id).constant->data(), 0);
}

ValueId Rewriter::track(ValueId id) {
  facts_.resize(graph_.values.size());
  return id;
}

ValueId Rewriter::add_constant(ValueType type, const Shape& shape, SharedBytes data) {
  return track(builder_.constant(std::move(type), shape, std::move(data)));
}

ValueId Rewriter::add_integers(const std::vector<int64_t>& numbers) {
  return track(builder_.integers(numbers));
}

ValueId Rewriter::add_scalar(DataType type, double number) { return track(builder_.scalar(type, number)); }

ValueId Rewriter::add_node(std::string_view op, std::vector<ValueId> inputs, Attributes attributes,
                           std::optional<ValueType> type) {
  const ValueId output = track(builder_.add_value(
      {.type = type ? *std::move(type) : default_output_type(*find_op(op), graph_, inputs, 0)}));
  retain(inputs);
  // The caller is about to use the output, so it must not die meanwhile.
  facts_[output].uses = 1;
  Node node{std::string(op), node_name_, std::move(inputs), {output}, std::move(attributes)};
  shapes_.add(node);
  process(std::move(node));
  const ValueId result = facts_[output].replacement != kNoValue ? facts_[output].replacement : output;
  --facts_[result].uses;
  return result;
}

void Rewriter::make_constant(ValueId id, const Shape& shape, SharedBytes data) {
  graph_.values[id].shape = shape;
  graph_.values[id].size_names.clear();
  graph_.values[id].constant = std::move(data);
}

std::span<View> Rewriter::views() {
  views_.resize(graph_.values.size());
  return views_;
}

void Rewriter::process(Node node) {
  // A rule that adds a node is still being tried while that node is processed.
  const bool told_outer_rule = told_sizes_;
  for (bool rewritten = true; rewritten && !is_unused(node);) {
    std::vector<ValueId> inputs = node.inputs;
    rewritten = std::ranges::any_of(rules_, [&](Rule rule) {
      told_sizes_ = false;
      return rule(*this, node);
    });
    if (!rewritten) break;
    if (told_sizes_ && sizes_ == InputSizes::kFixedOnDemand) sizes_ = InputSizes::kFixed;
    changed_ = true;
    retain(node.inputs);
    release(std::move(inputs));
  }
  told_sizes_ = told_outer_rule;
  if (is_unused(node) || bypass(node)) {
    changed_ = true;
    return release(std::move(node.inputs));
  }
  for (const ValueId output : node.outputs) {
    if (output != kNoValue) facts_[output].producer = static_cast<int>(nodes_.size());
  }
  if (node.op == "Shape") ++facts_[node.inputs[0]].measurements;
  nodes_.push_back(std::move(node));
}

bool Rewriter::bypass(const Node& node) {
  if (node.op != "Identity") return false;
  const ValueId input = node.inputs[0];
  const ValueId output = node.outputs[0];
  if (facts_[output].is_output || type(input) != type(output)) return false;
  facts_[output].replacement = input;
  facts_[input].uses += std::exchange(facts_[output].uses, 0);
  if (value(input).name.empty() && producer(input) && !facts_[input].is_output) {
    graph_.values[input].name = value(output).name;
  }
  return true;
}

bool Rewriter::is_unused(const Node& node) const {
  const auto is_used = [&](ValueId output) { return output != kNoValue && facts_[output].uses > 0; };
  return std::ranges::none_of(node.outputs, is_used) && !has_effect_(node);
}

void Rewriter::retain(const std::vector<ValueId>& ids) {
  for (const ValueId id : ids) {
    if (id != kNoValue) ++facts_[id].uses;
  }
}

void Rewriter::release(std::vector<ValueId> ids) {
  while (!ids.empty()) {
    const ValueId id = ids.back();
    ids.pop_back();
    if (id == kNoValue || --facts_[id].uses > 0 || facts_[id].producer < 0) continue;
    Node& node = nodes_[facts_[id].producer];
    if (node.op.empty() || !is_unused(node)) continue;
    ids.insert(ids.end(), node.inputs.begin(), node.inputs.end());
    if (node.op == "Shape") --facts_[node.inputs[0]].measurements;
    node.op.clear();
  }
}

bool become(Node& node, std::string_view op, std::vector<ValueId> inputs, Attributes attributes) {
  node.op = op;
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  return true;
}

bool take_over(Node& node, const Node& earlier) {
  node.name = earlier.name;
  return become(node, earlier.op, earlier.inputs, earlier.attributes);
}

ValueId input_of(const Node& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kNoValue;
}

void set_input(Node& node, size_t index, ValueId id) {
  node.inputs.resize(std::max(node.inputs.size(), index + 1), kNoValue);
  node.inputs[index] = id;
}

}  // namespace linnet
