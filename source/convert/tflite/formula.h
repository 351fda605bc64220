// Short ways to write an operator as a formula of Linnet's.
//
// The shapes that a TFLite file stores for inner tensors are often missing or stale, so formulas ask for
// sizes with Shape nodes, which planning folds away. As in GraphBuilder, errors are sticky.
#pragma once

#include <limits>

#include "convert/graph_builder.h"

namespace linnet::tflite {

// Slice bounds that lie past either end of any axis.
inline constexpr int64_t kPastEnd = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kBeforeStart = std::numeric_limits<int64_t>::min();

class Formula {
 public:
  explicit Formula(GraphBuilder& builder) : builder_(builder) {}

  GraphBuilder& builder() { return builder_; }
  ValueType type(ValueId x) const { return builder_.type(x); }
  // Whether its elements stand for real numbers: float or quantized.
  bool is_real(ValueId x) const;

  // An operator that only moves elements keeps their type. Any other gives float32 for quantized and
  // 16-bit inputs, so that a formula rounds once, at its end.
  ValueId op(std::string_view name, std::vector<ValueId> inputs, Attributes attributes = {});
  ValueId cast(ValueId x, DataType data) { return builder_.cast(x, {data}); }
  ValueId bitcast(ValueId x, const ValueType& target);

  ValueId integer(int64_t value) { return builder_.integer(value); }
  ValueId integers(const std::vector<int64_t>& values) { return builder_.integers(values); }
  // A scalar that can be an operand beside `like`.
  ValueId number(ValueId like, double value);

  // Shapes and sizes are int64 lists; a size has one entry.
  ValueId shape(ValueId x) { return op("Shape", {x}); }
  ValueId shape_from(ValueId x, int axis) { return op("Shape", {x}, {{"start", axis}}); }
  ValueId size(ValueId x, int axis);
  // Any integer tensor, as an int64 list.
  ValueId list(ValueId x) { return reshape(cast(x, DataType::kInt64), {-1}); }
  // 0, 1, ... up to the one element of `count`.
  ValueId range(ValueId count);
  // `vector`, shaped so that it broadcasts along that axis of `x`.
  ValueId along(ValueId vector, ValueId x, int axis);

  ValueId reshape(ValueId x, const std::vector<int64_t>& sizes) {
    return op("Reshape", {x, integers(sizes)});
  }
  // To the sizes in `lists`, joined.
  ValueId reshape_to(ValueId x, std::vector<ValueId> lists) {
    return op("Reshape", {x, concat(std::move(lists))});
  }
  ValueId squeeze(ValueId x, int axis) { return op("Squeeze", {x, integers({axis})}); }
  ValueId unsqueeze(ValueId x, int axis) { return op("Unsqueeze", {x, integers({axis})}); }
  // Transposes a constant at once, so that it keeps its scales.
  ValueId transpose(ValueId x, const std::vector<int64_t>& order);
  ValueId concat(std::vector<ValueId> parts, int axis = 0) {
    return op("Concat", std::move(parts), {{"axis", axis}});
  }
  std::vector<ValueId> split(ValueId x, int axis, int count, ValueId sizes = kNoValue);
  ValueId slice(ValueId x, int axis, int64_t start, int64_t end);
  // One index along `axis`, without that axis.
  ValueId pick(ValueId x, int axis, int64_t index);
  // Cuts `x`, or extends it with `filler` or zeros, to the size `length` along `axis`.
  ValueId fit(ValueId x, int axis, ValueId length, ValueId filler = kNoValue);
  ValueId gather(ValueId x, ValueId indices, int axis = 0) {
    return op("Gather", {x, indices}, {{"axis", axis}});
  }
  ValueId fill(ValueId sizes, ValueId scalar) { return op("Broadcast", {scalar, sizes}); }

  ValueId clamp(ValueId x, double low, double high);
  ValueId sum(ValueId x, int axis, bool keep_axis = false);
  // The square matrices whose diagonals are the last axis of `x`.
  ValueId diagonal_matrix(ValueId x);
  // Where row and column are equal, in a matrix of those sizes.
  ValueId on_diagonal(ValueId rows, ValueId columns);
  // x weights' + bias.
  ValueId dense(ValueId x, ValueId weights, ValueId bias = kNoValue, Attributes attributes = {});

 private:
  GraphBuilder& builder_;
};

}  // namespace linnet::tflite
