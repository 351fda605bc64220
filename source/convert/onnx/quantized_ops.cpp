// The quantized operators of the default domain.
#include "base/data_types.h"
#include "convert/onnx/integer_products.h"
#include "convert/onnx/layers.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"

namespace linnet::onnx {
namespace {

Scaling linear_scaling(NodeContext& node) {
  return {node.input(1), node.optional_input(2), node.get_int("axis", 1), node.get_int("block_size", 0)};
}

// Since opset 23, the division is in the type that the node names, or else in that of the scale.
DataType division_precision(NodeContext& node) {
  constexpr int kPrecisionOpset = 23;
  if (!node.proto().domain.empty() || node.opset() < kPrecisionOpset) return DataType::kFloat32;
  const DataType scale = node.input(1).data_type();
  const DataType type = node.get_type("precision", is_float(scale) ? scale : DataType::kFloat32);
  if (is_float(type)) return type;
  return node.refuse(ErrorCode::kAttribute, "precision is {}, but must be a float type", type).data_type();
}

Term quantize_to_foreign(NodeContext& node, Term x, const Scaling& scaling, const ForeignType& type) {
  node.set_foreign_output(&type);
  if (type.is_float()) {
    Term levels = cast(in_steps(x, scaling), DataType::kFloat32);
    if (scaling.zero_point) levels = levels + spread(widened(scaling.zero_point), x, scaling);
    return rounded_to(type, levels, node.get_flag("saturate", true));
  }
  if (!type.is_integer()) return node.refuse(ErrorCode::kType, "{} is not a type to quantize to", type.name);
  return cast(clamp(quantization_levels(x, scaling, type.holder), type.lowest, type.highest), type.holder);
}

Term quantize_linear(NodeContext& node) {
  Scaling scaling = linear_scaling(node);
  scaling.precision = division_precision(node);
  const Term x =
      is_float(node.input(0).data_type()) ? node.input(0) : cast(node.input(0), DataType::kFloat32);
  const ForeignType* foreign =
      scaling.zero_point ? node.foreign_input(2) : foreign_type(node.get_int("output_dtype", 0));
  if (foreign != nullptr) return quantize_to_foreign(node, x, scaling, *foreign);
  const DataType type =
      scaling.zero_point ? scaling.zero_point.data_type() : node.get_type("output_dtype", DataType::kUInt8);
  return quantized_result(node, scaling, type, [&](const ValueType& result) { return cast(x, result); });
}

Term dequantize_linear(NodeContext& node) {
  const Scaling scaling = linear_scaling(node);
  const bool holds_floats = node.foreign_input(0) != nullptr && node.foreign_input(0)->is_float();
  return cast(holds_floats ? scaled(node.input(0), scaling) : real_valued(node, node.input(0), scaling),
              node.get_type("output_dtype", scaling.scale.data_type()));
}

Term dynamic_quantize_linear(NodeContext& node) {
  const Term x = node.input(0);
  const Scaling scaling = dynamic_scaling(x);
  // Quantizing in steps of 1 saturates the levels and narrows them, in one vector kernel.
  const Term levels = op("Round", {x / scaling.scale}) + scaling.zero_point;
  const Term bytes = quantized_result(node, {node.scalar(DataType::kFloat32, 1)}, DataType::kUInt8,
                                      [&](const ValueType& type) { return cast(levels, type); });
  return node.set_outputs({bytes, scaling.scale, cast_exactly(scaling.zero_point, DataType::kUInt8)});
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
  // ONNX Runtime's optimiser writes a form whose images are channels-last. Its weights keep their order.
  const bool channels_last = node.get_flag("channels_last");
  Term x = node.input(kFirst);
  if (channels_last) x = transpose(x, {0, -1, axes_from(x, 2) - 1});
  x = real_valued(node, x, scaling_at(node, kFirstScale));
  const Term weights = real_input(node, kSecond, 0);
  const Term bias = real_bias(node.optional_input(kBias), node.input(kFirstScale), node.input(kSecondScale));
  const Term y =
      quantized_result(node, scaling_at(node, kResultScale), node.input(kResultZero).data_type(),
                       [&](const ValueType& type) { return convolve(node, x, weights, bias, type); });
  return channels_last ? transpose(y, {0, axes_from(y, 2), 1}) : y;
}

Term qlinear_matmul(NodeContext& node) {
  const Term a = real_input(node, kFirst, -2);
  const Term b = real_input(node, kSecond, -1);
  return quantized_result(node, scaling_at(node, kResultScale, -2), node.input(kResultZero).data_type(),
                          [&](const ValueType& type) { return op("MatMul", {a, b}, {}, type); });
}

constexpr Operator kOperators[] = {
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.QLinearConv", qlinear_conv},
    {"com.microsoft.QuantizeLinear", quantize_linear},
};

}  // namespace

std::span<const Operator> quantized_operators() { return kOperators; }

}  // namespace linnet::onnx
