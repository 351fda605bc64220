// What a Tokenizer shares with its copies.
#pragma once

#include <memory>

#include "text/merging.h"
#include "text/value.h"

namespace linnet::text {

// In bytes: of a text to encode, and of all that a template is given.
inline constexpr size_t kLongestText = size_t{1} << 26;

class LoadedTokenizer {
 public:
  // `owner` keeps the metadata alive.
  static Result<Tokenizer> open(std::span<const MetadataEntry> metadata, std::shared_ptr<const void> owner);
  static Result<Tokenizer> open(std::vector<MetadataEntry> metadata);
  static const LoadedTokenizer& of(const Tokenizer& tokenizer) { return *tokenizer.loaded_; }
  Tokenizer share() &&;

  // Appends the tokens of `text`. A special token is found only where all its bytes are trusted.
  Status encode(const MarkedText& text, std::vector<Token>& tokens) const;

  // Appends the bytes that a token stands for, which need not be whole characters.
  void append_bytes(Token token, bool skip_special, std::string& bytes) const;
  // Whether a space at the start of decoded text is one that encoding put there.
  bool has_space_prefix() const {
    return !settings.rules.is_byte_level() && settings.rules.space_prefix != SpacePrefix::kNever;
  }

  TokenTable table;
  TokenizerSettings settings;
  std::string chat_template;

 private:
  Token longest_whole_token(const MarkedText& text, size_t at) const;
  void encode_plain(std::string_view text, bool is_first, WordEncoder& words,
                    std::vector<Token>& tokens) const;

  std::shared_ptr<const void> owner_;
  ByteTokens byte_tokens_{};
  // Those that are found before text is split: the added and the special ones, sorted by spelling.
  std::vector<Token> whole_tokens_;
};

// Fails with kIndex if a token is not below `count`.
Status check_tokens(std::span<const Token> tokens, size_t count);

}  // namespace linnet::text
