#include "convert/simplify/scores.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "convert/simplify/algebra.h"
#include "convert/symbolic/shapes.h"

namespace linnet::rules {
namespace {

// No exporter takes more steps, and the limit keeps a pass linear.
constexpr int kDeepest = 8;
// Adding a score to the first changes nothing. Beside the second, a key still gets no weight at all.
constexpr double kSwamping = -1e30;
constexpr double kHiding = -1e9;

// Whether a Reshape's list holds the very sizes of its result, without a -1 or a 0 that stands for one.
bool lists_its_sizes(const symbolic::Shapes& shapes, const Node& reshape) {
  const std::optional<symbolic::Elements> list = shapes.elements(reshape.inputs[1]);
  const std::optional<symbolic::Sizes> sizes = shapes.sizes(reshape.outputs[0]);
  return list && sizes &&
         std::ranges::equal(*list, *sizes, [](const auto& a, const auto& b) { return a == b; });
}

// The sizes of a Reshape's result, if they are all fixed.
std::optional<std::vector<int64_t>> fixed_sizes(const symbolic::Shapes& shapes, const Node& reshape) {
  const std::optional<symbolic::Sizes> sizes = shapes.sizes(reshape.outputs[0]);
  if (!sizes) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const symbolic::Size& size : *sizes) {
    const std::optional<int64_t> number = size.number();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

// Whether a scale can move across a product without taking it out of range.
bool is_moderate(double scale) {
  constexpr double kMostBinades = 16;
  return std::abs(std::logb(scale)) <= kMostBinades;
}

// A MatMul of matrices with nothing folded into it, of which `id` is the only use.
const Node* plain_product(Rewriter& rewriter, ValueId id) {
  const Node* node = rewriter.sole_producer(id, "MatMul");
  return node != nullptr && rewriter.is_float(id) && input_of(*node, 2) == kNoValue &&
                 !node->attributes.has("activation") && !node->attributes.has("input_block") &&
                 !node->attributes.get_bool("transpose_a") && rewriter.rank(node->inputs[0]) >= 2 &&
                 rewriter.rank(node->inputs[1]) >= 2
             ? node
             : nullptr;
}

// Whether it is a constant with one moderate number for each of several matrices.
bool is_scale_for_each_head(const Rewriter& rewriter, ValueId id) {
  if (!rewriter.is_constant(id)) return false;
  const Shape shape = *rewriter.value(id).shape;
  if (shape.rank() < 3 || shape.element_count() < 2 || shape.end()[-1] != 1 || shape.end()[-2] != 1)
    return false;
  const std::optional<std::vector<double>> numbers = rewriter.numbers(id);
  return numbers && std::ranges::all_of(*numbers, is_moderate);
}

}  // namespace

ValueId unscaled(Rewriter& rewriter, ValueId id, double& scale) {
  while (const Node* node = rewriter.sole_producer(id)) {
    const std::optional<Affine> affine = as_affine(rewriter, *node);
    if (!affine || affine->offset != 0 || !is_moderate(scale * affine->factor)) break;
    scale *= affine->factor;
    id = affine->base;
  }
  return id;
}

ValueId unrounded(const Rewriter& rewriter, ValueId id) {
  const Node* widening = rewriter.sole_producer(id, "Cast");
  const Node* rounding = widening != nullptr ? rewriter.sole_producer(widening->inputs[0], "Cast") : nullptr;
  if (rounding == nullptr || !rewriter.is_float(rounding->outputs[0])) return id;
  const ValueType exact{DataType::kFloat32};
  return rewriter.type(id) == exact && rewriter.type(rounding->inputs[0]) == exact ? rounding->inputs[0] : id;
}

std::optional<Scores> Scores::of(Rewriter& rewriter, ValueId id, bool through_reshape) {
  return within(rewriter, id, through_reshape, kDeepest);
}

std::optional<Scores> Scores::within(Rewriter& rewriter, ValueId id, bool through_reshape, int depth) {
  id = unrounded(rewriter, id);
  const Node* node = rewriter.sole_producer(id);
  if (node == nullptr || !rewriter.is_float(id) || depth == 0) return std::nullopt;
  if (std::optional<Scores> scores = of_product(rewriter, through_reshape ? unreshaped(rewriter, id) : id)) {
    scores->input_ = id;
    return scores;
  }
  if (node->op == "Reshape")
    return through_reshape ? std::nullopt : around_reshapes(rewriter, *node, depth - 1);

  const auto through = [&](ValueId scores, const Step& step) {
    std::optional<Scores> inner = within(rewriter, scores, through_reshape, depth - 1);
    return inner && inner->take(rewriter, step) ? inner : std::nullopt;
  };
  if (const std::optional<Affine> affine = as_affine(rewriter, *node); affine && affine->offset == 0)
    return through(affine->base, {node, -1, affine->factor});
  if (node->op != "Add" && node->op != "Max" && node->op != "Select") return std::nullopt;
  const int last = static_cast<int>(node->inputs.size()) - 1;
  if (std::optional<Scores> scores = through(node->inputs[last - 1], {node, last})) return scores;
  return through(node->inputs[last], {node, last - 1});
}

// The product alone, or times a scale for each head.
std::optional<Scores> Scores::of_product(Rewriter& rewriter, ValueId id) {
  Scores scores;
  if (const Node* scaling = rewriter.sole_producer(id, "Mul")) {
    const int side = rewriter.is_constant(scaling->inputs[0]) ? 0 : 1;
    scores.head_scales_ = scaling->inputs[side];
    if (!rewriter.is_float(id) || !is_scale_for_each_head(rewriter, scores.head_scales_)) return std::nullopt;
    id = scaling->inputs[1 - side];
  }
  scores.product_ = plain_product(rewriter, id);
  const bool suits = scores.product_ != nullptr &&
                     (scores.head_scales_ == kNoValue || rewriter.is_float(scores.product_->inputs[0]));
  return suits ? std::optional(scores) : std::nullopt;
}

// The heads are split from the batch for a mask's sake, and then merged again.
std::optional<Scores> Scores::around_reshapes(Rewriter& rewriter, const Node& last, int depth) {
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  const Node* floor = rewriter.sole_producer(last.inputs[0], "Max");
  // Further masks that are added to the first sum, from the last backwards.
  std::vector<Step> sums;
  for (ValueId id = (floor != nullptr ? *floor : last).inputs[0]; shapes != nullptr && depth > 0; --depth) {
    const Node* sum = rewriter.sole_producer(id, "Add");
    if (sum == nullptr) break;
    for (const int side : {0, 1}) {
      const Node* first = rewriter.sole_producer(sum->inputs[side], "Reshape");
      if (first == nullptr || !(lists_its_sizes(*shapes, *first) || fixed_sizes(*shapes, *first))) continue;
      const std::optional<symbolic::Sizes> sizes = shapes->sizes(first->inputs[0]);
      if (!sizes || sizes != shapes->sizes(last.outputs[0])) continue;
      std::optional<Scores> scores = within(rewriter, first->inputs[0], false, depth);
      if (!scores || scores->hides_softly_ || (floor != nullptr && scores->has_mask())) continue;
      scores->steps_.insert(scores->steps_.end(), {{first, 1}, {sum, 1 - side}});
      scores->steps_.insert(scores->steps_.end(), sums.rbegin(), sums.rend());
      if (floor != nullptr && !scores->take(rewriter, {floor, 1})) continue;
      scores->steps_.push_back({&last, 1});
      return scores;
    }
    if (rewriter.type(id).data != DataType::kFloat32) break;
    sums.push_back({sum, 1});
    id = sum->inputs[0];
  }
  return std::nullopt;
}

bool Scores::take(Rewriter& rewriter, const Step& step) {
  const Node& node = *step.node;
  if (hides_softly_) return false;
  // Only a first mask is taken as it is, in any type.
  const bool computes_mask = has_mask() || node.op == "Select";
  if (computes_mask && rewriter.type(node.outputs[0]).data != DataType::kFloat32) return false;
  if (step.other < 0) {
    scale_ *= step.factor;
    if (!is_moderate(scale_)) return false;
  } else if (node.op != "Add") {
    const double number = rewriter.scalar(node.inputs[step.other]).value_or(0);
    hides_softly_ = !(number <= kSwamping);
    if (hides_softly_ && (node.op != "Select" || !(number <= kHiding) || has_mask())) return false;
    if (node.op == "Max" && !has_mask()) return false;
  }
  steps_.push_back(step);
  return true;
}

ValueId Scores::scale_heads(Rewriter& rewriter, ValueId queries) const {
  return head_scales_ != kNoValue ? rewriter.add_node("Mul", {queries, head_scales_}) : queries;
}

bool Scores::has_mask() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.other >= 0; });
}

