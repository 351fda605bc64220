#include "convert/symbolic/shapes.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/data_types.h"

namespace linnet::symbolic {
namespace {

// Narrower integers could wrap around.
bool holds_sizes(const Value& value) {
  return !value.type.quantized() &&
         (value.type.data == DataType::kInt64 || value.type.data == DataType::kBool);
}

}  // namespace

std::optional<Sizes> Shapes::sizes(ValueId id) const {
  if (id == kNoValue) return std::nullopt;
  const Value& value = graph_.values[id];
  if (value.constant && value.shape) return Sizes(value.shape->begin(), value.shape->end());
  return id < std::ssize(facts_) ? facts_[id].sizes : std::nullopt;
}

std::optional<Elements> Shapes::elements(ValueId id) const {
  const std::optional<Sizes> shape = sizes(id);
  if (!shape || shape->size() > 1) return std::nullopt;
  const int64_t count = shape->empty() ? 1 : shape->front().number().value_or(-1);
  if (count < 0 || count > kMaxRank) return std::nullopt;

  Elements list(count);
  const Value& value = graph_.values[id];
  if (!value.constant) return std::ssize(facts_[id].elements) == count ? facts_[id].elements : list;
  const DataType type = value.type.data;
  if ((holds_sizes(value) || type == DataType::kInt32) && value.constant->size() == byte_size(type, count)) {
    for (int64_t i = 0; i < count; ++i) list[i] = load_integer(type, value.constant->data(), i);
  }
  return list;
}

std::optional<std::vector<int64_t>> Shapes::numbers(ValueId id) const {
  const std::optional<Elements> list = elements(id);
  if (!list) return std::nullopt;
  std::vector<int64_t> plain;
  for (const std::optional<Size>& element : *list) {
    if (!element || !element->number()) return std::nullopt;
    plain.push_back(*element->number());
  }
  return plain;
}

std::vector<double> Shapes::reals(ValueId id) const {
  const std::optional<Elements> list = elements(id);
  if (!list) return {};
  const Value& value = graph_.values[id];
  if (!value.constant || value.type != ValueType{DataType::kFloat32} ||
      value.constant->size() != list->size() * sizeof(float)) {
    return {};
  }
  std::vector<double> numbers(list->size());
  for (int64_t i = 0; i < std::ssize(numbers); ++i)
    numbers[i] = load_real(value.type.data, value.constant->data(), i);
  return numbers;
}

void Shapes::set(ValueId id, const std::optional<Shape>& shape) {
  facts_.resize(graph_.values.size());
  facts_[id] = {};
  if (!shape) return;
  // The side of a usual picture. Mostly its ratios to the sizes that follow from it matter.
  constexpr double kTypicalInput = 512;
  Sizes& sizes = facts_[id].sizes.emplace();
  for (const int64_t size : *shape) sizes.push_back(size < 0 ? new_symbol(kTypicalInput) : size);
}

void Shapes::follow_sizes(const Node& node) {
  facts_.resize(graph_.values.size());
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] == kNoValue) continue;
    std::optional<Sizes> inferred = infer_sizes(*this, node, index);
    if (inferred && inferred->size() <= kMaxRank && std::ranges::none_of(*inferred, &Size::is_negative))
      facts_[node.outputs[index]].sizes = std::move(inferred);
  }
}

void Shapes::follow_elements(const Node& node) {
  const ValueId output = node.outputs.size() == 1 ? node.outputs[0] : kNoValue;
  if (output == kNoValue || graph_.values[output].constant || !holds_sizes(graph_.values[output]) ||
      !elements(output)) {
    return;
  }
  if (node.op == "Cast" && graph_.values[output].type.data == DataType::kBool) return;
  if (std::optional<Elements> inferred = infer_elements(*this, node))
    facts_[output].elements = *std::move(inferred);
}

Size Shapes::new_symbol(double typical) {
  typicals_.push_back(typical);
  return Size::symbol(static_cast<int32_t>(typicals_.size()));
}

Size Shapes::sum(const Size& a, const Size& b) {
  if (a == 0 || b == 0) return a == 0 ? b : a;
  if (a.number() && b.number() && std::max(*a.number(), *b.number()) <= kMaxElements)
    return *a.number() + *b.number();
  return sums_.try_emplace(std::minmax(a, b), new_symbol(typical(a) + typical(b))).first->second;
}

std::pair<int64_t, int64_t> kept_range(int64_t start, int64_t end, int64_t count) {
  const auto clamped = [&](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + count : bound, 0, count);
  };
  return {clamped(start), std::max<int64_t>(clamped(end) - clamped(start), 0)};
}

}  // namespace linnet::symbolic
