// The arithmetic that exporters write to make one shape from others.
#include <algorithm>

#include "convert/symbolic/shapes.h"

namespace linnet::symbolic {
namespace {

using Element = std::optional<Size>;

Elements part_of(const auto& list, int64_t start, int64_t end) {
  const auto [first, count] = kept_range(start, end, std::ssize(list));
  return {list.begin() + first, list.begin() + first + count};
}

Element combined(Shapes& shapes, std::string_view op, const Size& a, const Size& b) {
  if (op == "Mul") return a.times(b);
  if (op == "Equal") {
    // Symbols that are equal may stand for sizes that a Reshape of an empty tensor has parted.
    if (a.number() && b.number()) return a == b ? 1 : 0;
    return a.is_negative() != b.is_negative() ? Element(0) : std::nullopt;
  }
  if (a.is_negative() || b.is_negative()) return std::nullopt;
  if (op == "Add") return shapes.sum(a, b);
  if (op == "Sub") return a.number() && b.number() ? Element(*a.number() - *b.number()) : std::nullopt;
  if (b == 0) return std::nullopt;
  if (a.number() && b.number()) return *a.number() / *b.number();
  return a.over(b).value_or(shapes.new_symbol(shapes.typical(a) / std::max(shapes.typical(b), 1.0)));
}

// An input's element at a place of the result, to which it is broadcast.
Element element_at(const Shapes& shapes, ValueId input, size_t place) {
  const Elements list = shapes.elements(input).value_or(Elements());
  if (list.size() == 1) return list[0];
  return place < list.size() ? list[place] : std::nullopt;
}

Element elementwise(Shapes& shapes, const Node& node, size_t place) {
  const auto input = [&](size_t index) { return element_at(shapes, operand(node, index), place); };
  const Element first = input(0);
  if (!first || node.op == "Broadcast") return first;
  if (node.op == "Select") return first->number() ? input(*first != 0 ? 1 : 2) : std::nullopt;
  const Element second = input(1);
  return second ? combined(shapes, node.op, *first, *second) : std::nullopt;
}

std::optional<Elements> joined(const Shapes& shapes, const Node& node) {
  Elements all;
  for (const ValueId part : node.inputs) {
    const std::optional<Elements> list = shapes.elements(part);
    if (!list) return std::nullopt;
    all.insert(all.end(), list->begin(), list->end());
  }
  return all;
}

std::optional<Elements> gathered(const Elements& list, const std::optional<std::vector<int64_t>>& indices) {
  if (!indices) return std::nullopt;
  Elements picked;
  for (const int64_t index : *indices) {
    if (index < -std::ssize(list) || index >= std::ssize(list)) return std::nullopt;
    picked.push_back(list[index < 0 ? index + std::ssize(list) : index]);
  }
  return picked;
}

std::optional<Elements> sliced(const Shapes& shapes, const Node& node, const Elements& list) {
  const auto starts = shapes.numbers(operand(node, 1));
  const auto ends = shapes.numbers(operand(node, 2));
  const ValueId steps = operand(node, 4);
  if (!starts || !ends || starts->size() != 1 || ends->size() != 1) return std::nullopt;
  if (steps != kNoValue && shapes.numbers(steps) != std::vector<int64_t>{1}) return std::nullopt;
  return part_of(list, starts->front(), ends->front());
}

}  // namespace

std::optional<Elements> infer_elements(Shapes& shapes, const Node& node) {
  const std::string_view op = node.op;
  if (op == "Shape") {
    const std::optional<Sizes> sizes = shapes.sizes(operand(node, 0));
    if (!sizes) return std::nullopt;
    return part_of(*sizes, node.attributes.get_int("start"), node.attributes.get_int("end", kMaxRank));
  }
  if (op == "Concat") return joined(shapes, node);
  if (op == "Add" || op == "Sub" || op == "Mul" || op == "Div" || op == "Equal" || op == "Select" ||
      op == "Broadcast") {
    Elements results = *shapes.elements(node.outputs[0]);
    for (size_t place = 0; place < results.size(); ++place) results[place] = elementwise(shapes, node, place);
    return results;
  }

  std::optional<Elements> list = shapes.elements(operand(node, 0));
  if (!list) return std::nullopt;
  if (op == "Cast" || op == "Identity" || op == "Reshape" || op == "Squeeze" || op == "Unsqueeze")
    return list;
  if (op == "Gather") return gathered(*list, shapes.numbers(operand(node, 1)));
  if (op == "Slice") return sliced(shapes, node, *list);
  return std::nullopt;
}

}  // namespace linnet::symbolic
