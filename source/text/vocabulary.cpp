// Brings a vocabulary into the form of token_table.h.
#include "text/vocabulary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "base/memory.h"
#include "base/status.h"
#include "text/token_table.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

// Files often name only the token that ends a document, though their models end a turn with one of these.
constexpr const char* kUsualEnds[] = {"<|im_end|>",    "<|eot_id|>",      "<|eom_id|>", "<end_of_turn>",
                                      "<|endoftext|>", "<|end_of_text|>", "<|end|>"};

// The byte that each character of GPT-2's alphabet stands for, or -1. A byte that prints in Latin-1 is its
// own character, and the others follow from U+0100.
constexpr auto kAlphabet = [] {
  std::array<int16_t, 324> bytes{};
  size_t next = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = -1;
    bytes[prints ? byte : next++] = byte;
  }
  return bytes;
}();

// Appends what a spelling stands for. It appends nothing, and returns false, if that is not in the alphabet.
bool append_plain(std::string& bytes, std::string_view spelling, bool is_byte_level) {
  if (!is_byte_level) {
    bytes += spelling;
    return true;
  }
  const size_t start = bytes.size();
  for (size_t at = 0; at < spelling.size();) {
    const Character character = character_at(spelling, at);
    if (character.code >= kAlphabet.size() || kAlphabet[character.code] < 0) {
      bytes.resize(start);
      return false;
    }
    bytes += static_cast<char>(kAlphabet[character.code]);
    at += character.size;
  }
  return true;
}

// Appends the byte of "<0x0A>".
bool append_byte(std::string& bytes, std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return false;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return false;
  bytes += static_cast<char>(byte);
  return true;
}

// Higher scores get lower ranks.
uint32_t rank_of_score(float score) {
  const auto bits = std::bit_cast<uint32_t>(score + 0.0f);
  return bits >> 31 != 0 ? bits : ~bits & INT32_MAX;
}

template <typename Record>
std::string_view bytes_of(const std::vector<Record>& records) {
  return {reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record)};
}

struct Arrays {
  std::string spellings;
  std::vector<TokenRecord> tokens;
  std::vector<MergeRecord> merges;
};

Status add_tokens(const Vocabulary& vocabulary, Arrays& arrays) {
  arrays.tokens.reserve(vocabulary.tokens.size());
  for (const Vocabulary::Entry& entry : vocabulary.tokens) {
    const size_t start = arrays.spellings.size();
    TokenKind kind = entry.kind;
    bool is_valid = kind >= TokenKind::kNormal && kind <= TokenKind::kByte;
    if (kind == TokenKind::kByte) {
      is_valid = append_byte(arrays.spellings, entry.spelling);
    } else if (kind == TokenKind::kNormal) {
      if (!append_plain(arrays.spellings, entry.spelling, vocabulary.rules.is_byte_level()))
        kind = TokenKind::kUnused;
    } else {
      arrays.spellings += entry.spelling;
    }
    if (!is_valid) {
      return fail(ErrorCode::kInvalidModel, "token {}, {}, cannot be of type {}", arrays.tokens.size(),
                  Quoted{entry.spelling}, static_cast<int>(kind));
    }
    if (arrays.spellings.size() - start > kLongestToken) {
      return fail(ErrorCode::kUnsupported, "token {} has more than {} bytes", arrays.tokens.size(),
                  kLongestToken);
    }
    arrays.tokens.push_back({.spelling_end = static_cast<uint32_t>(arrays.spellings.size()),
                             .kind = kind,
                             .strips_left = entry.strips_left,
                             .strips_right = entry.strips_right});
  }
  return {};
}

void add_merges_by_score(const Vocabulary& vocabulary, Arrays& arrays) {
  arrays.merges.reserve(arrays.tokens.size());
  for (size_t i = 0; i < arrays.tokens.size(); ++i) {
    arrays.merges.push_back({rank_of_score(vocabulary.tokens[i].score), 0});
    arrays.tokens[i].merges_end = static_cast<uint32_t>(i + 1);
  }
}

