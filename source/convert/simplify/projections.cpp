// Makes one layer of a product on tokens and the 1x1 layer that reads its result as an image.
//
// The heads of transformer segmenters project each scale to a common width, and then mix all scales. Once
// that mixing comes before the scale is enlarged, nothing but a change of shape lies between the two.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "convert/simplify/algebra.h"
#include "convert/simplify/pointwise.h"
#include "convert/simplify/rules.h"

namespace linnet::rules {
namespace {

using symbolic::Sizes;

// A Transpose, or a Reshape to `sizes`, after which the channels are at `axis`.
struct Move {
  const Node* node;
  Sizes sizes;
  int axis;
};

// Where the channels were before a move, if they were one whole axis.
std::optional<int> axis_before(Rewriter& rewriter, const Move& move, const Sizes& before) {
  const int rank = static_cast<int>(before.size());
  if (move.node->op == "Transpose") {
    const std::optional<std::vector<double>> order = rewriter.numbers(input_of(*move.node, 1));
    if (!order || std::ssize(*order) != rank) return std::nullopt;
    return (static_cast<int>((*order)[move.axis]) + rank) % rank;
  }
  // As many elements lie within an axis if as many lie outside it.
  const auto is_alike = [](std::span<const symbolic::Size> a, std::span<const symbolic::Size> b) {
    return symbolic::product_of(a) && symbolic::product_of(a) == symbolic::product_of(b);
  };
  for (int axis = 0; axis < rank; ++axis) {
    if (before[axis] != move.sizes[move.axis]) continue;
    if (is_alike(std::span(before).subspan(axis + 1), std::span(move.sizes).subspan(move.axis + 1)) ||
        is_alike(std::span(before).first(axis), std::span(move.sizes).first(move.axis))) {
      return axis;
    }
  }
  return std::nullopt;
}

// The MatMul whose columns become the channels of `image`, and the moves between them, the last first.
const Node* projection_of(Rewriter& rewriter, ValueId image, int axis, std::vector<Move>& moves) {
  constexpr size_t kMostMoves = 4;
  if (const std::optional<Resizing> resizing = as_resizing(rewriter, image, axis)) {
    const ValueId smaller = resizing->node->inputs[kResized];
    const std::optional<Sizes> sizes = sizes_of(rewriter, image);
    if (sizes && sizes == sizes_of(rewriter, smaller) &&
        list_of(rewriter, *resizing->node, kFactors) == kNoValue)
      image = smaller;
  }
  while (const Node* node = rewriter.has_one_reader(image) ? rewriter.producer(image) : nullptr) {
    const std::optional<Sizes> sizes = sizes_of(rewriter, image);
    if (!sizes || std::ranges::count(*sizes, 0) > 0 || moves.size() > kMostMoves) break;
    if (node->op == "MatMul") return axis == std::ssize(*sizes) - 1 ? node : nullptr;
    if (node->op != "Transpose" && node->op != "Reshape") break;
    image = node->inputs[0];
    const std::optional<Sizes> before = sizes_of(rewriter, image);
    const std::optional<int> earlier =
        before ? axis_before(rewriter, moves.emplace_back(node, *sizes, axis), *before) : std::nullopt;
    if (!earlier) break;
    axis = *earlier;
  }
  return nullptr;
}

// The same move of an image with so many channels.
ValueId moved_like(Rewriter& rewriter, const Move& move, ValueId image, int64_t channels) {
  if (move.node->op == "Transpose") return rewriter.add_node("Transpose", {image, move.node->inputs[1]});
  std::vector<int64_t> numbers;
  for (const symbolic::Size& size : move.sizes) numbers.push_back(size.number().value_or(0));
  numbers[move.axis] = channels;
  if (std::ranges::count(numbers, 0) == 0)
    return rewriter.add_node("Reshape", {image, rewriter.add_integers(numbers)});
  // The open sizes are asked for as the first Reshape asks for them. If its list measures the first product,
  // that stays in the graph, but no plan computes its elements.
  const ValueId sizes = rewriter.add_node("Cast", {move.node->inputs[1]}, {}, ValueType{DataType::kInt64});
  std::vector<int64_t> factors(numbers.size());
  std::ranges::transform(numbers, factors.begin(), [](int64_t number) { return number == 0 ? 1 : 0; });
  const ValueId open = rewriter.add_node("Mul", {sizes, rewriter.add_integers(factors)});
  return rewriter.add_node("Reshape",
                           {image, rewriter.add_node("Add", {open, rewriter.add_integers(numbers)})},
                           move.node->attributes);
}

// A layer's bias, if it is constant and so small that nothing relies on its cancelling.
std::optional<std::vector<double>> modest_bias(const Rewriter& rewriter, const Node& layer, int64_t count) {
  constexpr double kLargest = 1024;
  const ValueId bias = input_of(layer, kOffsets);
  std::optional<std::vector<double>> numbers =
      bias == kNoValue ? std::vector<double>(count) : rewriter.numbers(bias);
  const auto is_modest = [](double x) { return std::abs(x) <= kLargest; };
  return numbers && std::ssize(*numbers) == count && std::ranges::all_of(*numbers, is_modest) ? numbers
                                                                                              : std::nullopt;
}

ValueId add_finite_floats(Rewriter& rewriter, const Shape& shape, const std::vector<float>& numbers) {
  Result<SharedBytes> bytes = SharedBytes::copy_of(std::as_bytes(std::span(numbers)));
  if (!bytes || !std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); })) return kNoValue;
  return rewriter.add_constant({DataType::kFloat32}, shape, *std::move(bytes));
}

}  // namespace

