// Cuts text into words, as the regular expressions of tokenizers do, in linear time.
#pragma once

#include <string_view>

#include "text/vocabulary.h"

namespace linnet::text {

// How SentencePiece spells a space: U+2581.
inline constexpr std::string_view kSpaceMark = "\xE2\x96\x81";

// The expressions that tokenizer.json files give for Splitting::kGpt2, kLlama3 and kQwen2.
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
    R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// The size in bytes of the first word of `text`, which must not be empty.
size_t first_word(std::string_view text, Splitting splitting);

}  // namespace linnet::text
