// What can be told of shapes where sizes are open: ranks, and which sizes are fixed or equal to others.
//
// Trying numbers in place of the open sizes would not do. A node may refuse them, or give a result that holds
// only for them, as Squeeze does for a size of 1. So each open size is a symbol, and a size that no rule
// explains is a new one. The short lists of integers that become shapes are followed in the same way.
//
// A rank is right in every run that succeeds. So is a size, unless a Reshape is given a size that turns out
// to be 0, which may mean its input's size. Allowing for that loses many facts, so it is a choice.
#pragma once

#include <map>

#include "convert/symbolic/size.h"
#include "graph/graph.h"

namespace linnet::symbolic {

// The elements of a scalar or a short list, each of which may be unknown.
using Elements = std::vector<std::optional<Size>>;

class Shapes {
 public:
  // The graph need not be valid yet.
  explicit Shapes(const Graph& graph, bool allows_for_zeros = false)
      : graph_(graph), allows_for_zeros_(allows_for_zeros) {}

  bool allows_for_zeros() const { return allows_for_zeros_; }

  // Absent if even the rank is unknown.
  std::optional<Sizes> sizes(ValueId id) const;
  // Absent unless the value is a scalar, or a short list of known length.
  std::optional<Elements> elements(ValueId id) const;
  // The elements, if they are all plain numbers.
  std::optional<std::vector<int64_t>> numbers(ValueId id) const;
  // The elements of a short constant list of floats. None for any other value.
  std::vector<double> reals(ValueId id) const;

  // Each kAnySize becomes a symbol.
  void set(ValueId id, const std::optional<Shape>& shape);
  // Find what they can of a node's outputs. The sizes come first.
  void follow_sizes(const Node& node);
  void follow_elements(const Node& node);

  // A guess at a size, for choosing among forms that are all right. It is 0 if there is none.
  double typical(const Size& size) const { return size.value_for(typicals_); }
  Size new_symbol(double typical = 0);
  // For sizes that are not negative. The same two always give the same sum.
  Size sum(const Size& a, const Size& b);

 private:
  struct Facts {
    std::optional<Sizes> sizes;
    Elements elements;
  };

  const Graph& graph_;
  bool allows_for_zeros_;
  std::vector<Facts> facts_;
  std::map<std::pair<Size, Size>, Size> sums_;
  // For each symbol, from the first on.
  std::vector<double> typicals_;
};

// The rules, for one output of a node. They give nothing for a node that they do not know.
std::optional<Sizes> infer_sizes(Shapes& shapes, const Node& node, size_t output);
std::optional<Elements> infer_elements(Shapes& shapes, const Node& node);

// An input, or kNoValue if the node has fewer.
inline ValueId operand(const Node& node, size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kNoValue;
}

// The positions that a slice with a step of 1 keeps of `count`: the first, and how many.
std::pair<int64_t, int64_t> kept_range(int64_t start, int64_t end, int64_t count);

}  // namespace linnet::symbolic
