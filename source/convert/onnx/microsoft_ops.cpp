// The com.microsoft operators that ONNX Runtime's quantizers write, and its fused activations.
#include "convert/onnx/dynamic_quantization.h"
#include "convert/onnx/layers.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"
#include "convert/onnx/recurrent.h"

namespace linnet::onnx {
namespace {

// A quantized operand is three inputs: its integers, scale and zero point.
constexpr size_t kTriple = 3;

// The result of a node with `operands` quantized operands, which its own scaling follows.
Term qlinear(NodeContext& node, size_t operands, FunctionRef<Term(const ValueType& type)> compute) {
  return quantized_result(node, scaling_at(node, operands * kTriple), node.input(0).data_type(), compute);
}

// Linnet's operator whose name follows "QLinear".
Term qlinear_elementwise(NodeContext& node, size_t operands, const Attributes& attributes = {}) {
  std::vector<Term> inputs;
  inputs.reserve(operands);
  for (size_t index = 0; index < operands; ++index) inputs.push_back(real_input(node, index * kTriple));
  const std::string_view name = node.proto().op_type.substr(std::string_view("QLinear").size());
  return qlinear(node, operands, [&](const ValueType& type) { return op(name, inputs, attributes, type); });
}

Term qlinear_binary(NodeContext& node) { return qlinear_elementwise(node, 2); }
Term qlinear_sigmoid(NodeContext& node) { return qlinear_elementwise(node, 1); }

Term qlinear_leaky_relu(NodeContext& node) {
  return qlinear_elementwise(node, 1, {{"alpha", node.get_float("alpha", 0.01F)}});
}

Term qlinear_average_pool(NodeContext& node) {
  const Term x = real_input(node, 0);
  return qlinear(node, 1, [&](const ValueType& type) {
    return average_pool(node, x, !node.get_flag("channels_last"), type);
  });
}

Term qlinear_global_average_pool(NodeContext& node) {
  const Term x = real_input(node, 0);
  const Term axes = node.get_flag("channels_last") ? axes_from(x, 2) - 1 : axes_from(x, 2);
  return qlinear(
      node, 1, [&](const ValueType& type) { return op("ReduceMean", {x, axes}, {{"keep_axes", 1}}, type); });
}

Term qlinear_softmax(NodeContext& node) {
  const Term x = real_input(node, 0);
  return qlinear(node, 1, [&](const ValueType& type) {
    return as_softmax_does(node, x, node.get_int("opset"), [&](Term rows, int64_t axis) {
      return op("Softmax", {rows}, {{"axis", axis}}, type);
    });
  });
}

Term qlinear_concat(NodeContext& node) {
  constexpr size_t kFirstPart = 2;
  std::vector<Term> parts{real_input(node, kFirstPart)};
  for (size_t first = kFirstPart + kTriple; first < node.input_count(); first += kTriple) {
    parts.push_back(real_input(node, first));
  }
  return quantized_result(
      node, scaling_at(node, 0), node.input(kFirstPart).data_type(),
      [&](const ValueType& type) { return op("Concat", parts, {{"axis", node.get_int("axis")}}, type); });
}

Term qlinear_where(NodeContext& node) {
  const std::vector<Term> inputs{node.input(0), real_input(node, 1), real_input(node, 1 + kTriple)};
  return quantized_result(node, scaling_at(node, 1 + 2 * kTriple), node.input(1).data_type(),
                          [&](const ValueType& type) { return op("Select", inputs, {}, type); });
}

Term qgemm(NodeContext& node) {
  enum Input { kA, kAScale, kB = 3, kBScale, kBias = 6, kResultScale };
  const Term a = real_input(node, kA);
  const Term b = real_input(node, kB, node.get_flag("transB") ? 0 : 1);
  const Term bias = real_bias(node.optional_input(kBias), node.input(kAScale), node.input(kBScale));
  if (bias) node.draft().shapes().set(bias.id(), node.input(kBias).known_shape());
  // The bias joins the integer sums, so alpha scales it too.
  const auto compute = [&](const ValueType& type) {
    return gemm(node, a, b, bias, node.get_float("alpha", 1), type);
  };
  if (!node.optional_input(kResultScale)) return compute({DataType::kFloat32});
  const Scaling scaling = scaling_at(node, kResultScale);
  return quantized_result(node, scaling,
                          (scaling.zero_point ? scaling.zero_point : node.input(kA)).data_type(), compute);
}

Term matmul_integer_to_float(NodeContext& node) {
  enum Input { kA, kB, kAScale, kBScale, kAZero, kBZero, kBias };
  const Term b = real_valued(node, node.input(kB), {node.input(kBScale), node.optional_input(kBZero), -1});
  return cast(multiply_quantized(node, {kA, kAScale, kAZero}, b, node.optional_input(kBias)),
              node.input(kAScale).type());
}

Term dynamic_quantize_matmul(NodeContext& node) {
  return quantize_and_multiply(node.input(0), real_input(node, 1, -1), node.optional_input(1 + kTriple));
}

// The weights are [directions, inputs, gates * hidden], with a scale for each direction or for each of its
// columns. The activations stay float32, where ONNX Runtime rounds them to 8 bits.
Term dynamic_quantize_lstm(NodeContext& node) {
  constexpr size_t kWeightScale = 8;
  const auto weights = [&](size_t index, size_t scale_index) {
    const Term stored = node.input(index);
    const auto per_column = [&](Term values) { return reshape(values, {size_of(stored, 0), 1, -1}); };
    const Scaling scaling{per_column(node.input(scale_index)), per_column(node.input(scale_index + 1))};
    return transpose(real_valued(node, stored, scaling), {0, 2, 1});
  };
  return recurrent_layer(node, RecurrentCell::kLstm, weights(1, kWeightScale), weights(2, kWeightScale + 2));
}

Term biased_input(NodeContext& node) {
  return node.optional_input(1) ? node.wide_input(0) + node.input(1) : node.input(0);
}

Term exact_gelu(NodeContext& node) { return op("Gelu", {biased_input(node)}); }
Term fast_gelu(NodeContext& node) { return op("GeluTanh", {biased_input(node)}); }
Term quick_gelu(NodeContext& node) {
  return op("Swish", node.inputs(), {{"alpha", node.get_float("alpha", 1.702F)}});
}

constexpr Operator kOperators[] = {
    {"com.microsoft.BiasGelu", exact_gelu},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, "Activations stay float32."},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
    {"com.microsoft.FastGelu", fast_gelu},
    {"com.microsoft.Gelu", exact_gelu},
    {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
    {"com.microsoft.QGemm", qgemm},
    {"com.microsoft.QLinearAdd", qlinear_binary},
    {"com.microsoft.QLinearAveragePool", qlinear_average_pool},
    {"com.microsoft.QLinearConcat", qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", qlinear_global_average_pool},
    {"com.microsoft.QLinearLeakyRelu", qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", qlinear_binary},
    {"com.microsoft.QLinearSigmoid", qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", qlinear_softmax},
    {"com.microsoft.QLinearWhere", qlinear_where},
    {"com.microsoft.QuickGelu", quick_gelu},
};

}  // namespace

std::span<const Operator> microsoft_operators() { return kOperators; }

}  // namespace linnet::onnx
