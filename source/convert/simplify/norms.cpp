// Recognises layer, RMS and group norms.
//
// Every spelling multiplies x by 1 / sqrt(mean(squares) + epsilon), so one matcher finds that product. What
// is squared then tells the norms apart. A row is the last few axes of x, over which means are taken.
// LiteRT's converter keeps the rows' statistics in other shapes, so Reshapes are looked through where sizes
// are fixed. Networks of channels-first images also take their means over the channels alone.

#include <algorithm>
#include <numeric>

#include "convert/simplify/algebra.h"
#include "convert/simplify/rules.h"
#include "geometry/shapes.h"

namespace linnet::rules {
namespace {

// One number for each row of `input`, in the order of the rows.
struct Statistic {
  ValueId input;
  int64_t axes;
  // Whether it was reduced with its axes kept, and has not been reshaped since.
  bool keeps_axes;
};

// Whether `id`, which holds the statistic, has size 1 along a row and the input's size on the other axes.
bool lines_up(Rewriter& rewriter, ValueId id, const Statistic& statistic) {
  if (statistic.keeps_axes) return true;
  std::optional<Shape> column = rewriter.fixed_shape(statistic.input);
  if (!column || column->rank() < statistic.axes) return false;
  for (int axis = 1; axis <= statistic.axes; ++axis) column = with_size(*column, column->rank() - axis, 1);
  return rewriter.fixed_shape(id) == column;
}

// A reduction's constant axes, from the last backwards. They are negative if its input's rank is known.
std::vector<double> axes_from_end(Rewriter& rewriter, const Node& reduction) {
  std::vector<double> axes = rewriter.numbers(input_of(reduction, 1)).value_or(std::vector<double>());
  for (double& axis : axes) axis -= axis >= 0 ? rewriter.rank(reduction.inputs[0]).value_or(0) : 0;
  std::ranges::sort(axes, std::greater());
  return axes;
}

std::optional<Statistic> as_row_means(Rewriter& rewriter, ValueId id) {
  const ValueId means = unreshaped(rewriter, unreshaped(rewriter, id));
  const Node* mean = rewriter.producer(means, "ReduceMean");
  if (mean == nullptr || !rewriter.is_float(id)) return std::nullopt;
  const ValueId input = mean->inputs[0];
  const std::vector<double> axes = axes_from_end(rewriter, *mean);
  int64_t trailing = 0;
  while (trailing < std::ssize(axes) && axes[trailing] == static_cast<double>(-1 - trailing)) ++trailing;
  if (trailing == 0) return std::nullopt;
  if (trailing == std::ssize(axes))
    return Statistic{input, trailing, means == id && mean->attributes.get_bool("keep_axes")};

  // Other axes may be reduced too if their size is 1.
  const std::optional<Shape> shape = rewriter.fixed_shape(input);
  const auto has_size_1 = [&](double axis) {
    return axis < 0 && axis >= -shape->rank() && (*shape)[shape->rank() + static_cast<int>(axis)] == 1;
  };
  if (!shape || !std::ranges::all_of(std::span(axes).subspan(trailing), has_size_1)) return std::nullopt;
  return Statistic{input, trailing, false};
}

// The ReduceMean of floats that makes `id`, if it keeps its axes; else null.
const Node* mean_with_axes(const Rewriter& rewriter, ValueId id) {
  const Node* mean = rewriter.producer(id, "ReduceMean");
  return mean != nullptr && rewriter.is_float(id) && mean->attributes.get_bool("keep_axes") ? mean : nullptr;
}

// The x of which `id` is the mean over axis 1, with its axes kept, where others follow; else kNoValue.
ValueId channel_mean_of(Rewriter& rewriter, ValueId id) {
  const Node* mean = mean_with_axes(rewriter, id);
  if (mean == nullptr) return kNoValue;
  const int rank = rewriter.rank(mean->inputs[0]).value_or(0);
  const std::optional<double> axis = rewriter.scalar(input_of(*mean, 1));
  return rank > 2 && (axis == 1 || axis == 1 - rank) ? mean->inputs[0] : kNoValue;
}

// The x of which `id` is x - mean(x) over the last `axes` axes; else kNoValue.
ValueId centred_value(Rewriter& rewriter, ValueId id, int64_t axes) {
  const Node* difference = rewriter.producer(id, "Sub");
  if (difference == nullptr || !rewriter.is_float(id)) return kNoValue;
  const std::optional<Statistic> mean = as_row_means(rewriter, difference->inputs[1]);
  return mean && mean->input == difference->inputs[0] && mean->axes == axes &&
                 lines_up(rewriter, difference->inputs[1], *mean)
             ? mean->input
             : kNoValue;
}

// The v of which `id` is sqrt(v), or with `inverse` 1 / sqrt(v); else kNoValue.
ValueId under_root(Rewriter& rewriter, ValueId id, bool inverse) {
  const Node* node = rewriter.producer(id);
  if (node == nullptr || !rewriter.is_float(id)) return kNoValue;
  if (node->op == (inverse ? "Rsqrt" : "Sqrt")) return node->inputs[0];
  if (node->op == "Pow" && plain_number(rewriter, node->inputs[1], node->inputs[0]) == (inverse ? -0.5 : 0.5))
    return node->inputs[0];
  const bool inverts = node->op == "Reciprocal" ||
                       (node->op == "Div" && plain_number(rewriter, node->inputs[0], node->inputs[1]) == 1);
  return inverse && inverts ? under_root(rewriter, node->inputs.back(), false) : kNoValue;
}

// Whether it can be a norm's scale or shift.
bool is_parameter(Rewriter& rewriter, ValueId id) {
  return rewriter.is_constant(id) && rewriter.rank(id) <= 1;
}

// The other operand of a binary node, if one of them is `known`; else kNoValue.
ValueId other_operand(const Node* node, ValueId known) {
  if (node == nullptr) return kNoValue;
  return node->inputs[0] == known ? node->inputs[1] : node->inputs[1] == known ? node->inputs[0] : kNoValue;
}

// x * factor, where factor = scale / sqrt(mean(squares) + epsilon) and the scale may be left out.
struct Normalised {
  Attributes attributes() const { return {{"axis", -axes}, {"epsilon", epsilon}}; }

