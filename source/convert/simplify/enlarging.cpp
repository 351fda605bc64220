// Rearranges the layers of decoders around the steps that enlarge their images.
//
// A 1x1 layer mixes channels and a Resize mixes pixels, so the two can swap. The layer then sees a fraction
// of the pixels.

#include <algorithm>
#include <numeric>

#include "convert/simplify/algebra.h"
#include "convert/simplify/pointwise.h"
#include "convert/simplify/rules.h"

namespace linnet::rules {
namespace {

// The same Resize of an image with other channels.
ValueId resized_like(Rewriter& rewriter, const Resizing& resizing, ValueId image) {
  std::vector<ValueId> inputs{image};
  for (const ResizeInput input : {kNewSizes, kFactors}) {
    const ValueId list = list_of(rewriter, *resizing.node, input);
    inputs.push_back(
        list == kNoValue
            ? list
            : rewriter.add_node("Gather", {list, rewriter.add_integers(resizing.places)}, {{"axis", 0}}));
  }
  Attributes attributes = resizing.node->attributes;
  attributes.set({"axes", resizing.axes});
  return rewriter.add_node("Resize", std::move(inputs), std::move(attributes));
}

// Takes the activation off a layer's attributes, and returns it as a node without operands.
Node split_activation(Attributes& attributes) {
  Node activation{std::string(attributes.get_string("activation", "Identity"))};
  for (const char* name : {"alpha", "beta"}) {
    if (attributes.has(name)) activation.attributes.set({name, attributes.get_float(name)});
    attributes.erase(name);
  }
  attributes.erase("activation");
  return activation;
}

// What a layer's input is a concatenation of. Parts that are not worth moving the layer past have no
// resizing.
struct Part {
  ValueId value;
  std::vector<int64_t> channels;
  std::optional<Resizing> resizing;
};

std::vector<Part> parts_of(Rewriter& rewriter, ValueId image, const Pointwise& layer) {
  // With fewer channels, the multiplications that are saved cost less than resizing and adding the results.
  constexpr int64_t kManyChannels = 64;
  constexpr double kLeastGrowth = 2;
  const Node* concat = rewriter.sole_producer(image, "Concat");
  const int64_t axis = concat != nullptr ? concat->attributes.get_int("axis") : layer.channel_axis;
  if (axis != layer.channel_axis && axis != layer.channel_axis - kImageRank) return {};
  std::vector<Part> parts;
  int64_t first = 0;
  for (const ValueId value : concat != nullptr ? concat->inputs : std::vector{image}) {
    const std::optional<symbolic::Sizes> sizes = usual_sizes_of(rewriter, value);
    const int64_t count =
        sizes && sizes->size() == kImageRank ? (*sizes)[layer.channel_axis].number().value_or(0) : 0;
    if (count <= 0 || count > layer.inputs - first || !is_plain_float32(rewriter, value)) return {};
    Part& part = parts.emplace_back(value, std::vector<int64_t>(count),
                                    as_resizing(rewriter, value, layer.channel_axis));
    std::iota(part.channels.begin(), part.channels.end(), std::exchange(first, first + count));
    const bool pays = count >= kManyChannels || (concat == nullptr && count >= layer.outputs);
    if (part.resizing && !(pays && part.resizing->growth >= kLeastGrowth)) part.resizing.reset();
  }
  return parts;
}

}  // namespace

bool mix_before_enlarging(Rewriter& rewriter, Node& node) {
  const std::optional<Pointwise> layer = as_pointwise(rewriter, node);
  if (!layer) return false;
  const std::vector<Part> parts = parts_of(rewriter, node.inputs[kImage], *layer);
  if (std::ranges::none_of(parts, [](const Part& part) { return part.resizing.has_value(); })) return false;

  Attributes attributes = node.attributes;
  const Node activation = split_activation(attributes);
  // If a part is resized to other channels, its layer must fail, and not take them for groups.
  attributes.set({"groups", 1});
  // A Resize's weights sum to 1, so any one part can carry the bias.
  ValueId bias = input_of(node, kOffsets);
  const auto mixed = [&](ValueId image, const std::vector<int64_t>& channels) {
    const ValueId weights = rewriter.add_node(
        "Gather", {node.inputs[kFilters], rewriter.add_integers(channels)}, {{"axis", layer->channel_axis}});
    return rewriter.add_node("Conv", {image, weights, std::exchange(bias, kNoValue)}, attributes);
  };
  ValueId sum = kNoValue;
  const auto add = [&](ValueId term) {
    sum = sum == kNoValue ? term : rewriter.add_node("Add", {term, sum});
  };
  std::vector<ValueId> others;
  std::vector<int64_t> other_channels;
  for (const Part& part : parts) {
    if (part.resizing) {
      add(resized_like(rewriter, *part.resizing,
                       mixed(part.resizing->node->inputs[kResized], part.channels)));
    } else {
      others.push_back(part.value);
      other_channels.insert(other_channels.end(), part.channels.begin(), part.channels.end());
    }
  }
  if (others.size() > 1) others = {rewriter.add_node("Concat", others, {{"axis", layer->channel_axis}})};
  if (!others.empty()) add(mixed(others.front(), other_channels));
  return become(node, activation.op, {sum}, activation.attributes);
}

bool reorder_filters_for_shuffle(Rewriter& rewriter, Node& node) {
  if (node.op != "DepthToSpace" || !node.attributes.get_bool("channel_major")) return false;
  const Node* layer = rewriter.sole_producer(node.inputs[0]);
  const bool channels_first = node.attributes.get_bool("channels_first");
  if (layer == nullptr || (layer->op != "Conv" && layer->op != "ConvTranspose") ||
      !is_rewritable(rewriter, *layer) || layer->attributes.get_int("groups") != 1 ||
      layer->attributes.get_bool("channels_first") != channels_first ||
      rewriter.rank(layer->inputs[kFilters]) != kImageRank) {
    return false;
  }
  const int axis = channels_first && layer->op == "ConvTranspose" ? 1 : 0;
  const int64_t filters = (*rewriter.value(layer->inputs[kFilters]).shape)[axis];
  const int64_t block = node.attributes.get_int("block");
  if (block < 1 || block > filters || filters % (block * block) != 0) return false;
  const int64_t channels = filters / (block * block);
  std::vector<int64_t> order(filters);
  for (int64_t i = 0; i < filters; ++i) order[i] = i % channels * block * block + i / channels;
  const ValueId bias = input_of(*layer, kOffsets);
  if (bias != kNoValue && !(rewriter.is_constant(bias) && rewriter.value(bias).shape == Shape{filters}))
    return false;

  std::vector<ValueId> inputs = layer->inputs;
  const ValueId indices = rewriter.add_integers(order);
  inputs[kFilters] = rewriter.add_node("Gather", {inputs[kFilters], indices}, {{"axis", axis}});
  if (bias != kNoValue) inputs[kOffsets] = rewriter.add_node("Gather", {bias, indices}, {{"axis", 0}});
  node.inputs[0] = rewriter.add_node(layer->op, std::move(inputs), layer->attributes);
  node.attributes.erase("channel_major");
  return true;
}

}  // namespace linnet::rules
