// What can be told of a graph's shapes before it runs.
//
// What a file says of its inner values is only a description, so shapes are found as a plan finds them: by
// lowering each node, and folding the small tensors that may become shapes. Where an input of a node has open
// sizes, symbolic/shapes.h takes over.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "geometry/command_list.h"
#include "graph/graph.h"

namespace linnet {

namespace symbolic {
class Shapes;
}  // namespace symbolic

// Follows a graph as it grows, looking at each node once. The graph need not be valid yet.
class KnownShapes {
 public:
  // `working_space` bounds the tables that lowering one node may make. One that needs more is not lowered.
  explicit KnownShapes(const Graph& graph, size_t working_space = size_t{1} << 20);
  ~KnownShapes();

  // Absent if even the rank is unknown. A size that is unknown is kAnySize.
  std::optional<Shape> of(ValueId id);
  // The sizes that are not kAnySize must hold in every run.
  void set(ValueId id, const std::optional<Shape>& shape);
  // Follows a node that is not in the graph's list.
  void add(const Node& node);

  // How the open sizes of the nodes so far are related.
  const symbolic::Shapes& open_sizes() const { return *open_sizes_; }

  // The error of the first node so far whose lowering failed.
  const Status& fault() const { return fault_; }

 private:
  struct Facts {
    std::optional<Shape> shape;
    // What its view reads, if its elements are known.
    std::optional<Buffer> elements;
  };

  std::optional<Shape> recorded(ValueId id) const;
  bool can_lower(const Node& node) const;
  void add_operand(ValueId id, CommandList& list);
  Status lower(const Node& node);

  const Graph& graph_;
  size_t working_space_;
  size_t nodes_seen_ = 0;
  std::vector<Facts> facts_;
  std::unique_ptr<symbolic::Shapes> open_sizes_;
  std::vector<View> views_;
  Status fault_;
};

// The shape of each output of a valid graph for inputs of those shapes, unless it depends on data. Fails if a
// node cannot be lowered for them.
Result<std::vector<std::optional<Shape>>> output_shapes(const Graph& graph, std::span<const Shape> inputs);

// Finds wrong ranks, sizes and attribute values in a valid module, if every input's shape is fixed. What a
// session's options could mend, such as a missing custom operator, is left for that session.
Status check_shapes(const Module& module);

}  // namespace linnet
