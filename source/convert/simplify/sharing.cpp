#include "convert/simplify/sharing.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/data_types.h"
#include "convert/symbolic/shapes.h"
#include "ops/op.h"

namespace linnet {
namespace {

constexpr size_t kSmallConstant = 64;
// Of the nodes that differ only in their attributes or types, so many are remembered.
constexpr size_t kMostVariants = 16;

class Sharer {
 public:
  Sharer(Graph& graph, InputSizes sizes)
      : graph_(graph),
        shapes_(graph, /*allows_for_zeros=*/true),
        is_bookkeeping_(graph.values.size()),
        is_fixed_(graph.values.size()),
        firsts_(graph.values.size()) {
    std::iota(firsts_.begin(), firsts_.end(), 0);
    for (const ValueId input : graph.inputs) {
      const Value& value = graph.values[input];
      is_bookkeeping_[input] = !is_float(value.type.data) && !value.type.quantized();
      if (value.shape)
        shapes_.set(input, sizes == InputSizes::kFixed ? *value.shape
                                                       : Shape(std::vector(value.shape->rank(), kAnySize)));
    }
    for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
      if (graph.values[id].constant) add_constant(id);
    }
  }

  void run() && {
    for (Node& node : graph_.nodes) {
      for (ValueId& input : node.inputs) {
        if (input != kNoValue) input = firsts_[input];
      }
      shapes_.follow_sizes(node);
      shapes_.follow_elements(node);
      if (is_bookkeeping(node)) add_node(node);
    }
  }

 private:
  void add_constant(ValueId id) {
    is_bookkeeping_[id] = true;
    is_fixed_[id] = true;
    const Value& value = graph_.values[id];
    if (value.type.quantized() || value.constant->size() > kSmallConstant) return;
    const std::span<const std::byte> bytes = value.constant->span();
    firsts_[id] =
        constants_
            .try_emplace(
                {value.type.data, {value.shape->begin(), value.shape->end()}, {bytes.begin(), bytes.end()}},
                id)
            .first->second;
  }

  // Arithmetic on activations is left alone, since a backend fuses it only where it has one reader. So is a
  // broadcast, which costs nothing until it crosses a cut.
  bool is_bookkeeping(const Node& node) const {
    if (node.outputs.size() != 1 || node.outputs[0] == kNoValue || find_op(node.op)->lower == nullptr ||
        has_trait(node, kHasWeights | kRepeatsElements | kImpure | kHasEffect)) {
      return false;
    }
    return node.op == "Shape" || std::ranges::all_of(node.inputs, [&](ValueId id) {
             return id == kNoValue || is_bookkeeping_[id];
           });
  }

  void add_node(const Node& node) {
    const ValueId output = node.outputs[0];
    is_bookkeeping_[output] = true;
    // Weights that are prepared twice stay so, since they would be no constants after crossing a cut.
    is_fixed_[output] =
        std::ranges::all_of(node.inputs, [&](ValueId id) { return id == kNoValue || is_fixed_[id]; });
    if (is_fixed_[output]) return;
    const ValueType& type = graph_.values[output].type;
    const std::optional<symbolic::Elements> elements = shapes_.elements(output);
    if (type == ValueType{DataType::kInt64} && elements &&
        std::ranges::all_of(*elements, [](const auto& element) { return element.has_value(); })) {
      firsts_[output] = lists_.try_emplace({shapes_.sizes(output)->size(), *elements}, output).first->second;
      return;
    }
    std::vector<const Node*>& variants = nodes_[{node.op, node.inputs}];
    const auto same = std::ranges::find_if(variants, [&](const Node* earlier) {
      return std::ranges::equal(earlier->attributes, node.attributes) &&
             graph_.values[earlier->outputs[0]].type == type;
    });
    if (same != variants.end()) {
      firsts_[output] = (*same)->outputs[0];
    } else if (variants.size() < kMostVariants) {
      variants.push_back(&node);
    }
  }

  Graph& graph_;
  symbolic::Shapes shapes_;
  // For each value: whether it follows from sizes, constants and inputs that are not real numbers, whether
  // from constants alone, and the first value that is sure to equal it.
  std::vector<bool> is_bookkeeping_;
  std::vector<bool> is_fixed_;
  std::vector<ValueId> firsts_;
  std::map<std::tuple<DataType, std::vector<int64_t>, std::vector<std::byte>>, ValueId> constants_;
  // Sizes and lists of them, by their rank and their elements.
  std::map<std::pair<size_t, symbolic::Elements>, ValueId> lists_;
  std::map<std::pair<std::string_view, std::vector<ValueId>>, std::vector<const Node*>> nodes_;
};

}  // namespace

void share_bookkeeping(Graph& graph, InputSizes sizes) { Sharer(graph, sizes).run(); }

}  // namespace linnet
