#include "text/template/strings.h"

#include <algorithm>

#include "text/template/printing.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

// Python also counts the four separators of ASCII.
bool is_space(char32_t code) {
  return category_of(code) == Category::kSpace || (code >= 0x1C && code <= 0x1F);
}

bool is_stripped(std::string_view text, size_t at, Character character, const Value& characters) {
  if (!characters.is_given()) return is_space(character.code);
  return find_text(characters.text(), text.substr(at, character.size)) != text.npos;
}

}  // namespace

size_t stripped_start(std::string_view text, const Value& characters) {
  size_t start = 0;
  while (start < text.size() && is_stripped(text, start, character_at(text, start), characters))
    start += character_at(text, start).size;
  return start;
}

size_t stripped_end(std::string_view text, const Value& characters) {
  size_t end = text.size();
  while (end > 0) {
    const Character last = character_before(text, end);
    if (!is_stripped(text, end - last.size, last, characters)) break;
    end -= last.size;
  }
  return end;
}

Value substring(Evaluation& evaluation, const MarkedText& text, size_t start, size_t end) {
  MarkedText part;
  if (start < end) part.append(text, start, end - start);
  return evaluation.made(Value::text(std::move(part)));
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; at < text.size(); at += character_at(text, at).size) ++count;
  return count;
}

Value split(Evaluation& evaluation, const MarkedText& marked, const Value& separator, int64_t most) {
  if (separator.is_given() && separator.text().empty())
    return evaluation.fail("cannot split at an empty text");
  const std::string_view text = marked.bytes();
  std::vector<Value> parts;
  for (size_t start = 0; evaluation.ok(); most -= most > 0 ? 1 : 0) {
    size_t end = start;
    if (separator.is_given()) {
      end = std::min(find_text(text, separator.text(), start), text.size());
    } else {
      end = start += stripped_start(text.substr(start));
      if (start == text.size()) break;
      while (end < text.size() && !is_space(character_at(text, end).code))
        end += character_at(text, end).size;
    }
    if (most == 0) end = text.size();
    parts.push_back(substring(evaluation, marked, start, end));
    if (end == text.size()) break;
    start = end + separator.text().size();
  }
  return evaluation.made(Value::list(std::move(parts)));
}

Value replace(Evaluation& evaluation, const MarkedText& marked, std::string_view part, const MarkedText& by,
              int64_t most) {
  const std::string_view text = marked.bytes();
  MarkedText result;
  size_t copied = 0;
  for (size_t from = 0; most != 0 && evaluation.spend_bytes(by.size()); most -= most > 0 ? 1 : 0) {
    const size_t found = find_text(text, part, from);
    if (found == text.npos) break;
    result.append(marked, copied, found - copied);
    result.append(by);
    from = copied = found + part.size();
    if (part.empty()) from += found < text.size() ? character_at(text, found).size : 1;
  }
  result.append(marked, copied);
  return evaluation.made(Value::text(std::move(result)));
}

Value join(Evaluation& evaluation, std::span<const Value> items, const MarkedText& separator) {
  MarkedText result;
  for (const Value& item : items) {
    if (&item != items.data() && evaluation.spend_bytes(separator.size())) result.append(separator);
    print(evaluation, item, result);
  }
  return evaluation.made(Value::text(std::move(result)));
}

Value indent(Evaluation& evaluation, const MarkedText& marked, std::string_view margin, bool first,
             bool blank) {
  const std::string_view text = marked.bytes();
  MarkedText result;
  for (size_t start = 0; evaluation.spend_bytes(margin.size());) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    if (start == 0 ? first : blank || end > start) result.append(margin);
    result.append(marked, start, end - start);
    if (end == text.size()) break;
    result.append("\n");
    start = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  return evaluation.made(Value::text(std::move(result)));
}

Value in_case(Evaluation& evaluation, const MarkedText& marked, LetterCase wanted) {
  MarkedText result;
  bool follows_letter = false;
  for (size_t i = 0; i < marked.size(); ++i) {
    char byte = marked.bytes()[i];
    const bool is_letter = (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
    const bool is_upper = wanted == LetterCase::kUpper || (wanted == LetterCase::kCapitalized && i == 0) ||
                          (wanted == LetterCase::kTitle && !follows_letter);
    if (is_letter) byte = static_cast<char>(is_upper ? byte & ~0x20 : byte | 0x20);
    result.append({&byte, 1}, marked.trust()[i] != 0);
    follows_letter = is_letter || (byte & 0x80) != 0;
  }
  return evaluation.made(Value::text(std::move(result)));
}

}  // namespace linnet::text
