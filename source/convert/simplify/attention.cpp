// Recognises attention, and the softmax in it.

#include <numeric>

#include "base/data_types.h"
#include "convert/simplify/algebra.h"
#include "convert/simplify/rules.h"
#include "convert/simplify/scores.h"
#include "convert/symbolic/shapes.h"
#include "geometry/shapes.h"

namespace linnet::rules {
namespace {

// Select(condition, 0, p), with which exporters blank the rows of weights that are masked whole.
const Node* blanking_of(Rewriter& rewriter, ValueId id) {
  const Node* select = rewriter.sole_producer(id, "Select");
  return select != nullptr && plain_number(rewriter, select->inputs[1], select->inputs[2]) == 0 ? select
                                                                                                : nullptr;
}

// Whether its condition is p != p.
bool blanks_nan(const Rewriter& rewriter, const Node& blanking) {
  const Node* test = rewriter.producer(blanking.inputs[0], "NotEqual");
  return test != nullptr && test->inputs == std::vector{blanking.inputs[2], blanking.inputs[2]};
}

// Whether its condition is the one that hid the keys.
bool blanks_hidden(const Rewriter& rewriter, const Node& blanking, const Scores& scores) {
  const Node* hiding = scores.sole_selection();
  return hiding != nullptr && hiding->inputs[0] == blanking.inputs[0] &&
         rewriter.is_constant(hiding->inputs[1]);
}

// True for the queries from which a mask of zeros and negative numbers hides every key.
ValueId blind_queries(Rewriter& rewriter, ValueId mask) {
  const ValueId highest =
      rewriter.add_node("ReduceMax", {mask, rewriter.add_integers({-1})}, {{"keep_axes", true}});
  return rewriter.add_node("Less", {highest, add_float(rewriter, 0)});
}

// A blanked row gives zero times the values, and those zeros are NaN where the values are not finite.
ValueId blank_rows(Rewriter& rewriter, const Node& attention, ValueId given_values) {
  const ValueId values = attention.inputs[2];
  const ValueId zeros = rewriter.add_node("Sub", {values, values});
  const ValueId blank =
      rewriter.add_node("ReduceSum", {zeros, rewriter.add_integers({-2})}, {{"keep_axes", true}});
  if (values == given_values) return blank;

  // The heads of the values are no longer repeated, and the query has a fixed number.
  std::vector<int64_t> heads(*rewriter.open_sizes()->sizes(attention.inputs[0])->end()[-3].number());
  std::iota(heads.begin(), heads.end(), 0);
  const ValueId groups = rewriter.add_node("Shape", {values}, {{"start", -3}, {"end", -2}});
  const ValueId scaled = rewriter.add_node("Mul", {rewriter.add_integers(heads), groups});
  const ValueId owners = rewriter.add_node("Div", {scaled, rewriter.add_integers({std::ssize(heads)})});
  return rewriter.add_node("Gather", {blank, owners}, {{"axis", -3}});
}

// A fixed shape, as a stack of matrices.
struct Stack {
  Shape batch;
  Shape matrix;
};

std::optional<Stack> stack_of(Rewriter& rewriter, ValueId id) {
  const std::optional<Shape> shape = rewriter.fixed_shape(id);
  if (!shape || shape->rank() < 2 || shape->element_count() == 0) return std::nullopt;
  return Stack{subshape(*shape, 0, shape->rank() - 2), subshape(*shape, shape->rank() - 2, shape->rank())};
}

// The same matrices under other batch axes.
ValueId regrouped(Rewriter& rewriter, ValueId id, const Shape& batch) {
  const Shape shape = joined(batch, stack_of(rewriter, id)->matrix);
  if (rewriter.fixed_shape(id) == shape) return id;
  const ValueId source = unreshaped(rewriter, id);
  if (rewriter.fixed_shape(source) == shape) return source;
  return rewriter.add_node("Reshape", {source, rewriter.add_integers({shape.begin(), shape.end()})});
}

// The Softmax along the last axis that `id` is, or with `shared` one that has other uses too.
const Node* plain_softmax(Rewriter& rewriter, ValueId id, bool shared) {
  const Node* softmax = shared ? rewriter.producer(id, "Softmax") : rewriter.sole_producer(id, "Softmax");
  if (softmax == nullptr || !rewriter.is_float(id) || softmax->attributes.get_float("scale", 1) != 1)
    return nullptr;
  const int64_t axis = softmax->attributes.get_int("axis");
  return axis == -1 || (axis >= 0 && rewriter.rank(softmax->inputs[0]) == axis + 1) ? softmax : nullptr;
}

bool may_weigh_values(const Rewriter& rewriter, const Node& node) {
  return node.op == "MatMul" && input_of(node, 2) == kNoValue && !node.attributes.has("activation") &&
         !node.attributes.has("input_block") && !node.attributes.get_bool("transpose_a") &&
         rewriter.is_float(node.outputs[0]);
}

// Whether a few channels attend to each other along all the pixels of an image. Their scores are too few to
// be worth keeping in cache, and their queries too long to stay there.
bool attends_across_channels(Rewriter& rewriter, const Node& product) {
  constexpr int64_t kLongestQuery = 1024;
  const std::optional<symbolic::Sizes> query = usual_sizes_of(rewriter, product.inputs[0]);
  const std::optional<symbolic::Sizes> scores = usual_sizes_of(rewriter, product.outputs[0]);
  const std::optional<int64_t> keys = scores ? scores->back().number() : std::nullopt;
  return query && keys &&
         typical(rewriter, query->back()) > static_cast<double>(std::max(kLongestQuery, *keys));
}

Attributes attention_attributes(const Scores& scores, double scale) {
  return {{"scale", scale},
          {"transposed_key", !scores.product().attributes.get_bool("transpose_b")},
          {"mask_hides", scores.selects()}};
}

}  // namespace

bool recognise_softmax(Rewriter& rewriter, Node& node) {
  // No constant is narrowed here, so float64 will do too.
  const auto is_any_float = [&](ValueId id) { return is_float(rewriter.type(id).data); };
  if ((node.op != "Div" && node.op != "Sub") || !is_any_float(node.outputs[0])) return false;
  const auto under = [&](ValueId id, std::string_view op) {
    const Node* producer = id != kNoValue && is_any_float(id) ? rewriter.producer(id, op) : nullptr;
    return producer != nullptr ? producer->inputs[0] : kNoValue;
  };
  const auto axis_of = [&](ValueId reduced) -> std::optional<double> {
    const Node& reduction = *rewriter.producer(reduced);
    const std::optional<std::vector<double>> axes = rewriter.numbers(input_of(reduction, 1));
    if (!reduction.attributes.get_bool("keep_axes") || !axes || axes->size() != 1) return std::nullopt;
    return axes->front();
  };
  const bool logarithm = node.op == "Sub";
  const ValueId sum = logarithm ? under(node.inputs[1], "Log") : node.inputs[1];
  const ValueId powers = under(sum, "ReduceSum");
  const ValueId shifted = under(powers, "Exp");
  const ValueId x = under(shifted, "Sub");
  if (x == kNoValue || node.inputs[0] != (logarithm ? shifted : powers)) return false;
  const ValueId largest = rewriter.producer(shifted)->inputs[1];
  if (under(largest, "ReduceMax") != x || !axis_of(sum) || axis_of(sum) != axis_of(largest)) return false;
  return become(node, logarithm ? "LogSoftmax" : "Softmax", {x},
                {{"axis", static_cast<int64_t>(*axis_of(sum))}});
}

bool recognise_attention(Rewriter& rewriter, Node& node) {
  if (!may_weigh_values(rewriter, node)) return false;
  const ValueId weights = unrounded(rewriter, node.inputs[0]);
  const Node* blanking = blanking_of(rewriter, weights);
  const bool guards_nan = blanking != nullptr && blanks_nan(rewriter, *blanking);
  const Node* softmax =
      plain_softmax(rewriter, blanking != nullptr ? blanking->inputs[2] : weights, guards_nan);
  const int rank = softmax != nullptr ? rewriter.rank(node.inputs[1]).value_or(0) : 0;
  const std::optional<Scores> scores = rank >= 2 ? Scores::of(rewriter, softmax->inputs[0]) : std::nullopt;
  if (!scores || attends_across_channels(rewriter, scores->product())) return false;
  if (blanking != nullptr && !guards_nan && !blanks_hidden(rewriter, *blanking, *scores)) return false;

  ValueId values = node.inputs[1];
  if (node.attributes.get_bool("transpose_b")) {
    std::vector<int64_t> order(rank);
    for (int i = 0; i < rank; ++i) order[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    values = rewriter.add_node("Transpose", {values, rewriter.add_integers(order)});
  }
  double scale = scores->scale();
  const ValueId query = scores->scale_heads(rewriter, unscaled(rewriter, scores->product().inputs[0], scale));
  const ValueId key = unscaled(rewriter, scores->product().inputs[1], scale);
  const ValueId mask = scores->add_mask(rewriter);
  const std::vector<ValueId> inputs{query, key, values, mask};
  const Attributes attributes = attention_attributes(*scores, scale);
  if (blanking == nullptr) return become(node, "Attention", inputs, attributes);

  const ValueId result = rewriter.add_node("Attention", inputs, attributes, rewriter.type(node.outputs[0]));
  const Node* attention = rewriter.producer(result, "Attention");
  const ValueId blank =
      attention != nullptr ? blank_rows(rewriter, *attention, values) : add_float(rewriter, 0);
  const ValueId is_blank =
      guards_nan ? rewriter.add_node("NotEqual", {result, result}) : blind_queries(rewriter, mask);
  return become(node, "Select", {is_blank, blank, result});
}

// Every operand takes the batch axes of the Softmax, which are those that the mask broadcasts to.
bool recognise_reshaped_attention(Rewriter& rewriter, Node& node) {
  if (!may_weigh_values(rewriter, node) || node.attributes.get_bool("transpose_b") ||
      rewriter.sole_producer(node.inputs[0], "Reshape") == nullptr) {
    return false;
  }
  const Node* softmax = plain_softmax(rewriter, unreshaped(rewriter, node.inputs[0]), false);
  const std::optional<Scores> scores =
      softmax ? Scores::of(rewriter, softmax->inputs[0], true) : std::nullopt;
  const std::optional<Stack> whole = scores ? stack_of(rewriter, softmax->outputs[0]) : std::nullopt;
  if (!whole) return false;
  const auto has_batch = [&](ValueId id, const Shape& batch) {
    const std::optional<Stack> stack = stack_of(rewriter, id);
    return stack && stack->batch == batch;
  };
  // Whether a product has the scores' matrices at `id`, and broadcasts neither of its operands.
  const auto is_matching = [&](const Node& product, ValueId id) {
    const std::optional<Stack> stack = stack_of(rewriter, id);
    return stack && stack->matrix == whole->matrix &&
           stack->batch.element_count() == whole->batch.element_count() &&
           has_batch(product.inputs[0], stack->batch) && has_batch(product.inputs[1], stack->batch);
  };
  const Node& product = scores->product();
  if (!is_matching(product, product.outputs[0]) || !is_matching(node, node.inputs[0])) return false;
  const std::optional<Stack> seen = stack_of(rewriter, scores->input());
  if (!seen || seen->matrix != whole->matrix) return false;

  const Stack values = *stack_of(rewriter, node.inputs[1]);
  const Shape result = joined(values.batch, {whole->matrix[0], values.matrix[1]});
  std::vector<ValueId> inputs{scores->scale_heads(rewriter, product.inputs[0]), product.inputs[1],
                              node.inputs[1], scores->add_mask(rewriter)};
  for (ValueId& input : std::span(inputs).first(3)) input = regrouped(rewriter, input, whole->batch);
  const ValueId attention = rewriter.add_node(
      "Attention", inputs, attention_attributes(*scores, scores->scale()), rewriter.type(node.outputs[0]));
  return become(node, "Reshape", {attention, rewriter.add_integers({result.begin(), result.end()})});
}

}  // namespace linnet::rules
