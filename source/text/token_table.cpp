#include "text/token_table.h"

#include <algorithm>
#include <bit>
#include <chrono>

#include "base/status.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace linnet::text {
namespace {

static_assert(sizeof(TokenRecord) == 12 && sizeof(MergeRecord) == 8);
static_assert(std::endian::native == std::endian::little);

// Which of the tokens that share a spelling is found. Plain text may become those above 0.
int precedence(TokenKind kind) { return kind == TokenKind::kNormal ? 2 : kind == TokenKind::kAdded ? 1 : 0; }

}  // namespace

std::string_view find_metadata(std::span<const MetadataEntry> metadata, std::string_view key) {
  const auto found = std::ranges::find(metadata, key, &MetadataEntry::key);
  return found == metadata.end() ? std::string_view() : found->value;
}

Result<TokenTable> TokenTable::open(std::string_view spellings, std::string_view tokens,
                                    std::string_view merges) {
  TokenTable table;
  table.spellings_ = spellings;
  table.tokens_ = tokens;
  table.merges_ = merges;
  LINNET_TRY(table.check());

  // With a fixed seed, a file could hold spellings that all collide.
  table.seed_ = std::chrono::steady_clock::now().time_since_epoch().count();
  table.slots_.assign(std::bit_ceil(2 * table.size()), kNoToken);
  for (Token token = 0; token < static_cast<Token>(table.size()); ++token) {
    Token& slot = table.slots_[table.slot_of(table.spelling(token))];
    if (slot == kNoToken || precedence(table.kind(token)) >= precedence(table.kind(slot))) slot = token;
  }
  return table;
}

Status TokenTable::check() const {
  if (size() == 0 || size() > kMostTokens || tokens_.size() % sizeof(TokenRecord) != 0)
    return fail(ErrorCode::kInvalidModel, "the list of tokens cannot have {} bytes", tokens_.size());
  TokenRecord last{};
  for (Token token = 0; token < static_cast<Token>(size()); ++token) {
    const TokenRecord next = record(token);
    if (next.spelling_end < last.spelling_end || next.spelling_end - last.spelling_end > kLongestToken ||
        next.merges_end < last.merges_end || next.kind < TokenKind::kNormal || next.kind > TokenKind::kByte ||
        (next.kind == TokenKind::kByte && next.spelling_end - last.spelling_end != 1)) {
      return fail(ErrorCode::kInvalidModel, "token {} is damaged", token);
    }
    last = next;
  }
  if (last.spelling_end != spellings_.size() ||
      uint64_t{last.merges_end} * sizeof(MergeRecord) != merges_.size())
    return fail(ErrorCode::kInvalidModel, "the tokens disagree with their spellings or merges");
  return {};
}

std::string_view TokenTable::spelling(Token token) const {
  const uint32_t start = record_before(token).spelling_end;
  return {spellings_.data() + start, record(token).spelling_end - start};
}

size_t TokenTable::slot_of(std::string_view wanted) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = XXH64(wanted.data(), wanted.size(), seed_) & mask;
  while (slots_[slot] != kNoToken && spelling(slots_[slot]) != wanted) slot = (slot + 1) & mask;
  return slot;
}

Token TokenTable::find(std::string_view spelling) const {
  return spelling.size() > kLongestToken ? kNoToken : slots_[slot_of(spelling)];
}

Token TokenTable::find_plain(std::string_view spelling) const {
  const Token token = find(spelling);
  return token != kNoToken && precedence(kind(token)) > 0 ? token : kNoToken;
}

uint32_t TokenTable::merge_rank(Token token, size_t left_size) const {
  for (uint32_t low = record_before(token).merges_end, high = record(token).merges_end; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    const auto merge = read<MergeRecord>(merges_, middle);
    if (merge.left_size == left_size || merge.left_size == 0) return merge.rank;
    if (merge.left_size < left_size) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return kNoRank;
}

}  // namespace linnet::text
