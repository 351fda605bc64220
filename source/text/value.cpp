#include "text/value.h"

#include <algorithm>
#include <bit>

namespace linnet::text {

void MarkedText::append(std::string_view bytes, bool trusted) {
  bytes_ += bytes;
  trust_.append(bytes.size(), trusted ? 1 : 0);
}

void MarkedText::append(const MarkedText& other, size_t start, size_t count) {
  bytes_.append(other.bytes_, start, count);
  trust_.append(other.trust_, start, count);
}

struct Value::Parts {
  MarkedText text{};
  std::vector<Value> keys{};
  std::vector<Value> items{};
  uint64_t weight = sizeof(Value);
  size_t depth = 0;
};

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;

Value& Value::operator=(Value other) noexcept {
  kind_ = other.kind_;
  number_ = other.number_;
  parts_.swap(other.parts_);
  return *this;
}

Value::Value(Kind kind, Parts&& parts) : kind_(kind) {
  parts.weight += parts.text.size();
  for (const std::vector<Value>* values : {&parts.keys, &parts.items}) {
    for (const Value& value : *values) {
      parts.weight += value.weight();
      parts.depth = std::max(parts.depth, value.depth() + 1);
    }
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Value Value::handle(Kind kind, int64_t number) {
  Value value;
  value.kind_ = kind;
  value.number_ = number;
  return value;
}

Value Value::real(double value) { return handle(Kind::kReal, std::bit_cast<int64_t>(value)); }
Value Value::text(MarkedText text) { return {Kind::kText, {.text = std::move(text)}}; }
Value Value::list(std::vector<Value> items, Kind kind) { return {kind, {.items = std::move(items)}}; }

Value Value::dict(std::vector<Value> keys, std::vector<Value> items) {
  return {Kind::kDict, {.keys = std::move(keys), .items = std::move(items)}};
}

const Value::Parts& Value::parts() const {
  static const Parts& none = *new Parts;  // Never destroyed, since threads may outlive main.
  return parts_ ? *parts_ : none;
}

double Value::real() const {
  return is(Kind::kReal) ? std::bit_cast<double>(number_) : static_cast<double>(number_);
}

const MarkedText& Value::marked() const { return parts().text; }
std::span<const Value> Value::items() const { return parts().items; }
std::span<const Value> Value::keys() const { return parts().keys; }
uint64_t Value::weight() const { return parts().weight; }
size_t Value::depth() const { return parts().depth; }

bool Value::is_true() const {
  if (is_number()) return real() != 0;
  return kind_ > Kind::kDict || !text().empty() || !items().empty();
}

const Value& Value::operator[](std::string_view key) const {
  static const Value& undefined = *new Value;
  const std::span<const Value> names = keys();
  for (size_t i = names.size(); i-- > 0;) {
    if (names[i].is(Kind::kText) && names[i].text() == key) return items()[i];
  }
  return undefined;
}

bool Value::operator==(const Value& other) const {
  if (is_whole() && other.is_whole()) return number_ == other.number_;
  if (is_number() && other.is_number()) return real() == other.real();
  if (kind_ != other.kind_ || number_ != other.number_ || weight() != other.weight()) return false;
  if (!is(Kind::kDict)) return text() == other.text() && std::ranges::equal(items(), other.items());
  if (keys().size() != other.keys().size()) return false;
  for (size_t i = 0; i < keys().size(); ++i) {
    const size_t found =
        keys()[i] == other.keys()[i] ? i : std::ranges::find(other.keys(), keys()[i]) - other.keys().begin();
    if (found == keys().size() || items()[i] != other.items()[found]) return false;
  }
  return true;
}

}  // namespace linnet::text
