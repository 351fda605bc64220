// Applies local rules to a graph, in one pass from its inputs to its outputs.
//
// A rule is shown the last node of its pattern and looks backwards, at nodes that are already simplified.
// It rewrites that one node in place and leaves the rest alone: whatever nothing reads any more dies by
// its use count. So a rule cannot break a value that is also used elsewhere, and a pass takes linear time.
#pragma once

#include <deque>

#include "convert/graph_builder.h"
#include "convert/known_shapes.h"

namespace linnet {

class Rewriter;

// Returns whether it changed the node. A node that becomes an Identity is bypassed.
using Rule = bool (*)(Rewriter& rewriter, Node& node);

// What rules may make of the sizes that a graph's inputs state.
enum class InputSizes : uint8_t {
  // Nothing, since no run checks them.
  kUnchecked,
  // They may find ranks from them, but a run may have other sizes.
  kResizable,
  // A run may have other sizes, unless a rule relies on them. Then they become kFixed.
  kFixedOnDemand,
  // Every run holds the inputs to them.
  kFixed,
};

class Rewriter {
 public:
  // Returns whether anything changed. Nodes for which `has_effect` is false go if nothing reads them.
  static bool run(Graph& graph, std::span<const Rule> rules, bool (*has_effect)(const Node&),
                  InputSizes& sizes);

  const Graph& graph() const { return graph_; }
  // References to values last until one is added; pointers to nodes last for the pass.
  const Value& value(ValueId id) const { return graph_.values[id]; }
  const ValueType& type(ValueId id) const { return value(id).type; }
  bool is_constant(ValueId id) const { return id != kNoValue && value(id).constant.has_value(); }
  // Whether it is float32 or a narrower float. Rules leave float64 alone: commands keep constants as float32.
  bool is_float(ValueId id) const;
  bool has_one_use(ValueId id) const { return facts_[id].uses == 1; }
  // Whether just one use needs its elements. A Shape does not.
  bool has_one_reader(ValueId id) const { return facts_[id].uses - facts_[id].measurements == 1; }
  // Whether its last digit can decide a later result: it reaches a Floor, an Equal, a Cast to integers or the
  // like, through nothing but elementwise and moving operators.
  bool last_digit_matters(ValueId id) const { return facts_[id].last_digit_matters; }
  std::optional<int> rank(ValueId id);
  // Its shape, if that is the same in every run.
  std::optional<Shape> fixed_shape(ValueId id);
  // Its shape with the inputs' stated sizes. A rule that asks for this must hold for other sizes too.
  std::optional<Shape> usual_shape(ValueId id);

  // How sizes are related in every run. Null where a run may have other sizes than the inputs state.
  const symbolic::Shapes* open_sizes() const;

  // The node that makes the value; null if there is none, or if `op` is given and is not its operator.
  const Node* producer(ValueId id, std::string_view op = {}) const;
  // Likewise, but also null if the value has more than one use.
  const Node* sole_producer(ValueId id, std::string_view op = {}) const;

  // The elements of a constant that is not quantized, or nothing.
  std::optional<std::vector<double>> numbers(ValueId id) const;
  // The number that a constant of one element stands for.
  std::optional<double> scalar(ValueId id) const;

  ValueId add_constant(ValueType type, const Shape& shape, SharedBytes data);
  ValueId add_integers(const std::vector<int64_t>& numbers);
  ValueId add_scalar(DataType type, double number);
  // Adds and simplifies a node ahead of the one that is being rewritten.
  ValueId add_node(std::string_view op, std::vector<ValueId> inputs, Attributes attributes = {},
                   std::optional<ValueType> type = {});
  // Turns an output of the node that is being rewritten into a constant. Take it off the node's outputs.
  void make_constant(ValueId id, const Shape& shape, SharedBytes data);

  // Working space for lowering single nodes, with a place for each value.
  std::span<View> views();

 private:
  struct Facts {
    int uses = 0;
    // How many of those are by the Shape nodes so far.
    int measurements = 0;
    int producer = -1;
    // What stands in for it, if its node was bypassed.
    ValueId replacement = kNoValue;
    bool is_output = false;
    bool last_digit_matters = false;
  };

  Rewriter(Graph& graph, std::span<const Rule> rules, bool (*has_effect)(const Node&), InputSizes sizes);

  void mark_last_digits();
  ValueId track(ValueId id);
  void process(Node node);
  bool bypass(const Node& node);
  bool is_unused(const Node& node) const;
  void retain(const std::vector<ValueId>& ids);
  void release(std::vector<ValueId> ids);

  Graph& graph_;
  GraphBuilder builder_;
  KnownShapes shapes_;
  std::span<const Rule> rules_;
  bool (*has_effect_)(const Node&);
  std::vector<Facts> facts_;
  // The nodes so far. One that has died has no operator.
  std::deque<Node> nodes_;
  std::vector<View> views_;
  std::string node_name_;
  InputSizes sizes_;
  // Whether the rule that is being tried has been told a fixed shape.
  bool told_sizes_ = false;
  bool changed_ = false;
};

// Gives `node` another operator and inputs, keeping its outputs. Returns true, for a rule to end with.
bool become(Node& node, std::string_view op, std::vector<ValueId> inputs, Attributes attributes = {});
// Makes `node` do the work of `earlier`, under that one's name.
bool take_over(Node& node, const Node& earlier);

// An input, or kNoValue if the node has fewer.
ValueId input_of(const Node& node, size_t index);
void set_input(Node& node, size_t index, ValueId id);

}  // namespace linnet
