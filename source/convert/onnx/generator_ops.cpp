// Operators that make a tensor from attributes and shapes: constants, ranges and random draws.
#include <algorithm>

#include "convert/onnx/node_context.h"
#include "convert/onnx/operators.h"

namespace linnet::onnx {
namespace {

Term constant(NodeContext& node) {
  node.set_foreign_output(node.foreign_tensor("value"));
  if (node.has("value")) return node.get_tensor("value");
  if (node.has("sparse_value")) return node.get_tensor("sparse_value");
  if (node.has("value_int")) return node.integer(node.get_int("value_int"));
  if (node.has("value_ints")) return node.integers(node.get_ints("value_ints"));
  if (node.has("value_float")) return node.scalar(DataType::kFloat32, node.get_float("value_float"));
  if (node.has("value_floats")) return node.floats(node.get_floats("value_floats"));
  node.set_foreign_output(&string_type());
  if (node.has("value_string")) return as_scalar(node.strings(std::array{node.get_string("value_string")}));
  if (node.has("value_strings")) return node.strings(node.get_strings("value_strings"));
  return node.refuse(ErrorCode::kAttribute, "has no value");
}

Term constant_of_shape(NodeContext& node) {
  node.set_foreign_output(node.foreign_tensor("value"));
  const Term value = node.has("value") ? node.get_tensor("value") : node.scalar(DataType::kFloat32, 0);
  return op("Broadcast", {as_scalar(value), node.input(0)});
}

Term eye_like(NodeContext& node) {
  const Term x = node.input(0);
  const Term offset = node.integers({std::clamp<int64_t>(node.get_int("k", 0), -kToEnd / 2, kToEnd / 2)});
  const Term rows = unsqueeze(range(max(0 - offset, 0), min(size_of(x, 0), size_of(x, 1) - offset)), {1});
  const Term one = node.scalar(node.get_type("dtype", x.data_type()), 1);
  return op("ScatterNd", {filled(one, 0, shape_of(x)), concat({rows, rows + offset}, 1),
                          broadcast(one, {size_of(rows, 0)})});
}

Term range_of(NodeContext& node) {
  const Term start = node.wide_input(0);
  // Only ONNX Runtime's own form may leave out the step.
  const bool by_one = !node.proto().domain.empty() && !node.has_input(2);
  return op("Range", {start, node.wide_input(1), by_one ? number_like(start, 1) : node.wide_input(2)});
}

Attributes distribution(NodeContext& node, bool normal) {
  Attributes attributes{{"normal", normal}};
  if (node.has("seed")) attributes.set({"seed", node.get_float("seed")});
  return attributes;
}

Term draw(NodeContext& node, Term shape, bool normal) {
  return op("Random", {shape}, distribution(node, normal));
}

// The operators whose names end in "Like" take their shape and default type from an input.
Term random(NodeContext& node) {
  const std::string_view op_type = node.proto().op_type;
  const bool like = op_type.ends_with("Like");
  const bool normal = op_type.starts_with("RandomNormal");
  const Term shape = like ? shape_of(node.input(0)) : node.integers(node.get_ints("shape"));
  const double start = node.get_float(normal ? "mean" : "low", 0);
  const double spread = normal ? node.get_float("scale", 1) : node.get_float("high", 1) - start;
  return cast(draw(node, shape, normal) * spread + start,
              node.get_type("dtype", like ? node.input(0).data_type() : DataType::kFloat32));
}

Term bernoulli(NodeContext& node) {
  const Term chance = node.input(0);
  return cast(draw(node, shape_of(chance), false) < cast(chance, DataType::kFloat32),
              node.get_type("dtype", chance.data_type()));
}

Term multinomial(NodeContext& node) {
  const Term classes = draw_classes(node.input(0), node.get_int("sample_size", 1), distribution(node, false));
  return cast(classes, node.get_type("dtype", DataType::kInt32));
}

constexpr Operator kOperators[] = {
    {"Bernoulli", bernoulli},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like},
    {"Multinomial", multinomial},
    {"RandomNormal", random},
    {"RandomNormalLike", random},
    {"RandomUniform", random},
    {"RandomUniformLike", random},
    {"Range", range_of},
    {"com.microsoft.Range", range_of},
};

}  // namespace

std::span<const Operator> generator_operators() { return kOperators; }

}  // namespace linnet::onnx
