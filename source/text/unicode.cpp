// The tables come from the Unicode Character Database, through cmake/unicode.cmake.
#include "text/unicode.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

namespace linnet::text {
namespace {

// Three numbers of 21 bits, which sort by the first, then the second.
using Row = uint64_t;

constexpr char32_t kFieldMask = (1 << 21) - 1;
constexpr Row row(Row first, Row second, Row third) { return first << 42 | second << 21 | third; }
constexpr char32_t field(Row fields, int index) { return fields >> 21 * (2 - index) & kFieldMask; }

template <size_t kCount>
consteval std::array<Row, kCount> sorted(const Row (&rows)[kCount], bool first_goes_last = false) {
  std::array<Row, kCount> table = std::to_array(rows);
  if (first_goes_last) {
    for (Row& fields : table) fields = row(field(fields, 1), field(fields, 2), field(fields, 0));
  }
  std::sort(table.begin(), table.end());
  return table;
}

// The first and last character of a range, and its property.
constexpr auto kCategories = sorted({
#include <unicode/categories.inc>
});
constexpr auto kCombiningClasses = sorted({
#include <unicode/combining.inc>
});
constexpr auto kNeverComposed = sorted({
#include <unicode/excluded.inc>
});

// A character, and the one or two that it stands for.
constexpr Row kSingles[] = {
#include <unicode/singles.inc>
};
constexpr Row kPairs[] = {
#include <unicode/pairs.inc>
};
constexpr auto kPairsByParts = sorted(kPairs, true);

// The last row that is not above `most`, or 0.
Row row_up_to(std::span<const Row> table, Row most) {
  const auto after = std::ranges::upper_bound(table, most);
  return after == table.begin() ? 0 : after[-1];
}

uint32_t property(std::span<const Row> ranges, char32_t code) {
  const Row range = row_up_to(ranges, row(code, kFieldMask, kFieldMask));
  return code <= field(range, 1) ? field(range, 2) : 0;
}

// Hangul syllables are numbered by their leading consonant, vowel and optional trailing consonant.
constexpr char32_t kFirstSyllable = 0xAC00, kFirstLead = 0x1100, kFirstVowel = 0x1161, kNoTrail = 0x11A7;
constexpr char32_t kLeads = 19, kVowels = 21, kTrails = 28;

struct Mark {
  char32_t code;
  uint32_t combining_class;
  uint32_t position;

  bool operator<(const Mark& other) const {
    return std::pair(combining_class, position) < std::pair(other.combining_class, other.position);
  }
};

// Hangul syllables stay whole, because composing would only put them together again.
void decompose(char32_t code, std::vector<Mark>& marks) {
  for (const auto table : {std::span<const Row>(kPairs), std::span<const Row>(kSingles)}) {
    const Row parts = row_up_to(table, row(code, kFieldMask, kFieldMask));
    if (parts == 0 || field(parts, 0) != code) continue;
    decompose(field(parts, 1), marks);
    if (field(parts, 2) != 0) decompose(field(parts, 2), marks);
    return;
  }
  marks.push_back({code, property(kCombiningClasses, code), static_cast<uint32_t>(marks.size())});
}

// The character that two make, or 0.
char32_t compose(char32_t first, char32_t second) {
  if (first - kFirstLead < kLeads && second - kFirstVowel < kVowels)
    return kFirstSyllable + ((first - kFirstLead) * kVowels + second - kFirstVowel) * kTrails;
  const char32_t syllable = first - kFirstSyllable;
  if (syllable < kLeads * kVowels * kTrails && syllable % kTrails == 0 && second - kNoTrail - 1 < kTrails - 1)
    return first + second - kNoTrail;
  const Row found = row_up_to(kPairsByParts, row(first, second, kFieldMask));
  if (field(found, 0) != first || field(found, 1) != second) return 0;
  return property(kNeverComposed, field(found, 2)) != 0 ? 0 : field(found, 2);
}

}  // namespace

Category category_of(char32_t code) {
  if (code == ' ' || (code >= '\t' && code <= '\r')) return Category::kSpace;
  if ((code | 0x20) - 'a' < 26) return Category::kLetter;
  if (code < 0x80) return code - '0' < 10 ? Category::kNumber : Category::kOther;
  if (const uint32_t category = property(kCategories, code); category != 0)
    return category == 'L' ? Category::kLetter : Category::kNumber;
  constexpr std::u32string_view kOtherSpaces = U"\x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000";
  const bool is_space = (code >= 0x2000 && code <= 0x200A) || kOtherSpaces.find(code) != kOtherSpaces.npos;
  return is_space ? Category::kSpace : Category::kOther;
}

std::string composed(std::string_view text) {
  // Nothing below U+0300 changes, or changes its neighbours.
  if (std::ranges::all_of(text, [](uint8_t byte) { return byte < 0xCC; })) return std::string(text);

  std::vector<Mark> marks;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text, at);
    decompose(character.code, marks);
    at += character.size;
  }
  for (auto run = marks.begin(); run != marks.end();) {
    const auto end = std::ranges::find(run, marks.end(), 0U, &Mark::combining_class);
    if (end - run > 1) std::sort(run, end);
    run = end == marks.end() ? end : end + 1;
  }

  // A mark joins the last character of class 0, unless one of its own class or a higher one lies between.
  size_t kept = 0;
  Mark* starter = nullptr;
  for (const Mark mark : marks) {
    if (starter != nullptr) {
      const Mark& last = marks[kept - 1];
      const bool reaches = &last == starter || last.combining_class < mark.combining_class;
      if (const char32_t joined = reaches ? compose(starter->code, mark.code) : 0; joined != 0) {
        starter->code = joined;
        continue;
      }
    }
    if (mark.combining_class == 0) starter = &marks[kept];
    marks[kept++] = mark;
  }

  std::string result;
  for (const Mark& mark : std::span(marks).first(kept)) append_character(result, mark.code);
  return result;
}

}  // namespace linnet::text
