// Recognises activations that are spelled as several nodes.
//
// Swish, hard-swish and both GELUs are x times a gate of x. Exporters differ in where they put the constants
// and how they order the products, so the gate is reduced to `factor * core(polynomial of x) + offset` first.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "convert/simplify/algebra.h"
#include "convert/simplify/rules.h"

namespace linnet::rules {
namespace {

struct Gate {
  const Node& core;
  Cubic argument;
  double factor;
  double offset;

  bool has_argument(const Cubic& expected) const { return std::ranges::equal(argument, expected, nearly); }
  bool has_outside(double expected_factor, double expected_offset) const {
    return nearly(factor, expected_factor) && nearly(offset, expected_offset);
  }
  double attribute(std::string_view name, double fallback) const {
    return core.attributes.get_float(name, fallback);
  }
};

// Whether the gate is clamp(x / 6 + 1 / 2, 0, 1).
bool is_hard_gate(const Gate& gate) {
  const auto [constant, slope, square, cube] = gate.argument;
  if (square != 0 || cube != 0) return false;
  if (gate.core.op == "HardSigmoid") {
    const double alpha = gate.attribute("alpha", 0.2);
    return gate.has_outside(1, 0) && nearly(alpha * slope, 1.0 / 6) &&
           nearly(alpha * constant + gate.attribute("beta", 0.5), 0.5);
  }
  const auto outside = [&](double inner) { return gate.factor * inner + gate.offset; };
  return gate.core.op == "Clamp" && gate.factor > 0 && nearly(gate.factor * slope, 1.0 / 6) &&
         nearly(outside(constant), 0.5) && nearly(outside(gate.attribute("alpha", -INFINITY)) + 1, 1) &&
         nearly(outside(gate.attribute("beta", INFINITY)), 1);
}

bool become_activation(Node& node, ValueId x, const Gate& gate) {
  constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kTanhCube = 0.044715;
  const std::string_view core = gate.core.op;
  if (core == "Sigmoid" && gate.has_outside(1, 0) && gate.has_argument({0, gate.argument[1]})) {
    return become(node, "Swish", {x}, {{"alpha", gate.argument[1]}});
  }
  if (core == "Erf" && gate.has_outside(0.5, 0.5) && gate.has_argument({0, 1 / std::numbers::sqrt2})) {
    return become(node, "Gelu", {x});
  }
  if (core == "Tanh" && gate.attribute("alpha", 1) == 1 && gate.attribute("beta", 1) == 1 &&
      gate.has_outside(0.5, 0.5) && gate.has_argument({0, kTanhSlope, 0, kTanhSlope * kTanhCube})) {
    return become(node, "GeluTanh", {x});
  }
  return is_hard_gate(gate) && become(node, "HardSwish", {x});
}

// Tries `node` as scale * linear * gate, where `linear` is x or a multiple of it.
bool match(Rewriter& rewriter, Node& node, double scale, ValueId linear, ValueId gate) {
  const Affine outside = peel_affine(rewriter, gate);
  const Node* core = rewriter.producer(outside.base);
  if (core == nullptr || core->inputs.size() != 1 || !rewriter.is_float(outside.base)) return false;
  const auto match_with = [&](ValueId x, double factor) {
    const std::optional<Cubic> argument = as_cubic(rewriter, core->inputs[0], x);
    return argument &&
           become_activation(node, x, {*core, *argument, factor * outside.factor, factor * outside.offset});
  };
  if (match_with(linear, scale)) return true;
  const Node* multiple = rewriter.producer(linear);
  const std::optional<Affine> inner = multiple != nullptr ? as_affine(rewriter, *multiple) : std::nullopt;
  return inner && inner->offset == 0 && match_with(inner->base, scale * inner->factor);
}

// The x of which `id` is max(x, 0), if that is its only use; else kNoValue.
ValueId rectified(const Rewriter& rewriter, ValueId id) {
  const Node* clamp = rewriter.sole_producer(id, "Clamp");
  return clamp != nullptr && rewriter.is_float(id) && clamp->attributes.get_float("alpha", -INFINITY) == 0 &&
                 clamp->attributes.get_float("beta", INFINITY) == INFINITY
             ? clamp->inputs[0]
             : kNoValue;
}

bool is_negation_of(Rewriter& rewriter, ValueId id, ValueId x) {
  const Node* negation = rewriter.producer(id, "Neg");
  return negation != nullptr ? rewriter.is_float(id) && negation->inputs[0] == x
                             : as_cubic(rewriter, id, x) == Cubic{0, -1};
}

// The finite constant c, if `id` is c * max(-x, 0); else kNoValue.
ValueId factor_of_negative_part(Rewriter& rewriter, ValueId id, ValueId x) {
  const Node* product = rewriter.is_float(id) ? rewriter.sole_producer(id, "Mul") : nullptr;
  if (product == nullptr) return kNoValue;
  const int side = rewriter.is_constant(product->inputs[0]) ? 0 : 1;
  const ValueId negated = rectified(rewriter, product->inputs[1 - side]);
  if (negated == kNoValue || !is_negation_of(rewriter, negated, x)) return kNoValue;
  const std::optional<std::vector<double>> factors = rewriter.numbers(product->inputs[side]);
  return factors && std::ranges::all_of(*factors, [](double c) { return std::isfinite(c); })
             ? product->inputs[side]
             : kNoValue;
}

}  // namespace

bool recognise_gated_activation(Rewriter& rewriter, Node& node) {
  const std::optional<Affine> last = as_affine(rewriter, node);
  const Node* product = last ? rewriter.sole_producer(last->base) : &node;
  if (product == nullptr || product->op != "Mul" || (last && last->offset != 0)) return false;
  if (!rewriter.is_float(product->outputs[0])) return false;
  const double scale = last ? last->factor : 1;
  const ValueId a = product->inputs[0];
  const ValueId b = product->inputs[1];
  return match(rewriter, node, scale, a, b) || match(rewriter, node, scale, b, a);
}

bool recognise_prelu(Rewriter& rewriter, Node& node) {
  const bool adds = node.op == "Add";
  if (!adds && node.op != "Sub") return false;
  const int side = adds && rectified(rewriter, node.inputs[0]) == kNoValue ? 1 : 0;
  const ValueId x = rectified(rewriter, node.inputs[side]);
  const ValueId factors =
      x != kNoValue ? factor_of_negative_part(rewriter, node.inputs[1 - side], x) : kNoValue;
  return factors != kNoValue &&
         become(node, "PRelu", {x, adds ? rewriter.add_node("Neg", {factors}) : factors});
}

bool recognise_leaky_relu(Rewriter& rewriter, Node& node) {
  if (node.op != "PRelu" || !rewriter.is_float(node.inputs[0])) return false;
  const std::optional<double> slope = plain_number(rewriter, node.inputs[1], node.inputs[0]);
  return slope && become(node, "LeakyRelu", {node.inputs[0]}, {{"alpha", *slope}});
}

}  // namespace linnet::rules