  ValueId x;
  ValueId factor;
  ValueId scale = kNoValue;
  ValueId squares = kNoValue;
  int64_t axes = 0;
  double epsilon = 0;
};

// The node as such a product, with x as its input `side`. A Div has the root in place of the factor.
std::optional<Normalised> as_normalised(Rewriter& rewriter, const Node& node, int side) {
  const bool multiplies = node.op == "Mul";
  if (!multiplies && (node.op != "Div" || side != 0)) return std::nullopt;
  Normalised norm{.x = node.inputs[side], .factor = node.inputs[1 - side]};
  if (!rewriter.is_float(norm.factor)) return std::nullopt;

  ValueId root = norm.factor;
  if (const Node* scaled = multiplies ? rewriter.producer(root, "Mul") : nullptr) {
    norm.scale = scaled->inputs[is_parameter(rewriter, scaled->inputs[0]) ? 0 : 1];
    if (!is_parameter(rewriter, norm.scale)) return std::nullopt;
    root = other_operand(scaled, norm.scale);
  }
  const ValueId computed_root = unreshaped(rewriter, root);
  const ValueId variance = under_root(rewriter, computed_root, multiplies);
  if (variance == kNoValue) return std::nullopt;
  const Affine padded = peel_affine(rewriter, variance);
  std::optional<Statistic> spread = as_row_means(rewriter, padded.base);
  if (!spread || padded.factor != 1 || padded.offset < 0) return std::nullopt;
  spread->keeps_axes &= computed_root == root;
  if (!lines_up(rewriter, root, *spread)) return std::nullopt;
  norm.squares = spread->input;
  norm.axes = spread->axes;
  norm.epsilon = padded.offset;
  return norm;
}

// Whether both are the same tensor less the same mean of it. `torch.var` works that out again for itself.
bool are_centred_alike(Rewriter& rewriter, ValueId a, ValueId b) {
  const auto mean_in = [&](ValueId id) -> const Node* {
    const Node* difference = rewriter.is_float(id) ? rewriter.producer(id, "Sub") : nullptr;
    const Node* mean = difference != nullptr ? mean_with_axes(rewriter, difference->inputs[1]) : nullptr;
    return mean != nullptr && mean->inputs[0] == difference->inputs[0] ? mean : nullptr;
  };
  const Node* first = mean_in(a);
  const Node* second = mean_in(b);
  if (first == nullptr || second == nullptr || first->inputs[0] != second->inputs[0]) return false;
  const std::vector<double> axes = axes_from_end(rewriter, *first);
  return !axes.empty() && axes == axes_from_end(rewriter, *second);
}

bool is_square_of(Rewriter& rewriter, ValueId id, ValueId x) {
  const Node* square = rewriter.producer(id);
  if (square != nullptr && input_of(*square, 0) != kNoValue &&
      are_centred_alike(rewriter, square->inputs[0], x))
    x = square->inputs[0];
  return as_cubic(rewriter, id, x) == Cubic{0, 0, 1};
}

// The shift, or kNoValue for zero, if `id` is shift - mean(x) * factor.
std::optional<ValueId> shift_in(Rewriter& rewriter, ValueId id, const Normalised& norm) {
  const ValueId offset = unreshaped(rewriter, id);
  if (!rewriter.is_float(id)) return std::nullopt;
  ValueId shift = kNoValue;
  Affine negated = peel_affine(rewriter, offset);
  if (negated.factor != -1 || negated.offset != 0) {
    const Node* difference = rewriter.producer(offset, "Sub");
    if (difference == nullptr || !is_parameter(rewriter, difference->inputs[0])) return std::nullopt;
    shift = difference->inputs[0];
    negated.base = difference->inputs[1];
  }
  const Node* product = rewriter.is_float(negated.base) ? rewriter.producer(negated.base, "Mul") : nullptr;

  // The product is either taken in the shape of x, or in that of the statistics and then reshaped.
  const ValueId factor = offset == id ? norm.factor : unreshaped(rewriter, norm.factor);
  const ValueId means = other_operand(product, factor);
  std::optional<Statistic> mean = means != kNoValue ? as_row_means(rewriter, means) : std::nullopt;
  if (!mean || mean->input != norm.x || mean->axes != norm.axes) return std::nullopt;
  if (offset == id) return lines_up(rewriter, means, *mean) ? std::optional(shift) : std::nullopt;
  mean->keeps_axes = false;
  const std::optional<Shape> shape = rewriter.fixed_shape(means);
  const bool row_by_row = shift == kNoValue && norm.scale == kNoValue && shape &&
                          shape == rewriter.fixed_shape(factor) && lines_up(rewriter, id, *mean);
  return row_by_row ? std::optional(kNoValue) : std::nullopt;
}

bool become_norm(Node& node, std::string_view op, const Normalised& norm, ValueId shift = kNoValue) {
  std::vector<ValueId> inputs{norm.x, norm.scale, shift};
  while (inputs.back() == kNoValue) inputs.pop_back();
  return become(node, op, std::move(inputs), norm.attributes());
}

// x * factor, with the squares of x.
bool become_rms_norm(Rewriter& rewriter, Node& node, int side) {
  const std::optional<Normalised> norm = as_normalised(rewriter, node, side);
  return norm && is_square_of(rewriter, norm->squares, norm->x) && become_norm(node, "RmsNorm", *norm);
}

// x * factor + (shift - mean(x) * factor), with the squares of x - mean(x).
bool become_distributed_layer_norm(Rewriter& rewriter, Node& node, int side) {
  const Node* product = rewriter.producer(node.inputs[0], "Mul");
  if (product == nullptr || !rewriter.is_float(node.inputs[0])) return false;
  const std::optional<Normalised> norm = as_normalised(rewriter, *product, side);
  const Node* squares = norm ? rewriter.producer(norm->squares, "Square") : nullptr;
  if (squares == nullptr || !rewriter.is_float(norm->squares) ||
      centred_value(rewriter, squares->inputs[0], norm->axes) != norm->x) {
    return false;
  }
  const std::optional<ValueId> shift = shift_in(rewriter, node.inputs[1], *norm);
  return shift && become_norm(node, "LayerNorm", *norm, *shift);
}

// The order of a Transpose that moves axis 1 to the end, or with `back` the last axis to 1.
std::vector<int64_t> channel_order(int rank, bool back) {
  std::vector<int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, back ? order.end() - 1 : order.begin() + 2, order.end());
  return order;
}

// x / sqrt(mean(x^2) + epsilon) over the channels, where x may have been centred. Between layers, they lie
// last in memory, so the Transposes move nothing.
bool become_channel_norm(Rewriter& rewriter, Node& node, int side) {
  // With fewer, a row would not fill its vectors.
  constexpr int64_t kManyChannels = 16;
  const bool multiplies = node.op == "Mul";
  if (!multiplies && (node.op != "Div" || side != 0)) return false;
  ValueId x = node.inputs[side];
  const ValueId variance = under_root(rewriter, node.inputs[1 - side], multiplies);
  if (variance == kNoValue || !rewriter.is_float(x) || !rewriter.is_float(node.outputs[0])) return false;
  const Affine padded = peel_affine(rewriter, variance);
  const ValueId squares = channel_mean_of(rewriter, padded.base);
  if (squares == kNoValue || padded.factor != 1 || padded.offset < 0 || !is_square_of(rewriter, squares, x))
    return false;
  const std::optional<symbolic::Sizes> sizes = usual_sizes_of(rewriter, x);
  if (!sizes || (*sizes)[1].number().value_or(0) < kManyChannels) return false;

  const Node* difference = rewriter.producer(x, "Sub");
  const bool centred =
      difference != nullptr && channel_mean_of(rewriter, difference->inputs[1]) == difference->inputs[0];
  if (centred) x = difference->inputs[0];
  const auto order = [&](bool back) {
    return rewriter.add_integers(channel_order(static_cast<int>(sizes->size()), back));
  };
  const ValueId rows = rewriter.add_node("Transpose", {x, order(false)});
  const ValueId norm =
      rewriter.add_node(centred ? "LayerNorm" : "RmsNorm", {rows}, {{"axis", -1}, {"epsilon", padded.offset}},
                        rewriter.type(node.outputs[0]));
  return become(node, "Transpose", {norm, order(true)});
}

// RmsNorm(x - mean(x))
bool become_layer_norm(Rewriter& rewriter, Node& node) {
  const int64_t axis = node.attributes.get_int("axis");
  const ValueId x = axis < 0 && axis >= -kMaxRank ? centred_value(rewriter, node.inputs[0], -axis) : kNoValue;
  if (x == kNoValue) return false;
  node.op = "LayerNorm";
  node.inputs[0] = x;
  return true;
}

// How many numbers a constant has, if they all lie along axis 1 of a tensor of that rank.
std::optional<int64_t> channel_count(const Rewriter& rewriter, ValueId constant, int64_t rank) {
  if (!rewriter.is_constant(constant) || rank < 2) return std::nullopt;
  const Shape shape = *rewriter.value(constant).shape;
  const int64_t axis = shape.rank() - rank + 1;
  if (axis < 0 || axis > 1 || shape[static_cast<int>(axis)] != shape.element_count()) return std::nullopt;
  return shape.element_count();
}

// How many numbers a constant of at most that rank has, if they all lie along its last axis.
std::optional<int64_t> row_length(const Rewriter& rewriter, ValueId constant, int rank) {
  if (!rewriter.is_constant(constant)) return std::nullopt;
  const Shape shape = *rewriter.value(constant).shape;
  if (shape.rank() < 1 || shape.rank() > rank || shape.end()[-1] != shape.element_count())
    return std::nullopt;
  return shape.element_count();
}

// The Transpose that moves the last axis to 1, of which `id` is the only use.
const Node* to_channels_first(Rewriter& rewriter, ValueId id) {
  const Node* transpose = rewriter.sole_producer(id, "Transpose");
  const std::optional<std::vector<double>> order =
      transpose != nullptr ? rewriter.numbers(input_of(*transpose, 1)) : std::nullopt;
  return order && order->size() > 2 &&
                 std::ranges::equal(*order, channel_order(static_cast<int>(order->size()), true))
             ? transpose
             : nullptr;
}

// The constant as a scale or shift of `norm`, whose result reaches it through `transpose`, if that is not
// null. kNoValue if it cannot be one.
ValueId as_parameter(Rewriter& rewriter, ValueId constant, const Node& norm, const Node* transpose) {
  std::optional<int64_t> count;
  if (norm.op == "GroupNorm") {
    const std::optional<symbolic::Sizes> sizes =
        transpose == nullptr ? sizes_of(rewriter, norm.outputs[0]) : std::nullopt;
    count = sizes ? channel_count(rewriter, constant, std::ssize(*sizes)) : std::nullopt;
    if (count && (*sizes)[1] != *count) return kNoValue;
  } else if (transpose == nullptr) {
    if (is_parameter(rewriter, constant)) return constant;
    count = row_length(rewriter, constant, rewriter.rank(norm.outputs[0]).value_or(0));
  } else {
    count = channel_count(rewriter, constant, rewriter.value(transpose->inputs[1]).shape->element_count());
  }
  return count ? rewriter.add_node("Reshape", {constant, rewriter.add_integers({*count})}) : kNoValue;
}

// Whether an optional operand is left out, or is a constant that holds only that number.
bool is_absent_or_all(const Rewriter& rewriter, ValueId id, double number) {
  const std::optional<std::vector<double>> numbers = rewriter.numbers(id);
  return id == kNoValue || (numbers && std::ranges::count(*numbers, number) == std::ssize(*numbers));
}

// Whether a norm's scale or shift is left out, or does nothing, as where ONNX's instance norm requires one.
// Those of layer and RMS norms stay, since they may broadcast the result.
bool is_replaceable(const Rewriter& rewriter, const Node& norm, size_t place, double neutral) {
  const ValueId id = input_of(norm, place);
  return id == kNoValue || (norm.op == "GroupNorm" && is_absent_or_all(rewriter, id, neutral));
}

}  // namespace

