#include "convert/known_shapes.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "geometry/opcode.h"

namespace linnet {
namespace {

// Operators whose first output has the rank of their first input.
constexpr std::string_view kKeepRank[] = {
    "AveragePool", "ChannelAffine", "Concat", "DepthToSpace", "GroupNorm", "LayerNorm",
    "LogSoftmax",  "MaxPool",       "Pad",    "Resize",       "RmsNorm",   "Slice",
    "Softmax",     "SpaceToDepth",  "Split",  "Tile",
};

std::optional<int64_t> first_known(std::optional<int64_t> a, std::optional<int64_t> b) { return a ? a : b; }

}  // namespace

std::optional<Shape> KnownShapes::of(ValueId id) {
  for (; nodes_seen_ < graph_.nodes.size(); ++nodes_seen_) {
    const Node& node = graph_.nodes[nodes_seen_];
    const std::optional<Shape> shape = infer_shape(node);
    if (!shape) continue;
    for (const ValueId output : node.outputs) {
      if (output != kNoValue) set(output, shape);
    }
  }
  return recorded(id);
}

void KnownShapes::set(ValueId id, const std::optional<Shape>& shape) {
  shapes_.resize(graph_.values.size());
  shapes_[id] = shape;
}

std::optional<Shape> KnownShapes::recorded(ValueId id) const {
  if (graph_.values[id].constant) return graph_.values[id].shape;
  return id < std::ssize(shapes_) ? shapes_[id] : std::nullopt;
}

std::optional<Shape> KnownShapes::operand(const Node& node, size_t index) const {
  if (index >= node.inputs.size() || node.inputs[index] == kNoValue) return std::nullopt;
  return recorded(node.inputs[index]);
}

std::optional<int64_t> KnownShapes::rank(const Node& node, size_t index) const {
  const std::optional<Shape> shape = operand(node, index);
  if (!shape) return std::nullopt;
  return shape->rank();
}

std::optional<int64_t> KnownShapes::length(const Node& node, size_t index) const {
  const std::optional<Shape> shape = operand(node, index);
  if (!shape || shape->rank() != 1 || !shape->valid()) return std::nullopt;
  return (*shape)[0];
}

std::optional<Shape> KnownShapes::infer_shape(const Node& node) const {
  if (node.op == "Cast" || node.op == "Identity") return operand(node, 0);
  // The lengths of the lists that become shapes are the ranks of later values.
  if (node.op == "Unsqueeze" && rank(node, 0) == 0 && length(node, 1) == 1) return Shape{1};
  if (node.op == "Concat" && total_length(node)) return Shape{*total_length(node)};
  if (node.op == "Shape" && rank(node, 0) && node.attributes.begin() == node.attributes.end()) {
    return Shape{*rank(node, 0)};
  }
  const std::optional<int64_t> axes = infer_rank(node);
  if (!axes || *axes < 0 || *axes > kMaxRank) return std::nullopt;
  return Shape(std::vector<int64_t>(*axes, kAnySize));
}

std::optional<int64_t> KnownShapes::infer_rank(const Node& node) const {
  const std::string_view op = node.op;
  const std::optional<int64_t> first = rank(node, 0);
  if (opcode_named(op)) return highest_rank(node);
  if (std::ranges::count(kKeepRank, op) != 0 || node.attributes.get_bool("keep_axes")) return first;
  if (op.starts_with("Reduce") && node.inputs.size() == 1) return 0;
  if (op == "Shape") return 1;
  if (op == "Flatten") return 2;
  if (op == "Reshape") return length(node, 1);
  if (op == "Transpose") return first_known(first, length(node, 1));
  if (op == "Conv" || op == "ConvTranspose") return first_known(first, rank(node, 1));
  if (!first) return std::nullopt;

  if (const std::optional<int64_t> second = rank(node, 1)) {
    if (op == "MatMul" && std::min(*first, *second) >= 2) return std::max(*first, *second);
    if (op == "Gather") return *first + *second - 1;
  }
  if (const std::optional<int64_t> listed = length(node, 1)) {
    if (op == "Unsqueeze") return *first + *listed;
    if (op == "Squeeze" && *listed > 0) return *first - *listed;
    if (op == "Broadcast") return std::max(*first, *listed);
  }
  return std::nullopt;
}

std::optional<int64_t> KnownShapes::highest_rank(const Node& node) const {
  int64_t highest = 0;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const std::optional<int64_t> axes = rank(node, index);
    if (!axes) return std::nullopt;
    highest = std::max(highest, *axes);
  }
  return highest;
}

std::optional<int64_t> KnownShapes::total_length(const Node& node) const {
  int64_t total = 0;
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    const std::optional<int64_t> part = length(node, index);
    if (!part || total > kMaxElements) return std::nullopt;
    total += *part;
  }
  return total;
}

}  // namespace linnet
