// Reading a node's operands and attributes, which come from a model and so may be anything.
#pragma once

#include "geometry/shapes.h"
#include "ops/op.h"

namespace linnet::ops {

// Fails if no tensor can have that shape. Operators call it before they make views of a shape that grew.
Status check_result_shape(const Shape& shape);

// Fails unless `view`, which is input `index`, has that rank, or one in that range.
Status check_rank(const OpContext& op, int index, const View& view, int lowest, int highest);
inline Status check_rank(const OpContext& op, int index, const View& view, int rank) {
  return check_rank(op, index, view, rank, rank);
}

// The error for two inputs whose shapes do not go together.
Error mismatch(const OpContext& op, int first, int second, const char* reason);

// An optional input that must have exactly that shape, or broadcast to it.
Result<View> input_of_shape(const OpContext& op, int index, const Shape& shape);
Result<View> input_broadcast_to(const OpContext& op, int index, const Shape& shape);
// An optional input with one element, as a view of rank 0.
Result<View> scalar_input(const OpContext& op, int index);

// The only element of an input that is marked `!`.
Result<int64_t> single_integer(const OpContext& op, int index);

// The `axis` attribute, as an axis of `view`.
Result<int> axis_attribute(const OpContext& op, const View& view);
// Axes in [-rank, rank) as distinct ones in [0, rank).
Result<Axes> distinct_axes(std::span<const int64_t> axes, int rank);
// Those in an input that is marked `!`, or 0 to `default_count` - 1 if it is left out.
Result<Axes> axes_input(const OpContext& op, int index, int rank, int default_count);
bool contains(const Axes& axes, int64_t axis);

// The position of a string attribute in `names`. One that is left out is the first.
Result<int> choice_position(const OpContext& op, std::string_view attribute,
                            std::initializer_list<const char*> names);
// Likewise, for an enumeration whose values are in the order of `names`.
template <typename Enum>
Result<Enum> choice(const OpContext& op, std::string_view attribute,
                    std::initializer_list<const char*> names) {
  LINNET_ASSIGN(const int position, choice_position(op, attribute, names));
  return static_cast<Enum>(position);
}

// An activation with its usual constants.
Result<Function> activation_named(std::string_view name);
// `function` with the node's `alpha` and `beta`, where it has them.
Function with_constants(Function function, const Attributes& attributes);

}  // namespace linnet::ops
