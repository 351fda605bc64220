// UTF-8, and what tokenizers need to know of characters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace linnet::text {

struct Character {
  char32_t code;
  // In bytes.
  size_t size;
};

// The character that starts at `at`, which must be inside the text. A byte that starts none is given as a
// surrogate, which append_character turns back into that byte. So damaged text survives the round trip.
Character character_at(std::string_view text, size_t at);
// The one that ends at `end`, which must be above 0.
Character character_before(std::string_view text, size_t end);
void append_character(std::string& text, char32_t code);

// Appends `bytes` with U+FFFD for each damaged sequence, and returns how many it took. If more may follow, it
// leaves a character that has only begun.
size_t append_repaired(std::string& text, std::string_view bytes, bool more_follow);

// What the regular expressions \p{L}, \p{N} and \s match.
enum class Category : uint8_t { kOther, kLetter, kNumber, kSpace };
Category category_of(char32_t code);

// Normal form C.
std::string composed(std::string_view text);

// The position of `part` at or after `from`, or npos. Unlike string_view::find, it takes linear time.
size_t find_text(std::string_view text, std::string_view part, size_t from = 0);

}  // namespace linnet::text
