#include "convert/onnx/dynamic_quantization.h"

#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "convert/onnx/layers.h"
#include "convert/onnx/operators.h"
#include "convert/onnx/quantized.h"
#include "geometry/command.h"
#include "geometry/shapes.h"

namespace linnet::onnx {
namespace {

// Of MatMulInteger and ConvInteger.
enum Input { kX, kWeights, kXZero, kWeightsZero };
// Of DynamicQuantizeLinear.
enum Output { kLevels, kScale, kZeroPoint };

// The node that gives an input, if it is that standard operator.
std::optional<NodeContext> producer_of(NodeContext& node, size_t index, std::string_view op) {
  if (!node.has_input(index) || node.reads_guess()) return std::nullopt;
  const Result<Scope::Binding> binding = node.scope().find(node.proto().inputs[index]);
  const NodeProto* proto = binding ? binding->producer : nullptr;
  if (proto == nullptr || !proto->domain.empty() || proto->op_type != op) return std::nullopt;
  return NodeContext(*binding->scope, *proto, node.name());
}

// The DynamicQuantizeLinear of float32 numbers that gives an input as that output of its own.
std::optional<NodeContext> quantizer_of(NodeContext& node, size_t index, Output output) {
  std::optional<NodeContext> quantizer = producer_of(node, index, "DynamicQuantizeLinear");
  if (!quantizer || !quantizer->wants_output(output) ||
      quantizer->proto().outputs[output] != node.proto().inputs[index] ||
      quantizer->input(0).type() != ValueType{DataType::kFloat32}) {
    return std::nullopt;
  }
  return quantizer;
}

// The floats that one DynamicQuantizeLinear has made into two inputs of `product` and one of `scaler`, if
// any.
Term source_of(NodeContext& product, NodeContext& scaler, const QuantizedInput& input) {
  std::optional<NodeContext> levels = quantizer_of(product, input.levels, kLevels);
  const auto is_same = [&](const std::optional<NodeContext>& other) {
    return other && &other->proto() == &levels->proto();
  };
  const bool one_source = levels && is_same(quantizer_of(scaler, input.scale, kScale)) &&
                          is_same(quantizer_of(product, input.zero_point, kZeroPoint));
  return one_source ? levels->input(0) : Term{};
}

// Whether they are constant bytes with one scale, or one for each filter, and with sums that fit int32.
bool suit_rounded_input(Term weights, int filter_axis) {
  constexpr int64_t kMostDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);
  const Value& stored = weights.value();
  const ValueType& type = stored.type;
  return stored.constant && type.quantized() && bit_width(type.data) == CHAR_BIT && !type.blocks &&
         (!type.has_many_scales() || type.quantization.axis == filter_axis) &&
         stored.shape->element_count() > 0 &&
         stored.shape->element_count() / (*stored.shape)[filter_axis] <= kMostDepth;
}

// Absent unless the weights suit it.
Term multiply_rounded(Term x, Term weights, Term bias) {
  if (!x || weights.known_rank() != 2 || !suit_rounded_input(weights, 1)) return {};
  return op("MatMul", {x, weights, bias}, {{"input_block", kWholeInput}});
}

// Likewise. A depthwise layer is faster in floats.
Term convolve_rounded(NodeContext& product, Term x, Term weights) {
  constexpr int kRankForImages = 4;
  const int64_t groups = product.get_int("group", 1);
  const Shape shape = *weights.value().shape;
  if (shape.rank() > kRankForImages || (groups > 1 && shape[1] == 1) || !suit_rounded_input(weights, 0))
    return {};
  Attributes attributes = window_of(product);
  attributes.set({"groups", groups});
  attributes.set({"input_block", kWholeInput});
  return op("Conv", {x, weights}, std::move(attributes));
}

// The elements of a constant, if it multiplies a product's result by one finite number or one for each
// channel.
std::optional<std::vector<double>> channel_scales(Term scales, const Shape& weights, bool convolves) {
  std::optional<std::vector<double>> numbers = scales.known_elements();
  if (!numbers || !std::ranges::all_of(*numbers, [](double x) { return std::isfinite(x); }))
    return std::nullopt;
  const Shape shape = *scales.value().shape;
  const int trailing_axes = convolves ? weights.rank() - 1 : 1;
  if (shape.rank() > (convolves ? weights.rank() : 1)) return std::nullopt;
  const bool along_channels = shape.rank() >= trailing_axes &&
                              shape[shape.rank() - trailing_axes] == shape.element_count() &&
                              shape.element_count() == weights[convolves ? 0 : 1];
  return numbers->size() == 1 || along_channels ? numbers : std::nullopt;
}

// The input `index` of `reader` times the result of `scaler`, if that is such a layer.
Term scaled_product(NodeContext& reader, size_t index, NodeContext& scaler) {
  std::optional<NodeContext> conv = producer_of(reader, index, "ConvInteger");
  std::optional<NodeContext> matmul = producer_of(reader, index, "MatMulInteger");
  if (!conv && !matmul) return {};
  NodeContext& product = conv ? *conv : *matmul;
  const size_t input_scale = scaler.input(0).is_constant() ? 1 : 0;
  const Term x = source_of(product, scaler, {kX, input_scale, kXZero});
  const Term stored = product.input(kWeights);
  if (!x || !stored.is_constant() || *stored.known_rank() < 2) return {};
  const std::optional<std::vector<double>> scales =
      channel_scales(scaler.input(1 - input_scale), *stored.known_shape(), conv.has_value());
  if (!scales) return {};
  const Term weights = real_valued(
      product, stored, {product.floats(*scales), product.optional_input(kWeightsZero), conv ? 0 : -1});
  if (!weights.is_constant()) return {};
  return conv ? convolve_rounded(product, x, weights) : multiply_rounded(x, weights, {});
}

// Cast(sums) * (input's scale * weights' scale), with the sums on that side. They may have gained a bias.
Term scaled_sums(NodeContext& node, size_t side) {
  std::optional<NodeContext> as_floats = producer_of(node, side, "Cast");
  if (!as_floats || node.input(side).data_type() != DataType::kFloat32) return {};
  std::optional<NodeContext> scaler = producer_of(node, 1 - side, "Mul");
  if (!scaler) return {};
  std::optional<NodeContext> biased = producer_of(*as_floats, 0, "Add");
  if (!biased) return scaled_product(*as_floats, 0, *scaler);
  for (const size_t sums : {0, 1}) {
    if (const Term layer = scaled_product(*biased, sums, *scaler))
      return layer + cast(biased->input(1 - sums), DataType::kFloat32) * node.input(1 - side);
  }
  return {};
}

}  // namespace

Term multiply_or_scale_sums(NodeContext& node) {
  for (size_t side = 0; side < 2 && node.input_count() == 2; ++side) {
    if (const Term layer = scaled_sums(node, side)) return layer;
  }
  return same_operator(node);
}

Term multiply_quantized(NodeContext& node, const QuantizedInput& input, Term weights, Term bias) {
  if (const Term layer = multiply_rounded(source_of(node, node, input), weights, bias)) return layer;
  const Term x = real_valued(node, node.input(input.levels),
                             {node.input(input.scale), node.optional_input(input.zero_point), -1});
  return op("MatMul", {x, weights, bias}, {}, ValueType{DataType::kFloat32});
}

Term quantize_and_multiply(Term x, Term weights, Term bias) {
  if (const Term layer = multiply_rounded(x, weights, bias)) return layer;
  const Scaling scaling = dynamic_scaling(x);
  const Term rounded =
      (quantization_levels(x, scaling, DataType::kUInt8) - scaling.zero_point) * scaling.scale;
  return op("MatMul", {rounded, weights, bias});
}

}  // namespace linnet::onnx
