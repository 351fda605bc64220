// Takes away what exporters do to the operands of an attention that it can do itself, and for nothing.

#include <algorithm>
#include <numeric>

#include "convert/simplify/rules.h"
#include "convert/simplify/scores.h"
#include "convert/symbolic/shapes.h"

namespace linnet::rules {
namespace {

using symbolic::Size;
using symbolic::Sizes;

enum Input { kQuery, kKey, kValue };
// Counted from the end.
constexpr int kHeadAxis = -3;
constexpr int64_t kMostHeads = 4096;

std::vector<int64_t> first_integers(size_t count) {
  std::vector<int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// What `id` is a Transpose of, if that swaps the last two axes alone. Otherwise kNoValue.
ValueId before_swap(const Rewriter& rewriter, const symbolic::Shapes& shapes, ValueId id) {
  const Node* transpose = rewriter.producer(id, "Transpose");
  std::optional<std::vector<int64_t>> order =
      transpose ? shapes.numbers(input_of(*transpose, 1)) : std::nullopt;
  if (!order || order->size() < 2) return kNoValue;
  std::swap(order->end()[-1], order->end()[-2]);
  return *order == first_integers(order->size()) ? transpose->inputs[0] : kNoValue;
}

// Likewise, also where the batch axes are merged for the Transpose and then split again.
ValueId untransposed(const Rewriter& rewriter, const symbolic::Shapes& shapes, ValueId id) {
  const Node* split = rewriter.producer(id, "Reshape");
  if (split == nullptr) return before_swap(rewriter, shapes, id);
  const Node* merge = rewriter.producer(before_swap(rewriter, shapes, split->inputs[0]), "Reshape");
  if (merge == nullptr) return kNoValue;
  std::optional<Sizes> source = shapes.sizes(merge->inputs[0]);
  const std::optional<Sizes> merged = shapes.sizes(merge->outputs[0]);
  if (!source || !merged || source->size() < 2 || merged->size() < 2 ||
      !std::equal(source->end() - 2, source->end(), merged->end() - 2)) {
    return kNoValue;
  }
  std::swap(source->end()[-1], source->end()[-2]);
  return source == shapes.sizes(id) ? merge->inputs[0] : kNoValue;
}

// Reshape(Broadcast(Unsqueeze(source))), which gives each head `times` times in a row. A Tile will do too.
struct Repetition {
  ValueId source;
  int64_t times;
  // The Broadcast's list, if it may stretch other axes of the source too.
  ValueId stretch = kNoValue;
};

// The sizes that a Broadcast gives unless its input is the larger. If a Reshape finds that many elements in
// the result, they are the result's.
std::optional<Sizes> least_sizes(const symbolic::Shapes& shapes, const Node& broadcast, Sizes sizes) {
  const std::optional<symbolic::Elements> list = shapes.elements(broadcast.inputs[1]);
  if (!list || list->size() != sizes.size()) return std::nullopt;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::optional<Size>& size = (*list)[axis];
    if (!size) return std::nullopt;
    if (*size != 1) sizes[axis] = *size;
  }
  return sizes;
}

std::optional<Repetition> repetition_of(const Rewriter& rewriter, const symbolic::Shapes& shapes,
                                        ValueId id) {
  const Node* merge = rewriter.producer(id, "Reshape");
  const Node* repeat = merge != nullptr ? rewriter.producer(merge->inputs[0]) : nullptr;
  if (repeat == nullptr || (repeat->op != "Broadcast" && repeat->op != "Tile")) return std::nullopt;
  const Node* unsqueeze = rewriter.producer(repeat->inputs[0], "Unsqueeze");
  std::optional<Sizes> source = unsqueeze != nullptr ? shapes.sizes(unsqueeze->inputs[0]) : std::nullopt;
  if (!source || std::ssize(*source) < -kHeadAxis) return std::nullopt;
  Sizes unsqueezed = *source;
  unsqueezed.insert(unsqueezed.end() - 2, 1);
  if (shapes.sizes(unsqueeze->outputs[0]) != unsqueezed) return std::nullopt;

  std::optional<Sizes> sizes =
      repeat->op == "Tile" ? shapes.sizes(repeat->outputs[0]) : least_sizes(shapes, *repeat, unsqueezed);
  if (!sizes || sizes->size() != unsqueezed.size()) return std::nullopt;
  const int64_t times = sizes->end()[kHeadAxis].number().value_or(0);
  sizes->erase(sizes->end() + kHeadAxis);
  const bool stretches = sizes != source;
  const std::optional<Size> heads = sizes->end()[kHeadAxis].times(times);
  if (times < 2 || !heads || (stretches && repeat->op == "Tile")) return std::nullopt;
  sizes->end()[kHeadAxis] = *heads;
  if (sizes != shapes.sizes(id)) return std::nullopt;
  return Repetition{unsqueeze->inputs[0], times, stretches ? repeat->inputs[1] : kNoValue};
}

ValueId unrepeated(Rewriter& rewriter, const Repetition& repetition) {
  if (repetition.stretch == kNoValue) return repetition.source;
  std::vector<int64_t> axes = first_integers(*rewriter.rank(repetition.source) + 1);
  axes.erase(axes.end() + kHeadAxis);
  const ValueId sizes = rewriter.add_node("Gather", {repetition.stretch, rewriter.add_integers(axes)});
  return rewriter.add_node("Broadcast", {repetition.source, sizes});
}

// With a fixed number of query heads, the repeated heads can only be as many.
bool group_heads(Rewriter& rewriter, const symbolic::Shapes& shapes, Node& node) {
  const std::optional<Sizes> query = shapes.sizes(node.inputs[kQuery]);
  if (!query || std::ssize(*query) < -kHeadAxis) return false;
  if (const int64_t heads = query->end()[kHeadAxis].number().value_or(0); heads < 2 || heads > kMostHeads)
    return false;
  const std::optional<Repetition> keys = repetition_of(rewriter, shapes, node.inputs[kKey]);
  const std::optional<Repetition> values = repetition_of(rewriter, shapes, node.inputs[kValue]);
  if (!keys || !values || keys->times != values->times) return false;
  node.inputs[kKey] = unrepeated(rewriter, *keys);
  node.inputs[kValue] = unrepeated(rewriter, *values);
  return true;
}

}  // namespace

bool simplify_attention_operands(Rewriter& rewriter, Node& node) {
  if (node.op != "Attention") return false;
  double scale = node.attributes.get_float("scale", 1);
  if (const ValueId query = unscaled(rewriter, node.inputs[kQuery], scale); query != node.inputs[kQuery]) {
    node.inputs[kQuery] = query;
    node.attributes.set({"scale", scale});
    return true;
  }
  const symbolic::Shapes* shapes = rewriter.open_sizes();
  if (shapes == nullptr) return false;
  if (!node.attributes.get_bool("transposed_key")) return group_heads(rewriter, *shapes, node);
  const ValueId key = untransposed(rewriter, *shapes, node.inputs[kKey]);
  if (key == kNoValue) return false;
  node.inputs[kKey] = key;
  node.attributes.erase("transposed_key");
  return true;
}

}  // namespace linnet::rules
