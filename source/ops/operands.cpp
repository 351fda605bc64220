#include "ops/operands.h"

#include <algorithm>

namespace linnet::ops {

Status check_result_shape(const Shape& shape) {
  if (shape.valid()) return {};
  return fail(ErrorCode::kShape,
              "the result would be {}, but a tensor has at most {} axes, no negative size and at most 2^48 "
              "elements",
              shape, kMaxRank);
}

Status check_rank(const OpContext& op, int index, const View& view, int lowest, int highest) {
  if (view.rank() >= lowest && view.rank() <= highest) return {};
  const std::string wanted = lowest == highest ? message("{}", lowest) : message("{} to {}", lowest, highest);
  return fail(ErrorCode::kShape, "{} is {}, but must have {} axes", op.input_name(index), view.shape, wanted);
}

Error mismatch(const OpContext& op, int first, int second, const char* reason) {
  return fail(ErrorCode::kShape, "{} is {} and {} is {}: {}", op.input_name(first),
              op.stored_input(first).values.shape, op.input_name(second),
              op.stored_input(second).values.shape, reason);
}

Result<View> input_of_shape(const OpContext& op, int index, const Shape& shape) {
  const View view = op.input(index);
  if (!view.present() || view.shape == shape) return view;
  return fail(ErrorCode::kShape, "{} is {}, but must be {}", op.input_name(index), view.shape, shape);
}

Result<View> input_broadcast_to(const OpContext& op, int index, const Shape& shape) {
  const View view = op.input(index);
  if (!view.present()) return view;
  if (broadcasts_to(view.shape, shape)) return view.broadcast_to(shape);
  return fail(ErrorCode::kShape, "{} is {}, which does not broadcast to {}", op.input_name(index), view.shape,
              shape);
}

Result<View> scalar_input(const OpContext& op, int index) {
  View view = op.input(index);
  if (!view.present()) return view;
  if (view.element_count() != 1) {
    return fail(ErrorCode::kShape, "{} is {}, but must hold one element", op.input_name(index), view.shape);
  }
  while (view.rank() > 0) view = view.at(0, 0);
  return view;
}

Result<int64_t> single_integer(const OpContext& op, int index) {
  LINNET_TRY(scalar_input(op, index));
  return op.integers(index).front();
}

Result<int> axis_attribute(const OpContext& op, const View& view) {
  return resolve_axis(op.attributes().get_int("axis"), view.rank());
}

Result<Axes> distinct_axes(std::span<const int64_t> axes, int rank) {
  Axes resolved;
  for (const int64_t given : axes) {
    LINNET_ASSIGN(const int axis, resolve_axis(given, rank));
    if (contains(resolved, axis)) return fail(ErrorCode::kAttribute, "axis {} is given twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

Result<Axes> axes_input(const OpContext& op, int index, int rank, int default_count) {
  if (op.has_input(index)) return distinct_axes(op.integers(index), rank);
  return all_axes(std::min(default_count, rank));
}

bool contains(const Axes& axes, int64_t axis) { return std::ranges::find(axes, axis) != axes.end(); }

Result<int> choice_position(const OpContext& op, std::string_view attribute,
                            std::initializer_list<const char*> names) {
  const std::string_view given = op.attributes().get_string(attribute, *names.begin());
  const auto* found = std::ranges::find(names, given);
  if (found != names.end()) return static_cast<int>(found - names.begin());

  std::string list;
  for (const char* name : names) list += message(list.empty() ? "{}" : ", {}", name);
  return fail(ErrorCode::kAttribute, "{} is {}, but must be one of {}", attribute, Quoted{given}, list);
}

Result<Function> activation_named(std::string_view name) {
  const std::optional<Opcode> opcode = opcode_named(name);
  if (opcode && is_activation(*opcode)) return Function(*opcode);
  return fail(ErrorCode::kAttribute, "{} is not an activation", Quoted{name});
}

Function with_constants(Function function, const Attributes& attributes) {
  return {function.opcode, static_cast<float>(attributes.get_float("alpha", function.alpha)),
          static_cast<float>(attributes.get_float("beta", function.beta))};
}

}  // namespace linnet::ops
