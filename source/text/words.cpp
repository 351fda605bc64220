#include "text/words.h"

#include <algorithm>

#include "text/unicode.h"

namespace linnet::text {
namespace {

using enum Category;

bool has(std::string_view text, size_t at, Category category) {
  return at < text.size() && category_of(character_at(text, at).code) == category;
}

// Where the run of at most `most` characters of a category ends.
size_t skip(std::string_view text, size_t at, Category category, size_t most = SIZE_MAX) {
  for (; at < text.size() && most > 0; --most) {
    const Character character = character_at(text, at);
    if (category_of(character.code) != category) break;
    at += character.size;
  }
  return at;
}

// 's|'t|'re|'ve|'m|'ll|'d, or 0.
size_t contraction(std::string_view text, bool in_any_case) {
  if (text[0] != '\'') return 0;
  text.remove_prefix(1);
  const auto same = [&](char given, char wanted) { return (in_any_case ? given | 0x20 : given) == wanted; };
  for (const std::string_view ending : {"s", "t", "re", "ve", "m", "ll", "d"}) {
    if (std::ranges::equal(text.substr(0, ending.size()), ending, same)) return 1 + ending.size();
  }
  return in_any_case && text.starts_with("\xC5\xBF") ? 3 : 0;  // The long s, whose capital is S.
}

// \s+(?!\S)|\s+, where the white space ends at `end`: its last character is left for the next word.
size_t spaces(std::string_view text, size_t end) {
  const size_t last = end - character_before(text, end).size;
  return end == text.size() || last == 0 ? end : last;
}

size_t gpt2_word(std::string_view text, bool digits_stand_apart) {
  if (const size_t size = contraction(text, false); size != 0) return size;
  if (digits_stand_apart && has(text, 0, kNumber)) return character_at(text, 0).size;
  const size_t start = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  const Category category = category_of(character_at(text, start).code);
  if (category != kSpace && !(digits_stand_apart && category == kNumber)) return skip(text, start, category);
  const size_t end = skip(text, 0, kSpace);
  return digits_stand_apart && has(text, end, kNumber) ? end : spaces(text, end);
}

size_t llama3_word(std::string_view text, size_t most_digits) {
  if (const size_t size = contraction(text, true); size != 0) return size;
  const Character first = character_at(text, 0);
  const Category category = category_of(first.code);
  if (category == kNumber) return skip(text, 0, kNumber, most_digits);
  const bool breaks_line = first.code == '\r' || first.code == '\n';
  if (category == kLetter || (!breaks_line && has(text, first.size, kLetter)))
    return skip(text, first.size, kLetter);
  if (category == kOther || (first.code == ' ' && has(text, 1, kOther)))
    return std::min(text.find_first_not_of("\r\n", skip(text, first.size, kOther)), text.size());
  const size_t end = skip(text, 0, kSpace);
  const size_t last_break = text.substr(0, end).find_last_of("\r\n");
  return last_break != text.npos ? last_break + 1 : spaces(text, end);
}

}  // namespace

size_t first_word(std::string_view text, Splitting splitting) {
  switch (splitting) {
    case Splitting::kSentencePiece: break;
    case Splitting::kSentencePieceWords: return std::min(text.find(kSpaceMark, 1), text.size());
    case Splitting::kGpt2: return gpt2_word(text, false);
    case Splitting::kSmolLm: return gpt2_word(text, true);
    case Splitting::kLlama3: return llama3_word(text, 3);
    case Splitting::kQwen2: return llama3_word(text, 1);
  }
  return text.size();
}

}  // namespace linnet::text
