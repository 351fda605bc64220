#include "graph/attributes.h"

namespace linnet {

Attribute::Attribute(std::string_view key, double value)
    : name(key), kind(AttributeKind::kFloat), floats{value} {}

Attribute::Attribute(std::string_view key, std::string_view value)
    : name(key), kind(AttributeKind::kString), text(value) {}

Attribute::Attribute(std::string_view key, std::vector<int64_t> values)
    : name(key), kind(AttributeKind::kInts), ints(std::move(values)) {}

Attribute::Attribute(std::string_view key, std::vector<double> values)
    : name(key), kind(AttributeKind::kFloats), floats(std::move(values)) {}

void Attributes::set(Attribute attribute) {
  erase(attribute.name);
  list_.push_back(std::move(attribute));
}

void Attributes::erase(std::string_view name) {
  if (const Attribute* found = find(name)) list_.erase(list_.begin() + (found - list_.data()));
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Attribute& attribute : list_) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

int64_t Attributes::get_int(std::string_view name, int64_t fallback) const {
  const std::span<const int64_t> values = get_ints(name);
  return values.empty() ? fallback : values.front();
}

double Attributes::get_float(std::string_view name, double fallback) const {
  const std::span<const double> values = get_floats(name);
  return values.empty() ? fallback : values.front();
}

std::string_view Attributes::get_string(std::string_view name, std::string_view fallback) const {
  const Attribute* found = find(name);
  return found != nullptr && found->kind == AttributeKind::kString ? found->text : fallback;
}

std::span<const int64_t> Attributes::get_ints(std::string_view name) const {
  const Attribute* found = find(name);
  return found != nullptr ? found->ints : std::span<const int64_t>();
}

std::span<const double> Attributes::get_floats(std::string_view name) const {
  const Attribute* found = find(name);
  return found != nullptr ? found->floats : std::span<const double>();
}

}  // namespace linnet