Status add_listed_merges(const Vocabulary& vocabulary, const TokenTable& table, Arrays& arrays) {
  // The token, the size of its left part and the rank, packed so that they sort in that order.
  constexpr int kRankBits = std::bit_width(kMostMerges), kSizeBits = std::bit_width(kLongestToken);
  std::vector<uint64_t> keys;
  keys.reserve(vocabulary.merges.size());
  std::string joined;
  for (const auto& [left, right] : vocabulary.merges) {
    joined.clear();
    const bool is_byte_level = vocabulary.rules.is_byte_level();
    const size_t left_size = append_plain(joined, left, is_byte_level) ? joined.size() : 0;
    append_plain(joined, right, is_byte_level);
    const Token token = left_size == 0 || left_size == joined.size() ? kNoToken : table.find(joined);
    if (token == kNoToken) {
      return fail(ErrorCode::kInvalidModel, "merge {}, of {} and {}, makes no token", keys.size(),
                  Quoted{left}, Quoted{right});
    }
    keys.push_back((static_cast<uint64_t>(token) << kSizeBits | left_size) << kRankBits | keys.size());
  }
  if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);

  arrays.merges.reserve(keys.size());
  size_t next = 0;
  for (size_t token = 0; token < arrays.tokens.size(); ++token) {
    for (; next < keys.size() && keys[next] >> (kSizeBits + kRankBits) == token; ++next) {
      // Of a merge that is listed twice, the later counts.
      if (next + 1 < keys.size() && keys[next] >> kRankBits == keys[next + 1] >> kRankBits) continue;
      arrays.merges.push_back({static_cast<uint32_t>(keys[next] % (1 << kRankBits)),
                               static_cast<uint32_t>((keys[next] >> kRankBits) % (1 << kSizeBits))});
    }
    arrays.tokens[token].merges_end = static_cast<uint32_t>(arrays.merges.size());
  }
  return {};
}

TokenizerSettings settings_of(const Vocabulary& vocabulary, const TokenTable& table) {
  std::vector<Token> ends = vocabulary.other_ends;
  ends.push_back(vocabulary.end);
  for (const char* spelling : kUsualEnds) {
    const Token token = table.find(spelling);
    if (token != kNoToken && table.kind(token) == TokenKind::kSpecial) ends.push_back(token);
  }
  std::erase(ends, kNoToken);
  std::ranges::sort(ends);
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  return {vocabulary.rules,   vocabulary.begin,   vocabulary.end,
          vocabulary.unknown, vocabulary.padding, std::move(ends)};
}

Status check_sizes(const Vocabulary& vocabulary) {
  if (vocabulary.tokens.empty()) return fail(ErrorCode::kInvalidModel, "the vocabulary has no tokens");
  if (vocabulary.tokens.size() > kMostTokens || vocabulary.merges.size() > kMostMerges) {
    return fail(ErrorCode::kUnsupported, "a vocabulary may have at most {} tokens and {} merges", kMostTokens,
                kMostMerges);
  }
  uint64_t bytes = 64 * (uint64_t{vocabulary.tokens.size()} + vocabulary.merges.size());
  for (const Vocabulary::Entry& entry : vocabulary.tokens) bytes += 3 * uint64_t{entry.spelling.size()};
  return check_memory_available(bytes);
}

}  // namespace

Result<std::vector<MetadataEntry>> to_metadata(const Vocabulary& vocabulary) {
  LINNET_TRY(check_sizes(vocabulary));
  Arrays arrays;
  LINNET_TRY(add_tokens(vocabulary, arrays));
  LINNET_ASSIGN(const TokenTable table, TokenTable::open(arrays.spellings, bytes_of(arrays.tokens), {}));
  std::string settings = settings_to_json(settings_of(vocabulary, table));
  LINNET_TRY(settings_from_json(settings, table.size()));
  if (vocabulary.merges.empty() && vocabulary.rules.merges_by_score) {
    add_merges_by_score(vocabulary, arrays);
  } else {
    LINNET_TRY(add_listed_merges(vocabulary, table, arrays));
  }

  std::vector<MetadataEntry> entries;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) entries.push_back({std::string(key), std::string(value)});
  };
  add(kRulesKey, settings);
  add(kSpellingsKey, arrays.spellings);
  add(kTokensKey, bytes_of(arrays.tokens));
  add(kMergesKey, bytes_of(arrays.merges));
  add(kTemplateKey, vocabulary.chat_template);
  return entries;
}

}  // namespace linnet::text
