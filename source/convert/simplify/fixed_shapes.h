// The exact shapes that follow from a model's inputs, where those have fixed sizes.
//
// What a file says of its inner values is only a description, so shapes are found as a plan finds them: by
// lowering each node.
#pragma once

#include "geometry/view.h"
#include "graph/graph.h"

namespace linnet {

class FixedShapes {
 public:
  explicit FixedShapes(const Graph& graph) : graph_(graph) {}

  // For an input that each run is checked against.
  void add_input(ValueId id);
  // For a node whose inputs have all been added.
  void add(const Node& node);

  std::optional<Shape> of(ValueId id) const;

 private:
  void set(ValueId id, const Shape& shape);

  const Graph& graph_;
  std::vector<std::optional<Shape>> shapes_;
  std::vector<View> views_;
};

}  // namespace linnet
