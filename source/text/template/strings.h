// Python's string methods. Each byte of a result keeps its trust.
#pragma once

#include "text/template/evaluation.h"

namespace linnet::text {

// Where text starts and ends once those characters, or else white space, are stripped from it.
size_t stripped_start(std::string_view text, const Value& characters = {});
size_t stripped_end(std::string_view text, const Value& characters = {});

Value substring(Evaluation& evaluation, const MarkedText& text, size_t start, size_t end);
size_t count_characters(std::string_view text);

// A negative `most` is no limit. Without a separator, it splits at runs of white space.
Value split(Evaluation& evaluation, const MarkedText& text, const Value& separator, int64_t most);
Value replace(Evaluation& evaluation, const MarkedText& text, std::string_view part, const MarkedText& by,
              int64_t most);
Value join(Evaluation& evaluation, std::span<const Value> items, const MarkedText& separator);
Value indent(Evaluation& evaluation, const MarkedText& text, std::string_view margin, bool first, bool blank);

// Only the letters of ASCII change.
enum class LetterCase { kLower, kUpper, kCapitalized, kTitle };
Value in_case(Evaluation& evaluation, const MarkedText& text, LetterCase wanted);

}  // namespace linnet::text
