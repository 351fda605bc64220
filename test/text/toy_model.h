// Language models that are small enough to reason about.
#pragma once

#include <linnet/builder.h>
#include <linnet/text.h>

#include <string>
#include <vector>

#include "text/vocabulary.h"

namespace linnet::text {

inline constexpr Token kBegin = 0, kEnd = 1, kFirstWord = 2;

// A model that follows each word with the next, the last with kEnd, and a special token with the first word.
// "<0xE9>" is a byte. Its template writes the contents of the messages, and then kBegin.
inline Model reciting_model(const std::vector<std::string>& words) {
  Vocabulary vocabulary{
      .rules = {.splitting = Splitting::kSentencePiece, .space_prefix = SpacePrefix::kAlways},
      .tokens = {{"<s>", TokenKind::kSpecial}, {"</s>", TokenKind::kSpecial}},
      .begin = kBegin,
      .end = kEnd,
      .chat_template = "{% for m in messages %}{{ m.content }}{% endfor %}{{ bos_token }}"};
  for (const std::string& word : words)
    vocabulary.tokens.push_back({word, word.starts_with("<0x") ? TokenKind::kByte : TokenKind::kNormal});

  // Like Qwen's, it has more rows than tokens. The spare one always wins, and must never be drawn.
  const auto count = static_cast<int64_t>(vocabulary.tokens.size()), rows = count + 1;
  std::vector<float> table(rows * rows);
  for (int64_t token = 0; token < count; ++token) {
    table[token * rows + (token < kFirstWord ? kFirstWord : token + 1 < count ? token + 1 : kEnd)] = 1;
    table[token * rows + count] = 2;
  }

  Builder builder;
  const auto input = [&](const char* name, const Shape& shape) {
    return builder.input({.name = name, .type = DataType::kInt32, .shape = shape});
  };
  const TensorId tokens = input("tokens", {kAnySize});
  input("position", {});
  input("capacity", {});
  const TensorId last = builder.op("Gather", {tokens, input("logit_rows", {kAnySize})});
  builder.output("logits", builder.op("Gather", {builder.constant({std::span(table), {rows, rows}}), last}));
  const Result<std::vector<MetadataEntry>> metadata = to_metadata(vocabulary);
  for (const auto& [key, value] : *metadata) builder.metadata(key, value);
  builder.metadata("context_length", "300");
  return *builder.finish();
}

}  // namespace linnet::text
