#include "convert/language/gguf_vocabulary.h"

#include <algorithm>

#include "text/vocabulary.h"

namespace linnet::language {
namespace {

using text::Token;
using text::TokenKind;
using text::Vocabulary;

// Many files give these as ordinary tokens. A template could then not spell them, or a message could, and no
// reply would end.
constexpr std::string_view kTurnMarks[] = {
    "<start_of_turn>",   "<end_of_turn>", "<|im_start|>", "<|im_end|>", "<|start_header_id|>",
    "<|end_header_id|>", "<|eot_id|>",    "<|eom_id|>",   "<|end|>",    "<|endoftext|>"};

Result<text::TokenizerRules> read_rules(Settings& settings) {
  const std::string_view model = settings.text("model");
  const std::string_view pre = settings.text("pre", "");
  LINNET_TRY(settings.status());
  LINNET_ASSIGN(text::TokenizerRules rules, text::rules_of_gguf(model, pre));
  rules.adds_begin = settings.flag("add_bos_token", rules.adds_begin);
  rules.adds_end = settings.flag("add_eos_token", rules.adds_end);
  if (constexpr std::string_view kPrefix = "add_space_prefix";
      settings.has(kPrefix) && !rules.is_byte_level())
    rules.space_prefix =
        settings.flag(kPrefix, false) ? text::SpacePrefix::kAlways : text::SpacePrefix::kNever;
  return rules;
}

Result<std::vector<Vocabulary::Entry>> read_tokens(Settings& settings) {
  const std::span<const std::string_view> spellings = settings.texts("tokens");
  const std::span<const double> scores = settings.numbers("scores");
  const std::vector<int64_t> kinds = settings.integers("token_type", static_cast<int64_t>(TokenKind::kNormal),
                                                       static_cast<int64_t>(TokenKind::kByte));
  for (const size_t count : {scores.size(), kinds.size()}) {
    if (count != 0 && count != spellings.size())
      return fail(ErrorCode::kInvalidModel, "it has {} tokens, but {} scores or types", spellings.size(),
                  count);
  }
  std::vector<Vocabulary::Entry> tokens(spellings.size());
  for (size_t i = 0; i < tokens.size(); ++i) {
    tokens[i].spelling = spellings[i];
    if (!kinds.empty()) tokens[i].kind = static_cast<TokenKind>(kinds[i]);
    if (std::ranges::count(kTurnMarks, spellings[i]) != 0) tokens[i].kind = TokenKind::kSpecial;
    if (!scores.empty()) tokens[i].score = static_cast<float>(scores[i]);
  }
  return tokens;
}

Result<std::vector<Vocabulary::Merge>> read_merges(Settings& settings) {
  const std::span<const std::string_view> pairs = settings.texts("merges");
  std::vector<Vocabulary::Merge> merges;
  merges.reserve(pairs.size());
  for (const std::string_view pair : pairs) {
    // The left part may be a space itself.
    const size_t space = pair.find(' ', 1);
    if (space == std::string_view::npos)
      return fail(ErrorCode::kInvalidModel, "the merge {} does not have two parts", Quoted{pair});
    merges.push_back({pair.substr(0, space), pair.substr(space + 1)});
  }
  return merges;
}

Result<Vocabulary> read_vocabulary(Settings& settings) {
  Vocabulary vocabulary;
  LINNET_ASSIGN(vocabulary.rules, read_rules(settings));
  LINNET_ASSIGN(vocabulary.tokens, read_tokens(settings));
  LINNET_ASSIGN(vocabulary.merges, read_merges(settings));

  // Some files give an absent token as -1, with or without a sign.
  const auto token = [&](std::string_view key, Token fallback = text::kNoToken) {
    const int64_t number = settings.integer(key, text::kNoToken, UINT32_MAX, fallback);
    return number < std::ssize(vocabulary.tokens) ? static_cast<Token>(number) : text::kNoToken;
  };
  // SentencePiece starts its vocabularies with these three.
  const bool has_usual_start = vocabulary.rules.splitting == text::Splitting::kSentencePiece;
  vocabulary.unknown = token("unknown_token_id", has_usual_start ? 0 : text::kNoToken);
  vocabulary.begin = token("bos_token_id", has_usual_start ? 1 : text::kNoToken);
  vocabulary.end = token("eos_token_id", has_usual_start ? 2 : text::kNoToken);
  vocabulary.padding = token("padding_token_id");
  for (const char* key : {"eot_token_id", "eom_token_id"}) {
    if (const Token end = token(key); end != text::kNoToken) vocabulary.other_ends.push_back(end);
  }
  settings.set_prefix("tokenizer.");
  vocabulary.chat_template = settings.text("chat_template", "");
  LINNET_TRY(settings.status());
  return vocabulary;
}

}  // namespace

Result<std::vector<MetadataEntry>> read_gguf_vocabulary(Settings& settings) {
  settings.set_prefix("tokenizer.ggml.");
  if (!settings.has("tokens")) return std::vector<MetadataEntry>();
  const Result<Vocabulary> vocabulary = read_vocabulary(settings);
  if (!vocabulary) return at("its vocabulary", vocabulary.error());
  return text::to_metadata(*vocabulary);
}

}  // namespace linnet::language
