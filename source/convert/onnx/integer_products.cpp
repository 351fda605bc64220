#include "convert/onnx/integer_products.h"

#include <algorithm>

#include "base/data_types.h"
#include "convert/onnx/layers.h"
#include "convert/onnx/quantized.h"
#include "geometry/shapes.h"

namespace linnet::onnx {
namespace {

enum Input { kX, kWeights, kXZero, kWeightsZero };

constexpr int64_t kLargestExactFloat = int64_t{1} << 24;
// A byte less its zero point lies in a range of this width, which includes 0.
constexpr int64_t kByteSpan = UINT8_MAX;
// It is also a multiple of 16 and a remainder, each of which takes at most 17 steps.
constexpr float kDigitBase = 16;
constexpr int64_t kDigitSpan = 17;

using Multiply = FunctionRef<Term(Term x)>;

bool is_byte(Term x) { return x.data_type() == DataType::kInt8 || x.data_type() == DataType::kUInt8; }

Term as_float(Term x) { return cast(x, DataType::kFloat32); }
Term as_int32(Term x) { return cast(as_float(x), DataType::kInt32); }
Term in_steps_of(float step, DataType type, Term x) {
  return cast(as_float(x), ValueType{type, {{step}, {0}}});
}

Scaling scaling_of(NodeContext& node, Input operand, int64_t axis) {
  return {node.scalar(DataType::kFloat32, 1), node.optional_input(operand + kXZero), axis};
}

// An operand less its zero point: quantized if that is a constant, and otherwise float32.
Term centered(NodeContext& node, Input operand, int64_t axis) {
  if (!is_byte(node.input(operand))) {
    return node.refuse(ErrorCode::kType, "input {} is {}, but must be int8 or uint8",
                       static_cast<int>(operand), node.input(operand).data_type());
  }
  return real_valued(node, node.input(operand), scaling_of(node, operand, axis));
}

// What constant weights say about the sums that they make.
struct FilterSums {
  // Whether no sum, whole or partial, passes 2^24 while the inputs stay in a range of that width around 0.
  bool are_exact(int64_t span) const { return span * largest_side <= kLargestExactFloat; }

  // Of each filter's weights.
  std::vector<double> totals;
  // The most that the weights of one sign in one filter add up to.
  int64_t largest_side = 0;
};

// Nothing unless the weights are a quantized constant, with its filters along `axis`.
std::optional<FilterSums> filter_sums(Term weights, int axis) {
  const Value& stored = weights.value();
  if (!stored.constant || stored.shape->rank() < 2 || stored.shape->element_count() == 0) return std::nullopt;
  const Shape& shape = *stored.shape;
  const std::vector<int32_t>& zero_points = stored.type.quantization.zero_points;
  const int64_t run = subshape(shape, axis + 1, shape.rank()).element_count();
  std::vector<int64_t> above(shape[axis]);
  std::vector<int64_t> below(shape[axis]);
  const auto* bytes = reinterpret_cast<const uint8_t*>(stored.constant->data());
  const bool is_signed = stored.type.data == DataType::kInt8;
  for (int64_t index = 0, count = shape.element_count(); index < count;) {
    for (int64_t filter = 0; filter < shape[axis]; ++filter) {
      const int32_t zero_point = zero_points[zero_points.size() > 1 ? filter : 0];
      for (const int64_t end = index + run; index < end; ++index) {
        const int64_t weight = (is_signed ? static_cast<int8_t>(bytes[index]) : bytes[index]) - zero_point;
        above[filter] += std::max<int64_t>(weight, 0);
        below[filter] += std::max<int64_t>(-weight, 0);
      }
    }
  }
  FilterSums sums{.totals = {}, .largest_side = std::max(std::ranges::max(above), std::ranges::max(below))};
  for (size_t filter = 0; filter < above.size(); ++filter)
    sums.totals.push_back(static_cast<double>(above[filter] - below[filter]));
  return sums;
}

// Multiplies the high and the low digits of `x` apart.
Term by_digits(Term x, Multiply multiply) {
  const Term high = in_steps_of(kDigitBase, DataType::kInt8, x);
  const Term low = in_steps_of(1, DataType::kInt8, as_float(x) - as_float(high));
  return as_int32(multiply(high)) + as_int32(multiply(low));
}

// Cuts the summed axis into runs that are too short for any bytes to pass 2^24. A vector counts as a matrix
// of one row or one column.
Term by_runs(Term a, Term b) {
  constexpr int64_t kLongestRun = kLargestExactFloat / (kByteSpan * kByteSpan);
  const Term depth = size_of(a, -1);
  const Term runs = max((depth + (kLongestRun - 1)) / kLongestRun, 1);
  const Term length = (depth + runs - 1) / runs;
  const auto padded = [&](Term x, int64_t axis) { return fit(x, axis, runs * length); };
  const Term rows = product(sizes_of(a, -2, -1));
  const Term columns = product(slice(sizes_of(b, 1), 0, -1, kToEnd));
  const Term matrices = reshape(b, {sizes_of(b, 0, -2), product(slice(sizes_of(b, -2), 0, 0, 1)), columns});
  const Term left = reshape(padded(a, -1), {sizes_of(a, 0, -2), rows, runs, length});
  const Term right = reshape(padded(matrices, -2), {sizes_of(b, 0, -2), runs, length, columns});
  const Term runs_first = transpose(left, {iota(rank_of(left) - 3), -2, -3, -1});
  const Term sums = reduce("ReduceSum", as_int32(op("MatMul", {runs_first, right})), list(a, {-3}));
  return reshape(sums, {shape_of(op("MatMul", {a, b}))});
}

}  // namespace

Term conv_integer(NodeContext& node) {
  const Term x = centered(node, kX, 1);
  const Term weights = centered(node, kWeights, 0);
  const auto multiply = [&](Term part) {
    return convolve(node, part, weights, {}, ValueType{DataType::kFloat32});
  };
  const std::optional<FilterSums> sums = filter_sums(weights, 0);
  if (sums && sums->are_exact(kByteSpan)) return cast_exactly(multiply(x), DataType::kInt32);
  if (sums && sums->are_exact(kDigitSpan)) return by_digits(x, multiply);
  return convolve(node, as_int32(x), as_int32(weights), {});
}

Term matmul_integer(NodeContext& node) {
  const Term a = centered(node, kX, -2);
  const Term b = centered(node, kWeights, -1);
  const auto multiply = [&](Term part) { return op("MatMul", {part, b}, {}, ValueType{DataType::kFloat32}); };
  const std::optional<FilterSums> sums = b.known_rank() == 2 ? filter_sums(b, 1) : std::nullopt;
  if (!sums || !sums->are_exact(kDigitSpan)) return by_runs(as_float(a), as_float(b));
  if (!sums->are_exact(kByteSpan)) return by_digits(a, multiply);
  const Scaling scaling = scaling_of(node, kX, -2);
  if (a.value().type.quantized() || !scaling.zero_point) return cast_exactly(multiply(a), DataType::kInt32);

  // (a - z) b is a b less z times the sums of b's columns, which leaves a product of bytes for the 8-bit
  // kernels.
  const Term stored = node.input(kX);
  const Term offsets = spread(as_float(scaling.zero_point), stored, scaling) * node.floats(sums->totals);
  return cast_exactly(multiply(in_steps_of(1, stored.data_type(), stored)) - offsets, DataType::kInt32);
}

}  // namespace linnet::onnx
