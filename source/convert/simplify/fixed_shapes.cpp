#include "convert/simplify/fixed_shapes.h"

#include "plan/stages.h"

namespace linnet {
namespace {

// For the tables that some operators make. A node that needs more has no known shape.
constexpr size_t kWorkingSpace = size_t{1} << 20;

}  // namespace

void FixedShapes::add_input(ValueId id) {
  const std::optional<Shape>& shape = graph_.values[id].shape;
  if (shape && shape->valid()) set(id, *shape);
}

void FixedShapes::add(const Node& node) {
  const Stage::Member member(0, node);
  if (member.op->lower == nullptr || node.op == "Custom") return;
  for (const ValueId input : member.known_inputs) {
    if (!graph_.values[input].constant || of(input)->element_count() > OpContext::kMaxKnownElements) return;
  }
  MemoryBudget budget(kWorkingSpace);
  CommandList list(&budget);
  views_.resize(graph_.values.size());
  for (const ValueId input : node.inputs) {
    if (input == kNoValue) continue;
    const Value& value = graph_.values[input];
    const std::optional<Shape> shape = of(input);
    if (!shape) return;
    views_[input] = list.add_buffer(value.constant ? Buffer::Kind::kWeights : Buffer::Kind::kInput,
                                    element_type(value.type), *shape, value.constant.value_or(SharedBytes()));
  }
  OpContext context(graph_, node, views_, list, {});
  if (!list.status() || !member.op->lower(context, list) || !list.status()) return;
  for (const ValueId output : node.outputs) {
    if (output != kNoValue && views_[output].present() && views_[output].shape.valid())
      set(output, views_[output].shape);
  }
}

std::optional<Shape> FixedShapes::of(ValueId id) const {
  if (graph_.values[id].constant) return graph_.values[id].shape;
  return id < std::ssize(shapes_) ? shapes_[id] : std::nullopt;
}

void FixedShapes::set(ValueId id, const Shape& shape) {
  shapes_.resize(graph_.values.size());
  shapes_[id] = shape;
}

}  // namespace linnet
