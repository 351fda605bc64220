// Byte-pair encoding of one word.
//
// A word starts as its bytes or characters. The two neighbours whose merge has the lowest rank become one,
// leftmost first, until none can. The candidates wait in a heap, since a word may be a whole document.
#pragma once

#include <array>

#include "text/token_table.h"

namespace linnet::text {

// The token that spells each byte, for characters that have none of their own, or kNoToken.
using ByteTokens = std::array<Token, 256>;

// It borrows its arguments, and keeps its scratch space from word to word.
class WordEncoder {
 public:
  WordEncoder(const TokenTable& table, const TokenizerSettings& settings, const ByteTokens& byte_tokens)
      : table_(table), settings_(settings), byte_tokens_(byte_tokens) {}

  void encode(std::string_view word, std::vector<Token>& tokens);

 private:
  // Kept at the position of its first byte. One that was merged into its left neighbour has no size.
  struct Symbol {
    Token token = kNoToken;
    uint32_t size = 0;
    uint32_t previous = 0;
  };
  struct Candidate {
    uint32_t rank;
    uint32_t start;
    // Of both neighbours together. It tells whether either has changed since.
    uint32_t size;
    Token token;

    bool operator<(const Candidate& other) const {
      return rank != other.rank ? rank > other.rank : start > other.start;
    }
  };

  bool has_byte_tokens(std::string_view character) const;
  void split(std::string_view word);
  void consider(uint32_t start);
  void merge();
  void emit(std::vector<Token>& tokens) const;

  const TokenTable& table_;
  const TokenizerSettings& settings_;
  const ByteTokens& byte_tokens_;
  std::string word_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> candidates_;
};

}  // namespace linnet::text
