// A vocabulary in the form in which a model stores it and an encoder uses it. docs/format.md has the layout.
//
// The arrays are read where they lie in the model's metadata, so opening one costs only a check and an index
// of the spellings. Merges need no index of their own. Two neighbours in a word are one stretch of text, so
// the token that they would make is found by its spelling, and each token lists the merges that make it.
#pragma once

#include <cstring>
#include <span>

#include "text/vocabulary.h"

namespace linnet::text {

inline constexpr std::string_view kRulesKey = "tokenizer.rules";
inline constexpr std::string_view kSpellingsKey = "tokenizer.spellings";
inline constexpr std::string_view kTokensKey = "tokenizer.tokens";
inline constexpr std::string_view kMergesKey = "tokenizer.merges";
inline constexpr std::string_view kTemplateKey = "tokenizer.chat_template";

// The value of that key, or nothing.
std::string_view find_metadata(std::span<const MetadataEntry> metadata, std::string_view key);

// A token's spelling and merges start where those of the token before it end.
struct TokenRecord {
  uint32_t spelling_end;
  uint32_t merges_end;
  TokenKind kind = TokenKind::kNormal;
  uint8_t strips_left;
  uint8_t strips_right;
  uint8_t reserved;
};

struct MergeRecord {
  // The lowest applies first.
  uint32_t rank;
  // The bytes of the left neighbour, or 0 for any. A token's merges are sorted by this.
  uint32_t left_size;
};

// All of a tokenizer but its arrays.
struct TokenizerSettings {
  TokenizerRules rules{};
  Token begin = kNoToken;
  Token end = kNoToken;
  Token unknown = kNoToken;
  Token padding = kNoToken;
  std::vector<Token> reply_ends{};
};

std::string settings_to_json(const TokenizerSettings& settings);
Result<TokenizerSettings> settings_from_json(std::string_view json, size_t token_count);

class TokenTable {
 public:
  static constexpr uint32_t kNoRank = UINT32_MAX;

  // Checks the arrays, and borrows them.
  static Result<TokenTable> open(std::string_view spellings, std::string_view tokens,
                                 std::string_view merges);

  size_t size() const { return tokens_.size() / sizeof(TokenRecord); }
  TokenRecord record(Token token) const { return read<TokenRecord>(tokens_, token); }
  TokenKind kind(Token token) const { return record(token).kind; }
  // A byte-level token is spelled in the bytes that it stands for.
  std::string_view spelling(Token token) const;

  // The token with that spelling, or kNoToken. Of several, it takes the one that plain text may become.
  Token find(std::string_view spelling) const;
  // The same, if plain text may become it.
  Token find_plain(std::string_view spelling) const;
  // The rank of the merge that makes `token` from a left neighbour of that size, or kNoRank.
  uint32_t merge_rank(Token token, size_t left_size) const;

 private:
  template <typename Record>
  static Record read(std::string_view array, size_t index) {
    Record record;
    std::memcpy(static_cast<void*>(&record), array.data() + index * sizeof(Record), sizeof(Record));
    return record;
  }

  TokenRecord record_before(Token token) const { return token == 0 ? TokenRecord{} : record(token - 1); }
  Status check() const;
  size_t slot_of(std::string_view spelling) const;

  std::string_view spellings_;
  std::string_view tokens_;
  std::string_view merges_;
  // A hash table with open addressing, at most half full.
  std::vector<Token> slots_;
  uint64_t seed_ = 0;
};

}  // namespace linnet::text
