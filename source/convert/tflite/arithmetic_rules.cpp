// Elementwise operators, conversions, reductions and complex numbers.

#include <algorithm>
#include <cmath>

#include "base/data_types.h"
#include "convert/tflite/rules.h"

namespace linnet::tflite {
namespace {

using enum DataType;

void with_activation(SourceNode& node, std::string_view target) {
  node.set_output(node.activate(node.op(target, node.inputs())));
}

void swapped(SourceNode& node, std::string_view target) {
  node.set_output(node.op(target, {node.input(1), node.input(0)}));
}

void add_n(SourceNode& node, std::string_view) {
  ValueId total = node.input(0);
  for (int index = 1; index < node.input_count(); ++index) total = node.op("Add", {total, node.input(index)});
  node.set_output(total);
}

void squared_difference(SourceNode& node, std::string_view) {
  node.set_output(node.op("Square", {node.op("Sub", node.inputs())}));
}

// A count out of range stands for the nearest one in range.
void right_shift(SourceNode& node, std::string_view) {
  const ValueId count = node.clamp(node.input(1), 0, bit_width(node.output_type().data) - 1);
  node.set_output(node.op("ShiftRight", {node.input(0), count}));
}

void relu(SourceNode& node, std::string_view) { node.set_output(node.clamp(node.input(0), 0, INFINITY)); }

template <int kLow, int kHigh>
void bounded_relu(SourceNode& node, std::string_view) {
  node.set_output(node.clamp(node.input(0), kLow, kHigh));
}

void leaky_relu(SourceNode& node, std::string_view) {
  node.set_output(node.op("LeakyRelu", node.inputs(), {{"alpha", node.options().alpha}}));
}

void gelu(SourceNode& node, std::string_view) {
  direct(node, node.options().approximate ? "GeluTanh" : "Gelu");
}

// Unlike SELECT_V2, it lines a shorter condition up with the first axes.
void select(SourceNode& node, std::string_view) {
  ValueId condition = node.input(0);
  const std::optional<Shape> stored = node.stored_shape(0);
  if (!stored || stored->rank() <= 1) {
    const ValueId rank =
        node.op("Max", {node.shape(node.shape(node.input(1))), node.shape(node.shape(condition))});
    condition = node.op("Reshape", {condition, node.fit(node.shape(condition), 0, rank, node.integer(1))});
  }
  node.set_output(node.op("Select", {condition, node.input(1), node.input(2)}));
}

void requantize(SourceNode& node, std::string_view) {
  const ValueId x = node.input(0);
  const ValueId result = node.builder().op("Cast", {x}, {}, node.output_type());
  if (node.builder().value(x).constant && !node.output_type().quantized())
    node.scope().set_stored_form(result, x);
  node.set_output(result);
}

ValueId complex_parts(SourceNode& node) { return node.bitcast(node.input(0), {kFloat32}); }

// It converts the stored integers, whatever they stand for.
void cast(SourceNode& node, std::string_view) {
  const DataType from = node.type(node.input(0)).data;
  const DataType to = node.output_type().data;
  ValueId x = node.bitcast(node.input(0), {from});
  if (from == kComplex64 && to != kComplex64) x = node.pick(complex_parts(node), -1, 0);
  if (to == kComplex64 && from != kComplex64) {
    x = node.bitcast(node.fit(node.unsqueeze(node.cast(x, kFloat32), -1), -1, node.integers({2})), {to});
  }
  node.set_output(node.cast(x, to));
}

void bitcast(SourceNode& node, std::string_view) {
  node.set_output(node.bitcast(node.input(0), node.output_type()));
}

// Rounds to a grid that is shifted so that 0 lies on it.
void fake_quant(SourceNode& node, std::string_view) {
  constexpr int kMaxBits = 16;
  const Options& options = node.options();
  if (options.bounds.size() != 2 || !(options.bounds[0] < options.bounds[1]) || options.size < 2 ||
      options.size > kMaxBits) {
    return node.refuse(ErrorCode::kAttribute, "it needs min below max, and 2 to {} bits", kMaxBits);
  }
  const auto steps = static_cast<float>((1 << options.size) - (options.narrow_range ? 2 : 1));
  const float scale = (options.bounds[1] - options.bounds[0]) / steps;
  const float zero = std::clamp(std::round(-options.bounds[0] / scale), 0.0F, steps);
  const float low = -zero * scale;
  const ValueId x = node.clamp(node.input(0), low, (steps - zero) * scale);
  const ValueId shifted = node.op("Sub", {x, node.number(x, low)});
  const ValueId step =
      node.op("Floor", {node.op("Linear", {shifted}, {{"alpha", 1 / scale}, {"beta", 0.5}})});
  node.set_output(node.op("Linear", {step}, {{"alpha", scale}, {"beta", low}}));
}

// Counts the boundaries that are not above each element.
void bucketize(SourceNode& node, std::string_view) {
  const std::vector<float>& bounds = node.options().bounds;
  const DataType compared = node.type(node.input(0)).data == kFloat64 ? kFloat64 : kFloat32;
  const ValueId boundaries = node.builder().constant(TensorView(std::span(bounds), {std::ssize(bounds)}));
  const ValueId x = node.unsqueeze(node.cast(node.input(0), compared), -1);
  const ValueId passed = node.op("Not", {node.op("Less", {x, node.cast(boundaries, compared)})});
  node.set_output(node.sum(node.cast(passed, kInt32), -1));
}

void reduce(SourceNode& node, std::string_view target) {
  node.set_output(node.op(target, node.inputs(), {{"keep_axes", node.options().keep_axes}}));
}

void arg_best(SourceNode& node, std::string_view target) { node.set_outputs(target, node.inputs(), {}); }

void cumsum(SourceNode& node, std::string_view) {
  const Options& options = node.options();
  node.set_output(
      node.op("CumSum", node.inputs(), {{"exclusive", options.exclusive}, {"reverse", options.reverse}}));
}

template <int kPart>
void complex_part(SourceNode& node, std::string_view) {
  node.set_output(node.pick(complex_parts(node), -1, kPart));
}

void complex_abs(SourceNode& node, std::string_view) {
  const ValueId parts = complex_parts(node);
  const auto squared = [&](int part) { return node.op("Square", {node.pick(parts, -1, part)}); };
  node.set_output(node.op("Sqrt", {node.op("Add", {squared(0), squared(1)})}));
}

void rfft2d(SourceNode& node, std::string_view) {
  const ValueId lengths = node.input(1);
  const ValueId x = node.unsqueeze(node.input(0), -1);
  const ValueId rows = node.op("Dft", {x, node.pick(lengths, 0, 1), node.integer(-2)}, {{"one_sided", true}});
  const ValueId both = node.op("Dft", {rows, node.pick(lengths, 0, 0), node.integer(-3)});
  node.set_output(node.bitcast(both, {kComplex64}));
}

constexpr Rule kRules[] = {
    {"ABS", direct, "Abs"},
    {"ADD", with_activation, "Add"},
    {"ADD_N", add_n},
    {"ARG_MAX", arg_best, "ArgMax"},
    {"ARG_MIN", arg_best, "ArgMin"},
    {"ATAN2", direct, "Atan2"},
    {"BITCAST", bitcast},
    {"BITWISE_XOR", direct, "Xor"},
    {"BUCKETIZE", bucketize},
    {"CAST", cast},
    {"CEIL", direct, "Ceil"},
    {"COMPLEX_ABS", complex_abs},
    {"COS", direct, "Cos"},
    {"CUMSUM", cumsum},
    {"DEQUANTIZE", requantize},
    {"DIV", with_activation, "Div"},
    {"ELU", direct, "Elu"},
    {"EQUAL", direct, "Equal"},
    {"EXP", direct, "Exp"},
    {"FAKE_QUANT", fake_quant},
    {"FLOOR", direct, "Floor"},
    {"FLOOR_DIV", direct, "FloorDiv"},
    {"FLOOR_MOD", direct, "FloorMod"},
    {"GELU", gelu},
    {"GREATER", swapped, "Less"},
    {"GREATER_EQUAL", swapped, "LessEqual"},
    {"HARD_SWISH", direct, "HardSwish"},
    {"IMAG", complex_part<1>},
    {"LEAKY_RELU", leaky_relu},
    {"LESS", direct, "Less"},
    {"LESS_EQUAL", direct, "LessEqual"},
    {"LOG", direct, "Log"},
    {"LOGICAL_AND", direct, "And"},
    {"LOGICAL_NOT", direct, "Not"},
    {"LOGICAL_OR", direct, "Or"},
    {"LOGISTIC", direct, "Sigmoid"},
    {"MAXIMUM", direct, "Max"},
    {"MEAN", reduce, "ReduceMean"},
    {"MINIMUM", direct, "Min"},
    {"MUL", with_activation, "Mul"},
    {"NEG", direct, "Neg"},
    {"NOT_EQUAL", direct, "NotEqual"},
    {"POW", direct, "Pow"},
    {"PRELU", direct, "PRelu"},
    {"QUANTIZE", requantize},
    {"REAL", complex_part<0>},
    {"REDUCE_ALL", reduce, "ReduceMin"},
    {"REDUCE_ANY", reduce, "ReduceMax"},
    {"REDUCE_MAX", reduce, "ReduceMax"},
    {"REDUCE_MIN", reduce, "ReduceMin"},
    {"REDUCE_PROD", reduce, "ReduceProduct"},
    {"RELU", relu},
    {"RELU6", bounded_relu<0, 6>},
    {"RELU_0_TO_1", bounded_relu<0, 1>},
    {"RELU_N1_TO_1", bounded_relu<-1, 1>},
    {"RFFT2D", rfft2d},
    {"RIGHT_SHIFT", right_shift},
    {"ROUND", direct, "Round"},
    {"RSQRT", direct, "Rsqrt"},
    {"SELECT", select},
    {"SELECT_V2", direct, "Select"},
    {"SIGN", direct, "Sign"},
    {"SIN", direct, "Sin"},
    {"SQRT", direct, "Sqrt"},
    {"SQUARE", direct, "Square"},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"STABLEHLO_ADD", direct, "Add"},
    {"STABLEHLO_AND", direct, "And"},
    {"STABLEHLO_MAXIMUM", direct, "Max"},
    {"STABLEHLO_MINIMUM", direct, "Min"},
    {"STABLEHLO_MULTIPLY", direct, "Mul"},
    {"STABLEHLO_SHIFT_LEFT", direct, "ShiftLeft"},
    {"SUB", with_activation, "Sub"},
    {"SUM", reduce, "ReduceSum"},
    {"TANH", direct, "Tanh"},
};

}  // namespace

std::span<const Rule> arithmetic_rules() { return kRules; }

}  // namespace linnet::tflite
