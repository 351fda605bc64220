// What the rules for sizes share. A rule may assume that its node runs without an error, but must survive one
// that would not.
#pragma once

#include <algorithm>

#include "convert/symbolic/shapes.h"

namespace linnet::symbolic {

using Inferred = std::optional<Sizes>;
using Axes = std::vector<int64_t>;

// One output of a node, as a rule sees it.
struct Site {
  Inferred input(size_t index) const { return shapes.sizes(operand(node, index)); }
  std::optional<Elements> list(size_t index) const { return shapes.elements(operand(node, index)); }
  bool has_input(size_t index) const { return operand(node, index) != kNoValue; }

  Sizes unknown(size_t rank) const {
    Sizes sizes;
    while (sizes.size() < rank) sizes.push_back(shapes.new_symbol());
    return sizes;
  }
  Size or_unknown(const std::optional<Size>& size) const {
    return size && !size->is_negative() ? *size : shapes.new_symbol();
  }

  Shapes& shapes;
  const Node& node;
  size_t output;
};

// The axes counted from the front, if each is in range and none is repeated.
inline std::optional<Axes> resolved(std::optional<Axes> axes, size_t count) {
  const auto rank = static_cast<int64_t>(count);
  if (!axes) return std::nullopt;
  for (int64_t& axis : *axes) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    if (axis < 0) axis += rank;
  }
  const auto is_repeated = [&](int64_t axis) { return std::ranges::count(*axes, axis) > 1; };
  return std::ranges::any_of(*axes, is_repeated) ? std::nullopt : axes;
}

// The rules of image_rules.cpp, which are given the sizes of the first input.
Inferred convolution(const Site& site, Sizes x);
Inferred pool(const Site& site, Sizes x);
Inferred resize(const Site& site, Sizes x);
Inferred pad(const Site& site, Sizes x);
Inferred space_and_depth(const Site& site, Sizes x);

}  // namespace linnet::symbolic