bool recognise_group_norm(Rewriter& rewriter, Node& node) {
  const Node* norm = node.op == "Reshape" ? rewriter.sole_producer(node.inputs[0], "GroupNorm") : nullptr;
  const Node* split = norm != nullptr ? rewriter.producer(norm->inputs[0], "Reshape") : nullptr;
  if (split == nullptr || norm->attributes.has("groups") || !rewriter.is_float(split->inputs[0]) ||
      !rewriter.is_float(node.outputs[0]) || !is_absent_or_all(rewriter, input_of(*norm, 1), 1) ||
      !is_absent_or_all(rewriter, input_of(*norm, 2), 0)) {
    return false;
  }
  const std::optional<symbolic::Sizes> whole = sizes_of(rewriter, split->inputs[0]);
  const std::optional<symbolic::Sizes> grouped = sizes_of(rewriter, norm->inputs[0]);
  if (!whole || !grouped || whole->size() < 2 || grouped->size() < 2 || whole->front() != grouped->front() ||
      whole != sizes_of(rewriter, node.outputs[0])) {
    return false;
  }
  const int64_t groups = (*grouped)[1].number().value_or(0);
  const int64_t channels = (*whole)[1].number().value_or(0);
  if (groups < 1 || channels < 1 || channels % groups != 0) return false;
  take_over(node, *norm);
  node.inputs = {split->inputs[0]};
  node.attributes.set({"groups", groups});
  return true;
}