bool Scores::selects() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.node->op == "Select"; });
}

const Node* Scores::sole_selection() const {
  const auto first = std::ranges::find_if(steps_, [](const Step& step) { return step.other >= 0; });
  return steps_.end() - first == 1 && first->node->op == "Select" ? first->node : nullptr;
}

ValueId Scores::add_mask(Rewriter& rewriter) const {
  const auto plus = [&](ValueId a, ValueId b) {
    return a == kNoValue ? b : rewriter.add_node("Add", {a, b});
  };
  ValueId mask = kNoValue;
  // Between two Reshapes: the first, and the mask that was made before it.
  const Node* regrouping = nullptr;
  ValueId earlier = kNoValue;
  for (const auto& [node, other, factor] : steps_) {
    if (other < 0) {
      if (mask != kNoValue) mask = rewriter.add_node("Mul", {mask, add_float(rewriter, factor)});
    } else if (node->op == "Add") {
      mask = plus(mask, node->inputs[other]);
    } else if (node->op == "Max") {
      mask = rewriter.add_node("Max", {mask, node->inputs[other]});
    } else if (node->op == "Select") {
      std::vector<ValueId> inputs = node->inputs;
      inputs[3 - other] = mask != kNoValue ? mask : add_float(rewriter, 0);
      if (hides_softly_)
        inputs[other] = rewriter.add_node(
            "Min", {inputs[other], add_float(rewriter, std::numeric_limits<float>::lowest())});
      mask = rewriter.add_node("Select", std::move(inputs));
    } else if (regrouping == nullptr) {
      regrouping = node;
      earlier = std::exchange(mask, kNoValue);
    } else {
      const Node& first = *std::exchange(regrouping, nullptr);
      const std::optional<std::vector<int64_t>> sizes = fixed_sizes(*rewriter.open_sizes(), first);
      const ValueId whole =
          rewriter.add_node("Broadcast", {mask, sizes ? rewriter.add_integers(*sizes) : first.inputs[1]});
      mask = plus(earlier, rewriter.add_node("Reshape", {whole, node->inputs[1]}, node->attributes));
    }
  }
  return mask;
}

}  // namespace linnet::rules
