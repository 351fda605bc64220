#include "convert/simplify/pointwise.h"

#include <algorithm>

#include "convert/simplify/algebra.h"

namespace linnet::rules {

bool is_rewritable(const Rewriter& rewriter, const Node& layer) {
  const ValueId weights = layer.inputs[kFilters];
  return is_plain_float32(rewriter, layer.inputs[kImage]) && is_plain_float32(rewriter, layer.outputs[0]) &&
         is_plain_float32(rewriter, weights) && rewriter.is_constant(weights) &&
         rewriter.has_one_use(weights) && rewriter.value(weights).shape->element_count() > 0 &&
         !layer.attributes.has("input_block") && !rewriter.last_digit_matters(layer.outputs[0]);
}

std::optional<Pointwise> as_pointwise(Rewriter& rewriter, const Node& node) {
  if (node.op != "Conv" || !is_rewritable(rewriter, node)) return std::nullopt;
  const Shape weights = *rewriter.value(node.inputs[kFilters]).shape;
  const auto all_are = [&](std::string_view name, int64_t number) {
    return std::ranges::all_of(node.attributes.get_ints(name), [=](int64_t each) { return each == number; });
  };
  if (weights.rank() != kImageRank || !all_are("strides", 1) || !all_are("pads", 0)) return std::nullopt;
  const int axis = node.attributes.get_bool("channels_first") ? 1 : kImageRank - 1;
  const std::optional<symbolic::Sizes> image = usual_sizes_of(rewriter, node.inputs[kImage]);
  if (weights[0] * weights[axis] != weights.element_count() || !image || image->size() != kImageRank ||
      (*image)[axis] != weights[axis] || node.attributes.get_int("groups", 1) != 1) {
    return std::nullopt;
  }
  return Pointwise{axis, weights[axis], weights[0]};
}

ValueId list_of(const Rewriter& rewriter, const Node& resize, ResizeInput input) {
  const ValueId list = input_of(resize, input);
  return rewriter.is_constant(list) && rewriter.value(list).shape->element_count() == 0 ? kNoValue : list;
}

std::optional<Resizing> as_resizing(Rewriter& rewriter, ValueId id, int channel_axis) {
  const Node* node = rewriter.sole_producer(id, "Resize");
  if (node == nullptr || !is_plain_float32(rewriter, node->inputs[kResized]) ||
      node->attributes.get_string("aspect", "stretch") != "stretch" ||
      node->attributes.get_string("coordinates") == "tf_crop_and_resize") {
    return std::nullopt;
  }
  const std::optional<symbolic::Sizes> from = usual_sizes_of(rewriter, node->inputs[kResized]);
  const std::optional<symbolic::Sizes> to = usual_sizes_of(rewriter, id);
  if (!from || !to || from->size() != kImageRank || to->size() != kImageRank) return std::nullopt;
  const std::span<const int64_t> named = node->attributes.get_ints("axes");
  const size_t count = named.empty() ? kImageRank : named.size();
  const ValueId factors = list_of(rewriter, *node, kFactors);
  const std::vector<double> scales = rewriter.numbers(factors).value_or(std::vector<double>());
  if (list_of(rewriter, *node, kNewSizes) == kNoValue ? scales.size() != count : factors != kNoValue)
    return std::nullopt;

  Resizing resizing{node};
  for (size_t place = 0; place < count; ++place) {
    const int64_t axis =
        named.empty() ? static_cast<int64_t>(place) : named[place] + (named[place] < 0 ? kImageRank : 0);
    if (axis < 0 || axis >= kImageRank) return std::nullopt;
    const bool stays = scales.empty() ? (*from)[axis] == (*to)[axis] : scales[place] == 1;
    if (axis == 0 || axis == channel_axis) {
      if (!stays) return std::nullopt;
      continue;
    }
    const double before = typical(rewriter, (*from)[axis]);
    const double ratio = before > 0 ? typical(rewriter, (*to)[axis]) / before : 0;
    resizing.growth *= stays ? 1 : scales.empty() ? ratio : scales[place];
    resizing.axes.push_back(axis);
    resizing.places.push_back(static_cast<int64_t>(place));
  }
  return resizing;
}

}  // namespace linnet::rules
