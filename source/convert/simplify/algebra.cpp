#include "convert/simplify/algebra.h"

#include <cmath>

#include "base/data_types.h"
#include "convert/symbolic/shapes.h"

namespace linnet::rules {
namespace {

// No formula that a rule looks for is deeper, and the limit keeps a pass linear.
constexpr int kDeepestCubic = 6;

std::optional<Cubic> product(const std::optional<Cubic>& a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  Cubic result{};
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = 0; j < result.size(); ++j) {
      const double term = (*a)[i] * (*b)[j];
      if (term == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += term;
    }
  }
  return result;
}

std::optional<Cubic> sum(std::optional<Cubic> a, const std::optional<Cubic>& b) {
  if (!a || !b) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

std::optional<Cubic> cubic_within(Rewriter& rewriter, ValueId id, ValueId x, int depth) {
  if (id == x) return Cubic{0, 1};
  const Node* node = rewriter.producer(id);
  if (node == nullptr || depth == 0 || !rewriter.is_float(id)) return std::nullopt;
  const auto operand = [&](ValueId input) { return cubic_within(rewriter, input, x, depth - 1); };
  if (const std::optional<Affine> affine = as_affine(rewriter, *node)) {
    return sum(product(operand(affine->base), Cubic{affine->factor}), Cubic{affine->offset});
  }
  if (node->op == "Add") return sum(operand(node->inputs[0]), operand(node->inputs[1]));
  if (node->op == "Mul") return product(operand(node->inputs[0]), operand(node->inputs[1]));
  const double power = node->op == "Square" ? 2
                       : node->op == "Pow"  ? plain_number(rewriter, node->inputs[1], x).value_or(0)
                                            : 0;
  if (power != 2 && power != 3) return std::nullopt;
  const std::optional<Cubic> base = operand(node->inputs[0]);
  return power == 2 ? product(base, base) : product(base, product(base, base));
}

}  // namespace

std::optional<double> plain_number(Rewriter& rewriter, ValueId id, ValueId tensor) {
  const std::optional<double> number = rewriter.scalar(id);
  if (!number || !std::isfinite(*number) || *rewriter.rank(id) > rewriter.rank(tensor).value_or(0))
    return std::nullopt;
  return number;
}

std::optional<Affine> as_affine(Rewriter& rewriter, const Node& node) {
  const bool adds = node.op == "Add" || node.op == "Sub";
  if (!adds && node.op != "Mul" && node.op != "Div" && node.op != "Linear") return std::nullopt;
  if (!rewriter.is_float(node.outputs[0])) return std::nullopt;
  if (node.op == "Linear") {
    return Affine{node.inputs[0], node.attributes.get_float("alpha", 1), node.attributes.get_float("beta")};
  }
  for (const int side : {0, 1}) {
    const ValueId tensor = node.inputs[side];
    const std::optional<double> number = plain_number(rewriter, node.inputs[1 - side], tensor);
    if (!number) continue;
    if (node.op == "Add") return Affine{tensor, 1, *number};
    if (node.op == "Sub") return side == 0 ? Affine{tensor, 1, -*number} : Affine{tensor, -1, *number};
    if (node.op == "Mul") return Affine{tensor, *number};
    if (side == 0 && *number != 0) return Affine{tensor, 1 / *number};
  }
  return std::nullopt;
}

Affine peel_affine(Rewriter& rewriter, ValueId id) {
  Affine whole{id};
  for (int depth = 0; depth < kDeepestCubic; ++depth) {
    const Node* node = rewriter.producer(whole.base);
    const std::optional<Affine> inner = node != nullptr ? as_affine(rewriter, *node) : std::nullopt;
    if (!inner) break;
    whole = {inner->base, whole.factor * inner->factor, whole.factor * inner->offset + whole.offset};
  }
  return whole;
}

std::optional<Cubic> as_cubic(Rewriter& rewriter, ValueId id, ValueId x) {
  return cubic_within(rewriter, id, x, kDeepestCubic);
}

std::optional<symbolic::Sizes> sizes_of(Rewriter& rewriter, ValueId id) {
  if (const std::optional<Shape> shape = rewriter.fixed_shape(id))
    return symbolic::Sizes(shape->begin(), shape->end());
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  return shapes != nullptr ? shapes->sizes(id) : std::nullopt;
}

std::optional<symbolic::Sizes> usual_sizes_of(Rewriter& rewriter, ValueId id) {
  const std::optional<Shape> shape = rewriter.usual_shape(id);
  return shape ? symbolic::Sizes(shape->begin(), shape->end()) : sizes_of(rewriter, id);
}

double typical(const Rewriter& rewriter, const symbolic::Size& size) {
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  return shapes != nullptr ? shapes->typical(size) : static_cast<double>(size.number().value_or(0));
}

ValueId unreshaped(const Rewriter& rewriter, ValueId id) {
  const Node* reshape = rewriter.producer(id, "Reshape");
  return reshape != nullptr && rewriter.type(id) == rewriter.type(reshape->inputs[0]) ? reshape->inputs[0]
                                                                                      : id;
}

bool nearly(double a, double b) {
  constexpr double kTolerance = 2e-6;
  return std::abs(a - b) <= kTolerance * std::abs(b);
}

bool widens_weights(const Rewriter& rewriter, const Node& node) {
  constexpr int64_t kFewestWeights = 2048;
  if (node.op != "Cast" || !rewriter.is_constant(node.inputs[0])) return false;
  if (rewriter.type(node.outputs[0]) != ValueType{DataType::kFloat32}) return false;
  const Value& stored = rewriter.value(node.inputs[0]);
  const bool half = is_float(stored.type.data) && bit_width(stored.type.data) == 16;
  // A quantized bias is no smaller than the floats that it stands for.
  const bool narrow = stored.type.quantized() && stored.type.data != DataType::kInt32;
  return narrow || (half && stored.shape->element_count() >= kFewestWeights);
}

}  // namespace linnet::rules
