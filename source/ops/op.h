// What an operator is: a signature, and one function that checks shapes and lowers it to commands.
//
// Shapes are concrete when a plan is made, so working out the result's shape and saying how to compute
// it are one job, and doing them in one place leaves no room for the two to disagree.
#pragma once

#include <linnet/custom_operator.h>

#include <span>
#include <string_view>
#include <vector>

#include "geometry/command_list.h"
#include "graph/graph.h"

namespace linnet {

// A constant as it is stored, which may have many scales.
struct StoredTensor {
  View values;
  // Absent unless there are many. They have the rank of `values`: per axis, size 1 on every other axis;
  // per block, the size of `values` on every other axis. Zero points are also absent if all are 0.
  View scales{};
  View zero_points{};
  int axis = 0;
  int64_t block_size = 0;
};

// One node, as its operator sees it while a plan is made.
class OpContext {
 public:
  // `views` holds the view of each of the graph's values, and receives those of the node's outputs.
  OpContext(const Graph& graph, const Node& node, std::span<View> views, CommandList& commands,
            std::span<const CustomOperator> custom_operators, bool strict_float32 = false)
      : graph_(graph),
        node_(node),
        views_(views),
        commands_(commands),
        custom_operators_(custom_operators),
        strict_float32_(strict_float32) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  std::span<const CustomOperator> custom_operators() const { return custom_operators_; }
  // Whether to ignore attributes that ask for less than float32.
  bool strict_float32() const { return strict_float32_; }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int index) const { return index < input_count() && node_.inputs[index] != kNoValue; }
  // An input that is left out is not present(). A constant with many scales comes as float32.
  View input(int index) const;
  // For weights, which keep their storage and their scales.
  StoredTensor stored_input(int index) const;
  Quoted input_name(int index) const;

  // The elements of an input that the signature marks with `!`; none if it is left out. Longer inputs
  // than kMaxKnownElements are refused before an operator sees them.
  static constexpr int64_t kMaxKnownElements = 1 << 16;
  std::vector<int64_t> integers(int index) const;
  std::vector<double> reals(int index) const;

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const { return index < output_count() && node_.outputs[index] != kNoValue; }
  ElementType output_type(int index = 0) const;
  // Whether the first output is also one of the graph's, and so will end up dense.
  bool ends_graph() const;
  // Makes `view` that output, converting it if it does not have the output's type. An output that is not
  // wanted is ignored. Always succeeds, so that an operator can end with `return op.set_output(view);`.
  Status set_output(const View& view, int index = 0);

 private:
  const Graph& graph_;
  const Node& node_;
  std::span<View> views_;
  CommandList& commands_;
  std::span<const CustomOperator> custom_operators_;
  bool strict_float32_;
};

// The type of the elements of a view of such a value; plain integers if it has many scales.
ElementType element_type(const ValueType& type);

// What passes over a graph need to know of an operator, beyond its signature.
enum OpTrait : uint16_t {
  // Its results are elements of its first input, or zeros around them. Other inputs only say where they go.
  kMovesElements = 1 << 0,
  // It moves elements in order to repeat them, so other work is cheaper before it than after it.
  kRepeatsElements = 1 << 1,
  // Its result is the largest or the least of some elements of its input.
  kPicksElements = 1 << 2,
  // It makes one tensor of the elements of several.
  kMergesInputs = 1 << 3,
  // It sums, multiplies or interpolates the elements of one input, and whole numbers can come out whole.
  kCombinesElements = 1 << 4,
  // Its result jumps where an input reaches a round number or another input, so the last digit matters.
  kJumps = 1 << 5,
  // It is a layer, whose second input holds weights that it can read as they are stored.
  kHasWeights = 1 << 6,
  // It computes so cheaply on 8-bit tensors that, between two quantized layers, it is quantized too.
  kQuantizable = 1 << 7,
  // It passes on bits, not numbers, so no pass may change the types of its operands.
  kNeedsExactTypes = 1 << 8,
  // Its results may depend on more than its inputs, so it never runs before the model does.
  kImpure = 1 << 9,
  // It must run even if nothing reads its results.
  kHasEffect = 1 << 10,
};

struct OpDef {
  // Whether it has any of these OpTraits.
  constexpr bool has(unsigned wanted) const { return (traits & wanted) != 0; }

  std::string_view name;

  // "inputs -> outputs; attributes", as in "data:T axes:index!? -> result:T; keep_dims:int?".
  //
  // Each operand is name:type. The types are `any`, `bool`, `index` (int32 or int64), `real` (float or
  // quantized), a data type's name, or one of these, which make all that share it agree in compute type:
  // T (any), N (not bool), R (real), I (integer or bool). Attributes are int, float, string, ints or floats.
  // Then come any of: `?` optional; `*` any number, last in its list; `!` planning needs its elements;
  // `#` only its shape is read.
  std::string_view signature;

  // Null for control flow and state, which the session carries out itself. Errors need not name the node.
  Status (*lower)(OpContext& op, CommandList& commands);

  unsigned traits = 0;
};

// Null if there is no such operator.
const OpDef* find_op(std::string_view name);
std::vector<const OpDef*> all_ops();

// Whether the node's operator, which must exist, has any of these OpTraits.
inline bool has_trait(const Node& node, unsigned wanted) { return find_op(node.op)->has(wanted); }

}  // namespace linnet
