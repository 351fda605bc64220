#include "text/loaded_tokenizer.h"

#include <algorithm>

#include "base/memory.h"
#include "base/status.h"
#include "text/unicode.h"
#include "text/words.h"

namespace linnet::text {
namespace {

bool is_special(TokenKind kind) { return kind == TokenKind::kSpecial || kind == TokenKind::kUnknown; }
bool is_space(Character character) { return category_of(character.code) == Category::kSpace; }

void append_replaced(std::string& to, std::string_view text, std::string_view part, std::string_view by) {
  for (size_t at = text.find(part); at != text.npos; at = text.find(part)) {
    to.append(text.substr(0, at)).append(by);
    text.remove_prefix(at + part.size());
  }
  to += text;
}

bool needs_space(const TokenizerRules& rules, std::string_view text, bool is_first) {
  const bool is_missing = !text.starts_with(' ') && (rules.is_byte_level() || !text.starts_with(kSpaceMark));
  switch (rules.space_prefix) {
    case SpacePrefix::kNever: break;
    case SpacePrefix::kAlways: return true;
    case SpacePrefix::kIfMissing: return is_missing;
    case SpacePrefix::kFirstIfMissing: return is_missing && is_first;
  }
  return false;
}

}  // namespace

Result<Tokenizer> LoadedTokenizer::open(std::span<const MetadataEntry> metadata,
                                        std::shared_ptr<const void> owner) {
  const auto entry = [&](std::string_view key) { return find_metadata(metadata, key); };
  if (entry(kRulesKey).empty()) return fail(ErrorCode::kInvalidModel, "the model has no vocabulary");
  Result<TokenTable> table = TokenTable::open(entry(kSpellingsKey), entry(kTokensKey), entry(kMergesKey));
  if (!table) return at(kTokensKey, table.error());
  Result<TokenizerSettings> settings = settings_from_json(entry(kRulesKey), table->size());
  if (!settings) return at(kRulesKey, settings.error());

  LoadedTokenizer loaded;
  loaded.table = *std::move(table);
  loaded.settings = *std::move(settings);
  loaded.chat_template = entry(kTemplateKey);
  loaded.owner_ = std::move(owner);
  loaded.byte_tokens_.fill(kNoToken);
  for (Token token = 0; token < static_cast<Token>(loaded.table.size()); ++token) {
    const TokenKind kind = loaded.table.kind(token);
    const std::string_view spelling = loaded.table.spelling(token);
    if (kind == TokenKind::kByte) loaded.byte_tokens_[static_cast<uint8_t>(spelling[0])] = token;
    if ((kind == TokenKind::kAdded || is_special(kind)) && !spelling.empty())
      loaded.whole_tokens_.push_back(token);
  }
  std::ranges::sort(loaded.whole_tokens_, {},
                    [&](Token token) { return std::pair(loaded.table.spelling(token), token); });
  return std::move(loaded).share();
}

Result<Tokenizer> LoadedTokenizer::open(std::vector<MetadataEntry> metadata) {
  const auto owner = std::make_shared<const std::vector<MetadataEntry>>(std::move(metadata));
  return open(*owner, owner);
}

Tokenizer LoadedTokenizer::share() && {
  return Tokenizer(std::make_shared<LoadedTokenizer>(std::move(*this)));
}

// Each byte narrows the range of tokens that start as the text does.
Token LoadedTokenizer::longest_whole_token(const MarkedText& text, size_t at) const {
  Token longest = kNoToken;
  std::span<const Token> range = whole_tokens_;
  bool is_trusted = true;
  for (size_t size = 0; at + size < text.size(); ++size) {
    const auto next_byte = [&](Token token) {
      const std::string_view spelling = table.spelling(token);
      return size < spelling.size() ? static_cast<uint8_t>(spelling[size]) : -1;
    };
    range =
        std::ranges::equal_range(range, int{static_cast<uint8_t>(text.bytes()[at + size])}, {}, next_byte);
    if (range.empty()) break;
    is_trusted = is_trusted && text.trust()[at + size] != 0;
    if (table.spelling(range[0]).size() == size + 1 && (is_trusted || !is_special(table.kind(range[0]))))
      longest = range[0];
  }
  return longest;
}

void LoadedTokenizer::encode_plain(std::string_view text, bool is_first, WordEncoder& words,
                                   std::vector<Token>& tokens) const {
  if (text.empty()) return;
  const TokenizerRules& rules = settings.rules;
  const std::string normal = rules.composes ? composed(text) : std::string(text);
  const std::string_view space = rules.is_byte_level() ? " " : kSpaceMark;
  std::string spelled(needs_space(rules, normal, is_first) ? space : "");
  append_replaced(spelled, normal, " ", space);
  for (std::string_view rest = spelled; !rest.empty();) {
    const size_t size = first_word(rest, rules.splitting);
    words.encode(rest.substr(0, size), tokens);
    rest.remove_prefix(size);
  }
}

Status LoadedTokenizer::encode(const MarkedText& text, std::vector<Token>& tokens) const {
  LINNET_TRY(check_memory_available(uint64_t{48} * text.size()));
  const std::string_view bytes = text.bytes();
  WordEncoder words(table, settings, byte_tokens_);
  size_t start = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Token token = longest_whole_token(text, at);
    if (token == kNoToken) {
      ++at;
      continue;
    }
    const TokenRecord record = table.record(token);
    std::string_view before = bytes.substr(start, at - start);
    while (record.strips_left != 0 && !before.empty() && is_space(character_before(before, before.size())))
      before.remove_suffix(character_before(before, before.size()).size);
    encode_plain(before, start == 0, words, tokens);
    tokens.push_back(token);
    at += table.spelling(token).size();
    while (record.strips_right != 0 && at < bytes.size() && is_space(character_at(bytes, at)))
      at += character_at(bytes, at).size;
    start = at;
  }
  encode_plain(bytes.substr(start), start == 0, words, tokens);
  return {};
}

void LoadedTokenizer::append_bytes(Token token, bool skip_special, std::string& bytes) const {
  const TokenKind kind = table.kind(token);
  if (kind == TokenKind::kUnused || (skip_special && is_special(kind))) return;
  if (settings.rules.is_byte_level()) {
    bytes += table.spelling(token);
  } else {
    append_replaced(bytes, table.spelling(token), kSpaceMark, " ");
  }
}

Status check_tokens(std::span<const Token> tokens, size_t count) {
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= count)
      return fail(ErrorCode::kIndex, "token {} is out of range: there are {}", token, count);
  }
  return {};
}

}  // namespace linnet::text
