// A node's settings: a short list of named numbers, lists and strings.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

enum class AttributeKind : uint8_t { kInt, kFloat, kString, kInts, kFloats };

// A single number is held as a list of one.
struct Attribute {
  Attribute() = default;
  template <std::integral T>
  Attribute(std::string_view key, T value) : name(key), ints{static_cast<int64_t>(value)} {}
  Attribute(std::string_view key, double value);
  Attribute(std::string_view key, std::string_view value);
  Attribute(std::string_view key, std::vector<int64_t> values);
  Attribute(std::string_view key, std::vector<double> values);

  bool operator==(const Attribute&) const = default;

  std::string name;
  AttributeKind kind = AttributeKind::kInt;
  std::vector<int64_t> ints;
  std::vector<double> floats;
  std::string text;
};

// Validation has checked each attribute's kind against its operator, so reading one cannot fail: an
// attribute that is absent, or of another kind, gives the fallback or an empty list.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes) : list_(attributes) {}

  // Adds the attribute, or replaces the one of that name.
  void set(Attribute attribute);
  void erase(std::string_view name);

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  int64_t get_int(std::string_view name, int64_t fallback = 0) const;
  bool get_bool(std::string_view name) const { return get_int(name) != 0; }
  double get_float(std::string_view name, double fallback = 0) const;
  std::string_view get_string(std::string_view name, std::string_view fallback = {}) const;
  std::span<const int64_t> get_ints(std::string_view name) const;
  std::span<const double> get_floats(std::string_view name) const;

  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }

 private:
  std::vector<Attribute> list_;
};

}  // namespace linnet
