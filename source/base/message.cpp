#include "base/message.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

namespace linnet {
namespace {

constexpr size_t kLongestName = 200;
constexpr size_t kLongestList = 16;

// Controls, line separators and the marks that change the direction of text.
bool is_control(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// The length of the printable UTF-8 character that `text` starts with, or 0 if it starts with none.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return is_control(lead) ? 0 : 1;
  const size_t length = lead >= 0xF8 ? 0 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC0 ? 2 : 0;
  if (length == 0 || length > text.size()) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr uint32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool valid = code >= kLeastOfLength[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF);
  return valid && !is_control(code) ? length : 0;
}

template <typename T>
void append_formatted(std::string& text, const char* format, T value) {
  char buffer[32];
  std::snprintf(buffer, sizeof buffer, format, value);
  text += buffer;
}

void append_integer(std::string& text, long long value) {
  char digits[32];
  text.append(digits, std::to_chars(digits, std::end(digits), value).ptr - digits);
}

// Values that a rewrite or a builder has made have no name, and nor have the nodes of some models.
void append_name(std::string& text, std::string_view name) {
  if (name.empty()) {
    text += "(unnamed)";
    return;
  }
  text += '"';
  text += printable(name.substr(0, kLongestName));
  text += name.size() > kLongestName ? "...\"" : "\"";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) append_formatted(result, "\\x%02x", static_cast<uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

void MessageArgument::append_to(std::string& text) const {
  switch (kind_) {
    case Kind::kInteger: return append_integer(text, integer_);
    case Kind::kReal: return append_formatted(text, "%g", real_);
    case Kind::kText: text += text_; return;
    case Kind::kQuoted: return append_name(text, text_);
    case Kind::kList:
      text += '[';
      for (size_t i = 0; i < list_.size() && i < kLongestList; ++i) {
        if (i > 0) text += ',';
        append_integer(text, list_[i]);
      }
      text += list_.size() > kLongestList ? ",...]" : "]";
      return;
  }
}

std::string fill_pattern(const char* pattern, std::initializer_list<MessageArgument> arguments) {
  constexpr size_t kUsualArgument = 12;
  std::string_view rest = pattern;
  std::string text;
  text.reserve(rest.size() + kUsualArgument * (std::max<size_t>(arguments.size(), 1) - 1));
  for (const MessageArgument& argument : arguments) {
    const size_t hole = rest.find("{}");
    if (hole == std::string_view::npos) break;
    text += rest.substr(0, hole);
    argument.append_to(text);
    rest.remove_prefix(hole + 2);
  }
  text += rest;
  return text;
}

}  // namespace linnet
