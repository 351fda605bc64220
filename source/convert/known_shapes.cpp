#include "convert/known_shapes.h"

#include <algorithm>

#include "convert/symbolic/shapes.h"
#include "ops/signature.h"
#include "ops/validate.h"
#include "plan/fold.h"
#include "plan/lower.h"

namespace linnet {
namespace {

// Larger tensors are hardly on their way to become a shape, and folding them would cost what a run does.
constexpr int64_t kMostFoldedElements = 4096;
constexpr size_t kMostFoldedBytes = kMostFoldedElements * sizeof(int64_t);
constexpr size_t kUnlimited = 0;

// The buffer, in memory that outlives its list, if it is a constant that is worth keeping.
std::optional<Buffer> kept(Buffer buffer) {
  if (buffer.kind == Buffer::Kind::kWeights) return buffer;
  if (!buffer.is_constant() || buffer.bytes > kMostFoldedBytes) return std::nullopt;
  Result<SharedBytes> copy = SharedBytes::copy_of(buffer.data.span());
  if (!copy) return std::nullopt;
  return Buffer{Buffer::Kind::kWeights, buffer.bytes, *std::move(copy)};
}

// The rank alone, but for a list, whose length may be the rank of a later value.
Shape outline_of(const symbolic::Sizes& sizes) {
  if (sizes.size() == 1) return {sizes[0].number().value_or(kAnySize)};
  return Shape(std::vector<int64_t>(sizes.size(), kAnySize));
}

}  // namespace

KnownShapes::KnownShapes(const Graph& graph, size_t working_space)
    : graph_(graph), working_space_(working_space), open_sizes_(std::make_unique<symbolic::Shapes>(graph)) {}

KnownShapes::~KnownShapes() = default;

std::optional<Shape> KnownShapes::of(ValueId id) {
  for (; nodes_seen_ < graph_.nodes.size(); ++nodes_seen_) add(graph_.nodes[nodes_seen_]);
  return recorded(id);
}

void KnownShapes::set(ValueId id, const std::optional<Shape>& shape) {
  facts_.resize(graph_.values.size());
  facts_[id] = {.shape = shape};
  open_sizes_->set(id, shape);
}

void KnownShapes::add(const Node& node) {
  if (can_lower(node)) {
    const Status status = lower(node);
    if (status) return open_sizes_->follow_elements(node);
    if (fault_) fault_ = status;
  }
  open_sizes_->follow_sizes(node);
  open_sizes_->follow_elements(node);
  facts_.resize(graph_.values.size());
  for (const ValueId output : node.outputs) {
    if (const auto sizes = open_sizes_->sizes(output)) facts_[output] = {.shape = outline_of(*sizes)};
  }
}

std::optional<Shape> KnownShapes::recorded(ValueId id) const {
  if (graph_.values[id].constant) return graph_.values[id].shape;
  return id < std::ssize(facts_) ? facts_[id].shape : std::nullopt;
}

bool KnownShapes::can_lower(const Node& node) const {
  const auto is_fixed = [&](ValueId id) { return id == kNoValue || (recorded(id) && recorded(id)->valid()); };
  const auto is_valid = [&](ValueId id) { return id == kNoValue || validate(graph_.values[id]); };
  const auto has_elements = [&](ValueId id) {
    return graph_.values[id].constant || facts_[id].elements || facts_[id].shape->element_count() == 0;
  };
  if (!std::ranges::all_of(node.inputs, is_fixed)) return false;
  const OpDef* op = find_op(node.op);
  return op != nullptr && op->lower != nullptr && std::ranges::all_of(node.inputs, is_valid) &&
         std::ranges::all_of(node.outputs, is_valid) && check_node(*op, graph_, node) &&
         std::ranges::all_of(Stage::Member(0, node).known_inputs, has_elements);
}

void KnownShapes::add_operand(ValueId id, CommandList& list) {
  const Value& value = graph_.values[id];
  if (value.constant) {
    views_[id] =
        list.add_buffer(Buffer::Kind::kWeights, element_type(value.type), *value.shape, *value.constant);
  } else if (facts_[id].elements) {
    views_[id].buffer = static_cast<BufferId>(list.buffers().size());
    list.buffers().push_back(*facts_[id].elements);
  } else {
    views_[id] = list.add_buffer(Buffer::Kind::kInput, element_type(value.type), *facts_[id].shape);
  }
}

Status KnownShapes::lower(const Node& node) {
  facts_.resize(graph_.values.size());
  views_.resize(graph_.values.size());
  MemoryBudget budget(working_space_);
  CommandList list(&budget);
  for (const ValueId input : node.inputs) {
    if (input != kNoValue) add_operand(input, list);
  }
  if (!list.status()) return at(describe(node), list.status().error());
  const ListPosition start = ListPosition::end_of(list);
  const SessionOptions options;
  WeightCache cache;
  LINNET_TRY(Lowering(graph_, views_, list, options, cache).add_commands(node, Stage::Member(0, node)));

  const auto is_small = [&](ValueId id) {
    return id == kNoValue || views_[id].element_count() <= kMostFoldedElements;
  };
  if (std::ranges::all_of(node.inputs, is_small) && std::ranges::all_of(node.outputs, is_small)) {
    if (const Status status = fold_constants(list, start, true, cache); !status)
      return at(describe(node), status.error());
  }
  for (const ValueId output : node.outputs) {
    if (output == kNoValue) continue;
    set(output, views_[output].shape);
    facts_[output].elements = kept(list.buffer(views_[output]));
  }
  return {};
}

Result<std::vector<std::optional<Shape>>> output_shapes(const Graph& graph, std::span<const Shape> inputs) {
  KnownShapes shapes(graph, kUnlimited);
  for (size_t index = 0; index < inputs.size(); ++index) shapes.set(graph.inputs[index], inputs[index]);
  std::vector<std::optional<Shape>> outputs;
  for (const ValueId id : graph.outputs) {
    const std::optional<Shape> shape = shapes.of(id);
    outputs.push_back(shape && shape->valid() ? shape : std::nullopt);
  }
  LINNET_TRY(shapes.fault());
  return outputs;
}

Status check_shapes(const Module& module) {
  const Graph& graph = module.graphs.front();
  std::vector<Shape> inputs;
  for (const ValueId id : graph.inputs) {
    const std::optional<Shape>& shape = graph.values[id].shape;
    if (!shape || !shape->valid()) return {};
    inputs.push_back(*shape);
  }
  const auto outputs = output_shapes(graph, inputs);
  if (outputs) return {};
  const ErrorCode code = outputs.error().code();
  return code == ErrorCode::kUnsupported || code == ErrorCode::kOutOfMemory ? Status() : outputs.error();
}

}  // namespace linnet
