#include "text/merging.h"

#include <algorithm>

#include "text/unicode.h"

namespace linnet::text {

void WordEncoder::encode(std::string_view word, std::vector<Token>& tokens) {
  const Token whole = settings_.rules.prefers_whole_words ? table_.find_plain(word) : kNoToken;
  if (whole != kNoToken) return tokens.push_back(whole);
  split(word);
  merge();
  emit(tokens);
}

bool WordEncoder::has_byte_tokens(std::string_view character) const {
  return std::ranges::all_of(character, [&](uint8_t byte) { return byte_tokens_[byte] != kNoToken; });
}

// What is dropped goes now, so that its neighbours can merge.
void WordEncoder::split(std::string_view word) {
  const bool drops = settings_.rules.unspelled == Unspelled::kDropped || settings_.unknown == kNoToken;
  word_.clear();
  symbols_.assign(word.size(), {});
  uint32_t previous = 0;
  while (!word.empty()) {
    const std::string_view unit =
        word.substr(0, settings_.rules.is_byte_level() ? 1 : character_at(word, 0).size);
    word.remove_prefix(unit.size());
    const Token token = table_.find_plain(unit);
    if (token == kNoToken && drops && !has_byte_tokens(unit)) continue;
    symbols_[word_.size()] = {token, static_cast<uint32_t>(unit.size()), previous};
    previous = static_cast<uint32_t>(word_.size());
    word_ += unit;
  }
}

void WordEncoder::consider(uint32_t start) {
  const uint32_t left_size = symbols_[start].size;
  if (start + left_size == word_.size()) return;
  const uint32_t size = left_size + symbols_[start + left_size].size;
  const Token token = table_.find_plain(std::string_view(word_).substr(start, size));
  const uint32_t rank = token == kNoToken ? TokenTable::kNoRank : table_.merge_rank(token, left_size);
  if (rank == TokenTable::kNoRank) return;
  candidates_.push_back({rank, start, size, token});
  std::push_heap(candidates_.begin(), candidates_.end());
}

void WordEncoder::merge() {
  for (uint32_t start = 0; start < word_.size(); start += symbols_[start].size) consider(start);
  while (!candidates_.empty()) {
    std::pop_heap(candidates_.begin(), candidates_.end());
    const Candidate best = candidates_.back();
    candidates_.pop_back();
    Symbol& left = symbols_[best.start];
    if (left.size == 0 || left.size >= best.size) continue;
    Symbol& right = symbols_[best.start + left.size];
    if (left.size + right.size != best.size) continue;

    right.size = 0;
    left.size = best.size;
    left.token = best.token;
    if (best.start + best.size < word_.size()) symbols_[best.start + best.size].previous = best.start;
    if (best.start > 0) consider(left.previous);
    consider(best.start);
  }
}

void WordEncoder::emit(std::vector<Token>& tokens) const {
  bool follows_unknown = false;
  for (uint32_t start = 0; start < word_.size(); start += symbols_[start].size) {
    const Symbol& symbol = symbols_[start];
    const std::string_view bytes = std::string_view(word_).substr(start, symbol.size);
    const bool is_unknown = symbol.token == kNoToken && !has_byte_tokens(bytes);
    if (symbol.token != kNoToken) {
      tokens.push_back(symbol.token);
    } else if (!is_unknown) {
      for (const uint8_t byte : bytes) tokens.push_back(byte_tokens_[byte]);
    } else if (!follows_unknown || settings_.rules.unspelled != Unspelled::kFusedUnknown) {
      tokens.push_back(settings_.unknown);
    }
    follows_unknown = is_unknown;
  }
}

}  // namespace linnet::text
