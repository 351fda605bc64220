// Rewrites what surrounds a Concat, so that a plan can have its parts written where they belong.

#include <algorithm>

#include "convert/simplify/pointwise.h"
#include "convert/simplify/rules.h"
#include "geometry/opcode.h"

namespace linnet::rules {
namespace {

// Whether `id` is those parts joined along `axis`, by one Concat or by several that each extend the last.
bool joins(const Rewriter& rewriter, ValueId id, std::span<const ValueId> parts, int64_t axis) {
  while (parts.size() > 1) {
    const Node* concat = rewriter.producer(id, "Concat");
    if (concat == nullptr || concat->attributes.get_int("axis") != axis || concat->inputs.size() < 2 ||
        rewriter.type(id) != rewriter.type(parts.front())) {
      return false;
    }
    const std::span<const ValueId> added = std::span(concat->inputs).subspan(1);
    if (added.size() >= parts.size() || !std::ranges::equal(added, parts.last(added.size()))) return false;
    parts = parts.first(parts.size() - added.size());
    id = concat->inputs.front();
  }
  return id == parts.front();
}

// The Concat that a part was computed from, through each node's first input, if that is a few nodes back.
const Node* source_of(const Rewriter& rewriter, ValueId part) {
  constexpr int kMostSteps = 12;
  const Node* node = rewriter.producer(part);
  for (int step = 0; step < kMostSteps && node != nullptr && node->op != "Concat"; ++step)
    node = rewriter.producer(input_of(*node, 0));
  return node != nullptr && node->op == "Concat" ? node : nullptr;
}

// How many channels a part has, if it is made by a convolution that can take on more, with them along `axis`.
std::optional<int64_t> open_channels(const Rewriter& rewriter, ValueId part, int64_t axis) {
  const Node* layer = rewriter.sole_producer(part, "Conv");
  if (layer == nullptr || layer->attributes.has("activation") || !is_rewritable(rewriter, *layer))
    return std::nullopt;
  const Shape& weights = *rewriter.value(layer->inputs[kFilters]).shape;
  const int own_axis = layer->attributes.get_bool("channels_first") ? 1 : weights.rank() - 1;
  if (weights.rank() == 0 || (axis != own_axis && axis != own_axis - weights.rank())) return std::nullopt;
  return weights[0];
}

}  // namespace

bool extend_concatenation(Rewriter& rewriter, Node& node) {
  if (node.op != "Concat" || node.inputs.size() < 3 ||
      rewriter.type(node.outputs[0]) != rewriter.type(node.inputs[0])) {
    return false;
  }
  const Node* earlier = source_of(rewriter, node.inputs.back());
  const std::span<const ValueId> others = std::span(node.inputs).first(node.inputs.size() - 1);
  if (earlier == nullptr || !joins(rewriter, earlier->outputs[0], others, node.attributes.get_int("axis")))
    return false;
  node.inputs = {earlier->outputs[0], node.inputs.back()};
  return true;
}

bool apply_before_concatenating(Rewriter& rewriter, Node& node) {
  const std::optional<Opcode> opcode = opcode_named(node.op);
  const bool is_affine = node.op == "ChannelAffine";
  const Node* concat = is_affine || (opcode && is_activation(*opcode))
                           ? rewriter.sole_producer(node.inputs[0], "Concat")
                           : nullptr;
  if (concat == nullptr || !is_plain_float32(rewriter, node.inputs[0]) ||
      !is_plain_float32(rewriter, node.outputs[0])) {
    return false;
  }
  const int64_t axis = concat->attributes.get_int("axis");
  std::vector<int64_t> bounds{0};
  for (const ValueId part : concat->inputs) {
    const std::optional<int64_t> channels = open_channels(rewriter, part, axis);
    if (!channels || (is_affine && !open_channels(rewriter, part, node.attributes.get_int("axis"))))
      return false;
    bounds.push_back(bounds.back() + *channels);
  }
  const std::span<const ValueId> terms = std::span(node.inputs).subspan(1);
  const auto has_one_for_each_channel = [&](ValueId id) {
    return rewriter.is_constant(id) && rewriter.value(id).shape == Shape{bounds.back()};
  };
  if (!std::ranges::all_of(terms, has_one_for_each_channel)) return false;

  std::vector<ValueId> parts = concat->inputs;
  for (size_t i = 0; i < parts.size(); ++i) {
    std::vector<ValueId> inputs{parts[i]};
    for (const ValueId all : terms) {
      inputs.push_back(rewriter.add_node(
          "Slice", {all, rewriter.add_integers({bounds[i]}), rewriter.add_integers({bounds[i + 1]})}));
    }
    parts[i] = rewriter.add_node(node.op, std::move(inputs), node.attributes);
  }
  return become(node, "Concat", std::move(parts), concat->attributes);
}

}  // namespace linnet::rules
