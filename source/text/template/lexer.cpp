#include "text/template/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "text/template/strings.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

using Type = Lexeme::Type;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kWordCharacters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Every line ends in \n, but the last.
std::string with_plain_lines(std::string_view source) {
  std::string plain;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) plain += source[i] == '\r' ? '\n' : source[i];
  }
  if (plain.ends_with('\n')) plain.pop_back();
  return plain;
}

class Lexer {
 public:
  Lexer(std::string_view source, Evaluation& evaluation) : rest_(source), evaluation_(evaluation) {}

  std::vector<Lexeme> run() {
    while (!rest_.empty() && evaluation_.ok()) {
      text();
      if (accept("{#")) {
        comment();
      } else if (!rest_.empty()) {
        tag();
      }
    }
    add(Type::kEnd, {});
    return std::move(lexemes_);
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    evaluation_.line += static_cast<int>(std::ranges::count(taken, '\n'));
    if (!taken.empty()) starts_line_ = taken.back() == '\n';
    return taken;
  }

  bool accept(std::string_view text) { return rest_.starts_with(text) && !take(text.size()).empty(); }
  void skip_spaces() { take(stripped_start(rest_)); }
  void add(Type type, std::string_view text) {
    lexemes_.push_back({type, evaluation_.line, std::string(text)});
  }
  char peek(size_t at) const { return at < rest_.size() ? rest_[at] : '\0'; }

  // Up to the next tag or comment.
  void text() {
    size_t end = rest_.find('{');
    while (end != rest_.npos && peek(end + 1) != '{' && peek(end + 1) != '%' && peek(end + 1) != '#')
      end = rest_.find('{', end + 1);
    const bool started_line = starts_line_;
    std::string_view kept = take(end);
    if (peek(2) == '-') {
      kept = kept.substr(0, stripped_end(kept));
    } else if (!rest_.empty() && peek(1) != '{' && peek(2) != '+') {
      const size_t line_start = kept.rfind('\n') + 1;
      if ((line_start > 0 || started_line) && stripped_end(kept) <= line_start)
        kept = kept.substr(0, line_start);
    }
    if (!kept.empty()) add(Type::kText, kept);
  }

  // Takes `closer`, with its sign and the white space that goes with it.
  bool close(std::string_view closer) {
    const bool trims = closer != "}}";
    const char sign = peek(0) == '-' || (trims && peek(0) == '+') ? peek(0) : '\0';
    if (!rest_.substr(sign != '\0' ? 1 : 0).starts_with(closer)) return false;
    take(sign != '\0' ? 3 : 2);
    if (sign == '-') skip_spaces();
    if (sign == '\0' && trims) accept("\n");
    return true;
  }

  void comment() {
    if (!accept("-")) accept("+");
    while (!rest_.empty()) {
      if (close("#}")) return;
      take(1);
    }
    evaluation_.fail("a comment does not end");
  }

  void tag() {
    const std::string_view closer = peek(1) == '{' ? "}}" : "%}";
    add(Type::kSymbol, take(2));
    if (!accept("-")) accept("+");
    int open_braces = 0;
    for (skip_spaces(); evaluation_.ok() && (open_braces > 0 || !close(closer)); skip_spaces()) {
      open_braces += peek(0) == '{' ? 1 : peek(0) == '}' ? -1 : 0;
      if (rest_.empty()) {
        evaluation_.fail("a tag does not end");
      } else if (peek(0) == '"' || peek(0) == '\'') {
        string();
      } else if (kDigits.find(peek(0)) != kDigits.npos) {
        number();
      } else if (kWordCharacters.find(peek(0)) != kWordCharacters.npos) {
        add(Type::kWord, take(rest_.find_first_not_of(kWordCharacters)));
      } else {
        const auto starts = [&](const char* symbol) { return rest_.starts_with(symbol); };
        const bool is_pair = std::ranges::any_of(std::array{"==", "!=", "<=", ">=", "//", "**"}, starts);
        add(Type::kSymbol, take(is_pair ? 2 : character_at(rest_, 0).size));
      }
    }
    add(Type::kSymbol, closer);
  }

  void number() {
    const auto digits_end = [&](size_t at) {
      return std::min(rest_.find_first_not_of(kDigits, at), rest_.size());
    };
    size_t end = digits_end(0);
    // In `a.0.1`, both numbers are indices.
    const bool is_index = lexemes_.back().type == Type::kSymbol && lexemes_.back().text == ".";
    if (!is_index && peek(end) == '.' && digits_end(end + 1) > end + 1) end = digits_end(end + 1);
    const size_t exponent = end + (peek(end + 1) == '-' || peek(end + 1) == '+' ? 2 : 1);
    if ((peek(end) | 0x20) == 'e' && digits_end(exponent) > exponent) end = digits_end(exponent);
    add(Type::kNumber, take(end));
  }

  void string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote) && evaluation_.ok()) {
      if (rest_.empty()) {
        evaluation_.fail("a string does not end");
      } else if (accept("\\")) {
        escape(text);
      } else {
        text += take(1);
      }
    }
    add(Type::kString, text);
  }

  // Python's escapes. An unknown one keeps its backslash.
  void escape(std::string& text) {
    constexpr std::string_view kLetters = "abfnrtv\\'\"", kMeanings = "\a\b\f\n\r\t\v\\'\"";
    const char letter = peek(0);
    const size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (const size_t found = kLetters.find(letter); found != kLetters.npos) {
      text += kMeanings[found];
      take(1);
    } else if (hex_digits != 0 || (letter >= '0' && letter <= '7')) {
      const std::string_view digits = hex_digits != 0 ? rest_.substr(1, hex_digits) : rest_.substr(0, 3);
      uint32_t code = 0;
      const char* end =
          std::from_chars(digits.data(), digits.data() + digits.size(), code, hex_digits != 0 ? 16 : 8).ptr;
      if (end < digits.data() + hex_digits || code > 0x10FFFF || code - 0xD800 < 0x800)
        evaluation_.fail("a string has a wrong escape");
      append_character(text, code);
      take(end - rest_.data());
    } else if (!accept("\n")) {
      text += '\\';
    }
  }

  std::string_view rest_;
  Evaluation& evaluation_;
  bool starts_line_ = true;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> split_template(std::string_view source, Evaluation& evaluation) {
  return Lexer(with_plain_lines(source), evaluation).run();
}

}  // namespace linnet::text