bool recognise_norm(Rewriter& rewriter, Node& node) {
  if (node.op == "RmsNorm") return become_layer_norm(rewriter, node);
  const auto on_either_side = [&](auto become_with_x_at) {
    return become_with_x_at(rewriter, node, 0) || become_with_x_at(rewriter, node, 1);
  };
  if (node.op == "Add") return on_either_side(become_distributed_layer_norm);
  return on_either_side(become_rms_norm) || on_either_side(become_channel_norm);
}

bool fold_norm_affine(Rewriter& rewriter, Node& node) {
  constexpr size_t kScale = 1;
  constexpr size_t kShift = 2;
  if (node.op != "Mul" && node.op != "Add") return false;
  const size_t place = node.op == "Mul" ? kScale : kShift;
  for (const int side : {0, 1}) {
    const ValueId image = node.inputs[side];
    const ValueId constant = node.inputs[1 - side];
    const Node* transpose = to_channels_first(rewriter, image);
    const Node* norm = rewriter.sole_producer(transpose != nullptr ? transpose->inputs[0] : image);
    if (norm == nullptr || !rewriter.is_float(image) || !rewriter.is_float(norm->outputs[0])) continue;
    if (norm->op != "GroupNorm" && norm->op != "LayerNorm" && norm->op != "RmsNorm") continue;
    if (!is_replaceable(rewriter, *norm, kShift, 0) ||
        (place == kScale && !is_replaceable(rewriter, *norm, kScale, 1)))
      continue;
    const ValueId parameter = as_parameter(rewriter, constant, *norm, transpose);
    if (parameter == kNoValue) continue;
    Node folded = *norm;
    set_input(folded, place, parameter);
    if (transpose == nullptr) return take_over(node, folded);
    const ValueId rows =
        rewriter.add_node(folded.op, folded.inputs, folded.attributes, rewriter.type(node.outputs[0]));
    return become(node, "Transpose", {rows, transpose->inputs[1]});
  }
  return false;
}

}  // namespace linnet::rules
