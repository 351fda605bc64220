// The values of JSON and of templates, which behave as Python's do.
//
// They are immutable and share their parts. Each knows how large and how deep it would be if it were written
// out, so that whoever makes one can refuse it before anything has to walk it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::text {

// Text that remembers which of its bytes a template's author wrote. Only those can spell a special token.
class MarkedText {
 public:
  MarkedText() = default;
  MarkedText(std::string_view bytes, bool trusted) { append(bytes, trusted); }

  std::string_view bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  // For each byte, 1 if it is trusted and 0 if not.
  std::string_view trust() const { return trust_; }

  void append(std::string_view bytes, bool trusted = false);
  void append(const MarkedText& other, size_t start = 0, size_t count = std::string::npos);

 private:
  std::string bytes_;
  std::string trust_;
};

inline constexpr size_t kDeepestValue = 64;

class Value {
 public:
  enum class Kind : uint8_t {
    kUndefined,
    kNone,
    kBool,
    kInteger,
    kReal,
    kText,
    kList,
    kTuple,
    kDict,
    // These are a number that only the template's renderer understands.
    kNamespace,
    kMacro,
    kFunction,
  };

  Value();
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(Value other) noexcept;
  ~Value();

  static Value none() { return handle(Kind::kNone, 0); }
  static Value boolean(bool value) { return handle(Kind::kBool, value ? 1 : 0); }
  static Value integer(int64_t value) { return handle(Kind::kInteger, value); }
  static Value handle(Kind kind, int64_t number);
  static Value real(double value);
  static Value text(MarkedText text);
  static Value text(std::string_view bytes, bool trusted = false) { return text(MarkedText(bytes, trusted)); }
  static Value list(std::vector<Value> items, Kind kind = Kind::kList);
  static Value dict(std::vector<Value> keys, std::vector<Value> items);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  // Neither undefined nor none.
  bool is_given() const { return kind_ > Kind::kNone; }
  bool is_whole() const { return is(Kind::kBool) || is(Kind::kInteger); }
  bool is_number() const { return is_whole() || is(Kind::kReal); }
  bool is_list() const { return is(Kind::kList) || is(Kind::kTuple); }
  bool is_true() const;

  // Each of these is 0 or empty for a value of another kind.
  int64_t integer() const { return is(Kind::kReal) ? 0 : number_; }
  double real() const;
  const MarkedText& marked() const;
  std::string_view text() const { return marked().bytes(); }
  // Those of a list, or the values of a dictionary.
  std::span<const Value> items() const;
  std::span<const Value> keys() const;
  // The last entry with that key, or an undefined value.
  const Value& operator[](std::string_view key) const;

  // About the bytes that it would take if it shared nothing.
  uint64_t weight() const;
  size_t depth() const;

  bool operator==(const Value& other) const;

 private:
  struct Parts;
  Value(Kind kind, Parts&& parts);
  const Parts& parts() const;

  Kind kind_ = Kind::kUndefined;
  int64_t number_ = 0;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace linnet::text
