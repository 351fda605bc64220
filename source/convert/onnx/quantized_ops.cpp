// The quantized operators of the default domain.
#include "base/data_types.h"
#include "convert/onnx/layers.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"

namespace linnet::onnx {
namespace {

Scaling linear_scaling(NodeContext& node) {
  return {node.input(1), node.optional_input(2), node.get_int("axis", 1), node.get_int("block_size", 0)};
}

Term quantize_linear(NodeContext& node) {
  const Scaling scaling = linear_scaling(node);
  const DataType type =
      scaling.zero_point ? scaling.zero_point.data_type() : node.get_type("output_dtype", DataType::kUInt8);
  const Term x =
      is_float(node.input(0).data_type()) ? node.input(0) : cast(node.input(0), DataType::kFloat32);
  return quantized_result(node, scaling, type, [&](const ValueType& result) { return cast(x, result); });
}

Term dequantize_linear(NodeContext& node) {
  const Scaling scaling = linear_scaling(node);
  return cast(real_valued(node, node.input(0), scaling),
              node.get_type("output_dtype", scaling.scale.data_type()));
}

Term dynamic_quantize_linear(NodeContext& node) {
  const Term x = node.input(0);
  const Scaling scaling = dynamic_scaling(x);
  return node.set_outputs({cast_exactly(quantization_levels(x, scaling, DataType::kUInt8), DataType::kUInt8),
                           scaling.scale, cast_exactly(scaling.zero_point, DataType::kUInt8)});
}

// QLinearConv and QLinearMatMul take two operands and then their result's scaling.
enum QLinearInput {
  kFirst = 0,
  kFirstScale = 1,
  kSecond = 3,
  kSecondScale = 4,
  kResultScale = 6,
  kResultZero,
  kBias
};

Term qlinear_conv(NodeContext& node) {
  const Term x = real_input(node, kFirst);
  const Term weights = real_input(node, kSecond, 0);
  const Term bias = real_bias(node.optional_input(kBias), node.input(kFirstScale), node.input(kSecondScale));
  return quantized_result(node, scaling_at(node, kResultScale), node.input(kResultZero).data_type(),
                          [&](const ValueType& type) { return convolve(node, x, weights, bias, type); });
}

Term qlinear_matmul(NodeContext& node) {
  const Term a = real_input(node, kFirst, -2);
  const Term b = real_input(node, kSecond, -1);
  return quantized_result(node, scaling_at(node, kResultScale, -2), node.input(kResultZero).data_type(),
                          [&](const ValueType& type) { return op("MatMul", {a, b}, {}, type); });
}

// An operand of ConvInteger or MatMulInteger, less its zero point.
//
// Dynamically quantized models cast the sums straight to float32. There the faster float32 kernels do the
// work, on weights that stay 8-bit: they are exact up to 2^24, and beyond that round much as the cast would.
Term centered_operand(NodeContext& node, size_t index, int64_t axis) {
  const Scaling scaling{node.scalar(DataType::kFloat32, 1), node.optional_input(index + 2), axis};
  const Term centered = real_valued(node, node.input(index), scaling);
  const bool in_float = node.wants_output(0) && node.scope().only_cast_to_float(node.proto().outputs[0]);
  if (in_float && centered.is_constant()) return centered;
  const Term real = cast(centered, DataType::kFloat32);
  return in_float ? real : cast(real, DataType::kInt32);
}

Term integer_sums(Term a, FunctionRef<Term(const ValueType& type)> compute) {
  const DataType type = a.data_type() == DataType::kInt32 ? DataType::kInt32 : DataType::kFloat32;
  return cast_exactly(compute({type}), DataType::kInt32);
}

Term conv_integer(NodeContext& node) {
  const Term x = centered_operand(node, 0, 1);
  const Term weights = centered_operand(node, 1, 0);
  return integer_sums(x, [&](const ValueType& type) { return convolve(node, x, weights, {}, type); });
}

// Whether MatMulInteger multiplies bytes with a zero point that changes from run to run by one constant
// matrix, and only floats are wanted.
bool is_dynamic_layer(NodeContext& node) {
  constexpr int kByteBits = 8;
  const Term zero_point = node.optional_input(2);
  const Term b = node.input(1);
  return zero_point && !zero_point.is_constant() && zero_point.known_rank() == 0 && b.is_constant() &&
         b.known_rank() == 2 && bit_width(b.data_type()) == kByteBits && is_integer(b.data_type()) &&
         node.input(0).data_type() == DataType::kUInt8 && node.wants_output(0) &&
         node.scope().only_cast_to_float(node.proto().outputs[0]);
}

// (a - z) b is a b less z times the sums of b's columns, which leaves a product of bytes for the 8-bit
// kernels.
Term dynamic_layer(NodeContext& node, Term weights) {
  const Value stored = node.input(1).value();
  const int64_t depth = (*stored.shape)[0];
  std::vector<double> totals(depth == 0 ? 1 : (*stored.shape)[1]);
  for (int64_t k = 0, element = 0; k < depth; ++k) {
    for (double& total : totals) total += load_real(stored.type.data, stored.constant->data(), element++);
  }
  Term column_sums = node.floats(totals);
  if (const Term zero_points = node.optional_input(3)) {
    column_sums = column_sums - cast(zero_points, DataType::kFloat32) * static_cast<double>(depth);
  }
  const Term bytes = cast(cast(node.input(0), DataType::kFloat32), ValueType{DataType::kUInt8, {{1}, {0}}});
  const Term sums = op("MatMul", {bytes, weights}, {}, ValueType{DataType::kFloat32});
  return cast_exactly(sums - cast(node.input(2), DataType::kFloat32) * column_sums, DataType::kInt32);
}

Term matmul_integer(NodeContext& node) {
  if (is_dynamic_layer(node)) return dynamic_layer(node, centered_operand(node, 1, -1));
  const Term a = centered_operand(node, 0, -2);
  const Term b = centered_operand(node, 1, -1);
  return integer_sums(a, [&](const ValueType& type) { return op("MatMul", {a, b}, {}, type); });
}

constexpr std::string_view kIntegersOnly = "Integers of 4 bits or more; not the 8-bit and smaller floats.";

constexpr Operator kOperators[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear, kIntegersOnly},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize_linear, kIntegersOnly},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.QuantizeLinear", quantize_linear},
};

}  // namespace

std::span<const Operator> quantized_operators() { return kOperators; }

}  // namespace linnet::onnx
