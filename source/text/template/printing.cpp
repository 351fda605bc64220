#include "text/template/printing.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "text/template/operators.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

// The fewest digits that give the number back. The locale's decimal point is written and read, but not kept.
std::string finite_text(double value) {
  char buffer[40];
  for (int decimals = 0; decimals <= 16; ++decimals) {
    std::snprintf(buffer, sizeof(buffer), "%.*e", decimals, std::abs(value));
    if (std::strtod(buffer, nullptr) == std::abs(value)) break;
  }
  std::string digits;
  const char* suffix = buffer;
  for (; *suffix != 'e'; ++suffix) {
    if (*suffix >= '0' && *suffix <= '9') digits += *suffix;
  }
  const long exponent = std::strtol(suffix + 1, nullptr, 10);
  if (exponent < -4 || exponent >= 16) {
    digits.insert(1, digits.size() > 1 ? "." : "").append(suffix);
  } else if (exponent < 0) {
    digits.insert(0, -exponent, '0').insert(1, ".");
  } else {
    digits.resize(std::max<size_t>(digits.size(), exponent + 2), '0');
    digits.insert(exponent + 1, ".");
  }
  return digits.insert(0, std::signbit(value) ? "-" : "");
}

// Writes Python's repr, or JSON if it has a style.
class Writer {
 public:
  Writer(Evaluation& evaluation, const JsonStyle* json) : evaluation_(evaluation), json_(json) {}

  std::string text;

  void write(const Value& value, size_t level = 0) {
    if (!evaluation_.spend_bytes(value.text().size())) return;
    switch (value.kind()) {
      case Kind::kNone: text += either("None", "null"); break;
      case Kind::kBool: text += value.is_true() ? either("True", "true") : either("False", "false"); break;
      case Kind::kInteger: text += message("{}", value.integer()); break;
      case Kind::kReal: write_real(value.real()); break;
      case Kind::kText: write_string(value.text()); break;
      case Kind::kList: write_items(value, "[]", level); break;
      case Kind::kTuple: write_items(value, either("()", "[]"), level); break;
      case Kind::kDict: write_items(value, "{}", level); break;
      default: evaluation_.fail("cannot write {}", describe(value));
    }
  }

 private:
  const char* either(const char* python, const char* json) const { return json_ != nullptr ? json : python; }

  void write_real(double value) {
    constexpr uint64_t kStepsPerNumber = 32;
    evaluation_.spend(kStepsPerNumber);
    if (std::isfinite(value)) {
      text += finite_text(value);
    } else {
      text += std::isnan(value) ? either("nan", "NaN")
              : value > 0       ? either("inf", "Infinity")
                                : either("-inf", "-Infinity");
    }
  }

  void write_escape(char letter, int digits, char32_t code) {
    evaluation_.spend();
    text += {'\\', letter};
    while (digits-- > 0) text += "0123456789abcdef"[code >> 4 * digits & 15];
  }

  void write_character(char32_t code, char quote) {
    constexpr std::u32string_view kEscaped = U"\n\r\t\\\b\f";
    const size_t escape = kEscaped.substr(0, json_ != nullptr ? 6 : 4).find(code);
    if (escape != kEscaped.npos || code == static_cast<char32_t>(quote)) {
      text += {'\\', escape != kEscaped.npos ? "nrt\\bf"[escape] : quote};
    } else if (json_ != nullptr && json_->only_ascii && code > 0xFFFF) {
      write_escape('u', 4, 0xD800 + ((code - 0x10000) >> 10));
      write_escape('u', 4, 0xDC00 + (code & 0x3FF));
    } else if (json_ != nullptr ? code < ' ' || (json_->only_ascii && code > '~') : is_invisible(code)) {
      const bool is_short = json_ == nullptr && code < 0x100;
      write_escape(is_short ? 'x' : 'u', is_short ? 2 : 4, code);
    } else {
      append_character(text, code);
    }
  }

  // The controls, spaces and common format characters, which Python's repr escapes.
  static bool is_invisible(char32_t code) {
    return code < ' ' || (code >= 0x7F && code <= 0xA0) || code == 0xAD ||
           (code >= 0x200B && code <= 0x200F) || code == 0xFEFF ||
           (code != ' ' && category_of(code) == Category::kSpace);
  }

  void write_string(std::string_view string) {
    const bool only_has_single = string.find('\'') != string.npos && string.find('"') == string.npos;
    const char quote = json_ != nullptr || only_has_single ? '"' : '\'';
    text += quote;
    for (size_t at = 0; at < string.size() && evaluation_.ok();) {
      const Character character = character_at(string, at);
      write_character(character.code, quote);
      at += character.size;
    }
    text += quote;
  }

  void break_line(size_t level) {
    if (json_ == nullptr || !json_->indent || !evaluation_.spend_bytes(level * (json_->indent->size() + 1)))
      return;
    text += '\n';
    while (level-- > 0) text += *json_->indent;
  }

  void write_key(const Value& key) {
    const char* quote = json_ != nullptr && !key.is(Kind::kText) ? "\"" : "";
    text += quote;
    write(key);
    text.append(quote).append(json_ != nullptr ? json_->after_key : ": ");
  }

  void write_items(const Value& value, const char* brackets, size_t level) {
    const std::span<const Value> keys = value.keys(), items = value.items();
    const bool sorts = json_ != nullptr && json_->sorts_keys && !keys.empty();
    const std::vector<size_t> order = sorts ? sorted_order(evaluation_, keys) : std::vector<size_t>();
    const size_t separators = json_ != nullptr ? json_->after_item.size() + json_->after_key.size() : 0;
    text += brackets[0];
    for (size_t i = 0; i < items.size() && evaluation_.spend_bytes(separators); ++i) {
      if (i > 0) text += json_ != nullptr ? json_->after_item : ", ";
      break_line(level + 1);
      if (!keys.empty()) write_key(keys[sorts ? order[i] : i]);
      write(items[sorts ? order[i] : i], level + 1);
    }
    if (brackets[0] == '(' && items.size() == 1) text += ',';
    if (!items.empty()) break_line(level);
    text += brackets[1];
  }

  Evaluation& evaluation_;
  const JsonStyle* json_;
};

}  // namespace

void print(Evaluation& evaluation, const Value& value, MarkedText& to) {
  if (value.is(Kind::kText) || value.is(Kind::kUndefined)) {
    if (evaluation.spend_bytes(value.text().size())) to.append(value.marked());
    return;
  }
  Writer writer(evaluation, nullptr);
  writer.write(value);
  to.append(writer.text);
}

Value as_text(Evaluation& evaluation, const Value& value) {
  if (value.is(Kind::kText)) return value;
  MarkedText text;
  print(evaluation, value, text);
  return evaluation.made(Value::text(std::move(text)));
}

Value as_json(Evaluation& evaluation, const Value& value, const JsonStyle& style) {
  Writer writer(evaluation, &style);
  writer.write(value);
  return evaluation.made(Value::text(writer.text));
}

}  // namespace linnet::text
