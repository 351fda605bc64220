#include "convert/onnx/quantized.h"

#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "convert/quantize/block_numbers.h"
#include "convert/quantize/positive_scales.h"
#include "geometry/shapes.h"

namespace linnet::onnx {
namespace {

void check_scale(NodeContext& node, double scale, std::string_view name) {
  if (!std::isfinite(scale))
    node.refuse(ErrorCode::kType,
                "scale {} holds {}, but a scale must be finite; quantize the model again without that node",
                Quoted{name}, scale);
}

// The scales and zero points, if they are all constant and are not those of blocks.
std::optional<Quantization> known_quantization(NodeContext& node, const Scaling& scaling) {
  if (scaling.block_size != 0) return std::nullopt;
  const std::optional<std::vector<double>> scales = scaling.scale.known_elements();
  if (!scales) return std::nullopt;
  for (const double scale : *scales) check_scale(node, static_cast<float>(scale), scaling.scale.value().name);
  std::optional<std::vector<double>> zero_points =
      scaling.zero_point ? scaling.zero_point.known_elements() : std::vector<double>{0};
  if (!zero_points || (scaling.zero_point && !is_integer(scaling.zero_point.data_type())))
    return std::nullopt;

  Quantization quantization;
  quantization.scales.assign(scales->begin(), scales->end());
  for (const double zero_point : *zero_points) {
    quantization.zero_points.push_back(static_cast<int32_t>(static_cast<int64_t>(zero_point)));
  }
  // A single scale or zero point may stand beside many of the other.
  if (zero_points->size() == 1)
    quantization.zero_points.resize(scales->size(), quantization.zero_points.front());
  if (scales->size() == 1) quantization.scales.resize(zero_points->size(), quantization.scales.front());
  if (quantization.scales.empty() || quantization.scales.size() != quantization.zero_points.size()) {
    return std::nullopt;
  }
  return quantization;
}

// The quantized type that a value that is not a constant can have, if there is one.
std::optional<ValueType> activation_type(NodeContext& node, const Scaling& scaling, DataType type) {
  constexpr int kByteBits = 8;
  std::optional<Quantization> quantization = known_quantization(node, scaling);
  if (!quantization || quantization->scales.size() != 1 || quantization->scales.front() <= 0 ||
      !is_integer(type) || bit_width(type) < kByteBits || bit_width(type) > 2 * kByteBits) {
    return std::nullopt;
  }
  return ValueType{type, *std::move(quantization)};
}

// Completes the quantization with its axis, if its scales fit a constant of that shape.
bool fit_to_constant(Quantization& quantization, const Scaling& scaling, const Shape& shape) {
  if (quantization.scales.size() == 1) return true;
  const Result<int> axis = resolve_axis(scaling.axis, shape.rank());
  if (!axis) return false;
  quantization.axis = *axis;
  return scaling.scale.value().shape->rank() <= 1 && std::ssize(quantization.scales) == shape[*axis];
}

// The blocks of a constant of that shape, if their scales and zero points are constants that fit it.
std::optional<BlockScales> known_blocks(const Scaling& scaling, const Shape& shape) {
  const Result<int> axis = resolve_axis(scaling.axis, shape.rank());
  const Term zero_point = scaling.zero_point;
  if (!axis || scaling.block_size <= 0 || !scaling.scale.is_constant() ||
      (zero_point && !zero_point.is_constant()))
    return std::nullopt;
  BlockScales blocks{*axis, scaling.block_size, numbers_of(&scaling.scale.value()),
                     numbers_of(zero_point ? &zero_point.value() : nullptr)};
  const bool fit =
      *scaling.scale.value().shape == blocks.grid(shape) &&
      (!zero_point || blocks.zero_points.count == 1 || blocks.zero_points.count == blocks.scales.count);
  return fit ? std::optional(std::move(blocks)) : std::nullopt;
}

}  // namespace

Scaling scaling_at(NodeContext& node, size_t first, int64_t axis) {
  return {node.input(first), node.optional_input(first + 1), axis};
}

Term spread(Term values, Term x, const Scaling& scaling) {
  const std::optional<Shape> shape = values.known_shape();
  if (scaling.block_size != 0) {
    return gather(values, iota(size_of(x, scaling.axis)) / list(x, {scaling.block_size}), scaling.axis);
  }
  if (shape && shape->element_count() == 1) return as_scalar(values);
  // Only a vector runs along the axis. A single value goes with any axis, even one that `x` does not have.
  const Term is_vector = binary("And", equal(rank_of(values), 1), product(shape_of(values)) > 1);
  const Term trailing = where(is_vector, rank_of(x) - position_of(x, scaling.axis) - 1, 0);
  return reshape(values, {shape_of(values), repeated(1, trailing)});
}

Term constant_in_blocks(NodeContext& node, Value constant, BlockScales blocks) {
  if (const Status status = set_blocks(constant, std::move(blocks)); !status)
    return node.refuse(at(message("tensor {}", Quoted{constant.name}), status.error()));
  return node.draft().add(std::move(constant));
}

Term real_valued(NodeContext& node, Term integers, const Scaling& scaling) {
  const DataType type = integers.data_type();
  if (!is_integer(type) || bit_width(type) > bit_width(DataType::kInt32)) {
    return node.refuse(ErrorCode::kType, "{} is not a type that can be dequantized", type);
  }
  if (integers.is_constant()) {
    Value constant = integers.value();
    if (std::optional<BlockScales> blocks = known_blocks(scaling, *constant.shape))
      return constant_in_blocks(node, std::move(constant), *std::move(blocks));
    std::optional<Quantization> quantization = known_quantization(node, scaling);
    // Mirroring would give a bias a zero point, and it is no slower as floats.
    if (quantization && type == DataType::kInt32 && std::ranges::min(quantization->scales) <= 0)
      quantization.reset();
    if (quantization && fit_to_constant(*quantization, scaling, *constant.shape)) {
      constant.type.quantization = *std::move(quantization);
      if (const Status status = make_scales_positive(constant); !status)
        return node.refuse(at(message("tensor {}", Quoted{constant.name}), status.error()));
      return node.draft().add(std::move(constant));
    }
  } else if (std::optional<ValueType> quantized = activation_type(node, scaling, type)) {
    const Term real = op("Bitcast", {integers}, {}, std::move(quantized));
    node.draft().shapes().set(real.id(), integers.known_shape());
    return real;
  }
  return scaled(integers, scaling);
}

Term scaled(Term stored, const Scaling& scaling) {
  Term levels = cast(stored, DataType::kFloat32);
  if (scaling.zero_point && scaling.zero_point.known_number() != 0)
    levels = levels - spread(cast(scaling.zero_point, DataType::kFloat32), levels, scaling);
  return scaling.scale.known_number() == 1 ? levels : levels * spread(scaling.scale, levels, scaling);
}

Term real_input(NodeContext& node, size_t first, int64_t axis) {
  return real_valued(node, node.input(first), scaling_at(node, first + 1, axis));
}

Term real_bias(Term bias, Term input_scale, Term weight_scale) {
  return bias ? cast(bias, DataType::kFloat32) * (widened(input_scale) * weight_scale) : bias;
}

Term quantized_result(NodeContext& node, const Scaling& scaling, DataType type,
                      FunctionRef<Term(const ValueType& type)> compute) {
  if (!is_integer(type)) return node.refuse(ErrorCode::kType, "{} is not a type to quantize to", type);
  const std::optional<ValueType> quantized = activation_type(node, scaling, type);
  if (!quantized || scaling.precision != DataType::kFloat32) {
    const Term levels = quantization_levels(compute({DataType::kFloat32}), scaling, type);
    // A scale of 0 makes NaN of an input of 0. ONNX Runtime stores the lowest level for it.
    const std::optional<std::vector<double>> scales = scaling.scale.known_elements();
    if (scales && std::ranges::count(*scales, 0) == 0) return cast_exactly(levels, type);
    return cast_exactly(where(equal(levels, levels), levels, static_cast<double>(lowest_value(type))), type);
  }
  const Term real = compute(*quantized);
  const Term integers = op("Bitcast", {real}, {}, ValueType{type});
  node.draft().shapes().set(integers.id(), real.known_shape());
  return integers;
}

Scaling dynamic_scaling(Term x) {
  const auto levels = static_cast<double>(highest_value(DataType::kUInt8));
  const Term lowest = min(op("ReduceMin", {x}), 0);
  const Term highest = max(op("ReduceMax", {x}), 0);
  const Term scale = where(equal(lowest, highest), 1, (highest - lowest) / levels);
  return {scale, op("Round", {min(0 - lowest / scale, levels)})};
}

Term in_steps(Term x, const Scaling& scaling) {
  // The Casts are what makes a 16-bit division round, since arithmetic alone is done in float32.
  const auto rounded = [&](Term number) { return widened(cast(widened(number), scaling.precision)); };
  return rounded(rounded(x) / spread(rounded(scaling.scale), x, scaling));
}

Term quantization_levels(Term x, const Scaling& scaling, DataType type) {
  Term levels = op("Round", {in_steps(x, scaling)});
  if (scaling.zero_point) levels = levels + spread(cast(scaling.zero_point, levels.data_type()), x, scaling);
  return op("Clamp", {levels},
            {{"alpha", static_cast<double>(lowest_value(type))},
             {"beta", static_cast<double>(highest_value(type))}});
}

}  // namespace linnet::onnx
