// Builds the text of errors and reports: `message("{} has {} axes", Quoted{name}, rank)`.
//
// The arguments are type-erased, so a call costs a few stores however many messages the runtime has.
#pragma once

#include <linnet/data_type.h>
#include <linnet/shape.h>

#include <concepts>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

namespace linnet {

// A name from a model. It prints in quotes, escaped, and shortened if it is very long.
struct Quoted {
  std::string_view text;
};

// `text` with control characters and invalid UTF-8 written as \xNN, so that a terminal shows it as text.
std::string printable(std::string_view text);

class MessageArgument {
 public:
  template <std::integral T>
  MessageArgument(T value) : kind_(Kind::kInteger), integer_(static_cast<int64_t>(value)) {}
  MessageArgument(double value) : kind_(Kind::kReal), real_(value) {}
  MessageArgument(std::string_view text) : kind_(Kind::kText), text_(text) {}
  MessageArgument(const std::string& text) : MessageArgument(std::string_view(text)) {}
  MessageArgument(const char* text) : MessageArgument(std::string_view(text)) {}
  MessageArgument(DataType type) : MessageArgument(to_string(type)) {}
  MessageArgument(Quoted name) : kind_(Kind::kQuoted), text_(name.text) {}
  MessageArgument(std::span<const int64_t> list) : kind_(Kind::kList), list_(list) {}
  MessageArgument(const std::vector<int64_t>& list) : MessageArgument(std::span(list)) {}
  MessageArgument(const Shape& shape) : MessageArgument(std::span(shape.begin(), shape.end())) {}

  void append_to(std::string& text) const;

 private:
  enum class Kind { kInteger, kReal, kText, kQuoted, kList };

  Kind kind_;
  union {
    int64_t integer_;
    double real_;
    std::string_view text_;
    std::span<const int64_t> list_;
  };
};

std::string fill_pattern(const char* pattern, std::initializer_list<MessageArgument> arguments);

// Replaces each {} in `pattern` with the next argument.
template <typename... Arguments>
std::string message(const char* pattern, const Arguments&... arguments) {
  return fill_pattern(pattern, {arguments...});
}

}  // namespace linnet
