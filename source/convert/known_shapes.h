// What can be told of a graph's shapes before it runs: mostly ranks.
//
// Translation never depends on this for the common operators. Knowing a rank only makes the result plainer,
// so that simplify can recognise it: an old Softmax on the last axis needs no reshaping around it.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace linnet {

// Follows a graph as it grows, looking at each node once.
class KnownShapes {
 public:
  explicit KnownShapes(const Graph& graph) : graph_(graph) {}

  // Absent if even the rank is unknown. A size that is unknown is kAnySize.
  std::optional<Shape> of(ValueId id);
  void set(ValueId id, const std::optional<Shape>& shape);

 private:
  std::optional<Shape> recorded(ValueId id) const;
  std::optional<Shape> operand(const Node& node, size_t index) const;
  std::optional<int64_t> rank(const Node& node, size_t index) const;
  std::optional<int64_t> length(const Node& node, size_t index) const;
  std::optional<Shape> infer_shape(const Node& node) const;
  std::optional<int64_t> infer_rank(const Node& node) const;
  std::optional<int64_t> highest_rank(const Node& node) const;
  std::optional<int64_t> total_length(const Node& node) const;

  const Graph& graph_;
  size_t nodes_seen_ = 0;
  std::vector<std::optional<Shape>> shapes_;
};

}  // namespace linnet