bool merge_projections(Rewriter& rewriter, Node& node) {
  const std::optional<Pointwise> layer = as_pointwise(rewriter, node);
  std::vector<Move> moves;
  const Node* first =
      layer ? projection_of(rewriter, node.inputs[kImage], layer->channel_axis, moves) : nullptr;
  if (first == nullptr || first->attributes.has("activation") || !is_rewritable(rewriter, *first) ||
      rewriter.rank(first->inputs[kFilters]) != 2) {
    return false;
  }
  const int64_t middle = layer->inputs;
  const int64_t outputs = layer->outputs;
  const std::optional<std::vector<double>> earlier = rewriter.numbers(first->inputs[kFilters]);
  const std::optional<std::vector<double>> later = rewriter.numbers(node.inputs[kFilters]);
  const std::optional<std::vector<double>> earlier_bias = modest_bias(rewriter, *first, middle);
  const std::optional<std::vector<double>> later_bias = modest_bias(rewriter, node, outputs);
  if (!earlier || !later || !earlier_bias || !later_bias) return false;
  const int64_t depth = std::ssize(*earlier) / middle;
  if (depth * outputs >= (depth + outputs) * middle) return false;

  const bool transposed = first->attributes.get_bool("transpose_b");
  std::vector<float> weights;
  std::vector<float> bias;
  for (int64_t output = 0; output < outputs; ++output) {
    const double* filter = &(*later)[output * middle];
    std::vector<double> sums(depth);
    for (int64_t i = 0; i < middle; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        sums[k] += filter[i] * (*earlier)[transposed ? i * depth + k : k * middle + i];
    }
    for (const double sum : sums) weights.push_back(static_cast<float>(sum));
    bias.push_back(static_cast<float>(
        std::inner_product(filter, filter + middle, earlier_bias->begin(), (*later_bias)[output])));
  }
  const std::vector inputs{first->inputs[kImage], add_finite_floats(rewriter, {outputs, depth}, weights),
                           add_finite_floats(rewriter, {outputs}, bias)};
  if (std::ranges::count(inputs, kNoValue) > 0) return false;

  Attributes attributes = first->attributes;
  attributes.set({"transpose_b", true});
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name == "activation" || attribute.name == "alpha" || attribute.name == "beta")
      attributes.set(attribute);
  }
  ValueId result = rewriter.add_node("MatMul", inputs, std::move(attributes));
  for (const Move& move : std::views::reverse(moves)) result = moved_like(rewriter, move, result, outputs);
  return become(node, "Identity", {result});
}

}  // namespace linnet::rules
