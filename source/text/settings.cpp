// A tokenizer's settings as JSON, and as GGUF files name them.
#include <algorithm>
#include <utility>

#include "base/status.h"
#include "text/json.h"
#include "text/token_table.h"

namespace linnet::text {
namespace {

// In the order of their enums.
constexpr const char* kSplittings[] = {"sentencepiece", "sentencepiece_words", "gpt2", "smollm", "llama3",
                                       "qwen2"};
constexpr const char* kSpacePrefixes[] = {"never", "always", "if_missing", "first_if_missing"};
constexpr const char* kUnspelled[] = {"dropped", "unknown", "fused_unknown"};

constexpr std::pair<const char*, bool TokenizerRules::*> kFlags[] = {
    {"composes", &TokenizerRules::composes},
    {"prefers_whole_words", &TokenizerRules::prefers_whole_words},
    {"adds_begin", &TokenizerRules::adds_begin},
    {"adds_end", &TokenizerRules::adds_end},
};
constexpr std::pair<const char*, Token TokenizerSettings::*> kRoles[] = {
    {"begin", &TokenizerSettings::begin},
    {"end", &TokenizerSettings::end},
    {"unknown", &TokenizerSettings::unknown},
    {"padding", &TokenizerSettings::padding},
};

template <typename Enum>
Status read_choice(const Value& json, const char* key, std::span<const char* const> names, Enum& choice) {
  const auto found = std::find(names.begin(), names.end(), json[key].text());
  if (found == names.end())
    return fail(ErrorCode::kUnsupported, "the {} {} is not supported", key, Quoted{json[key].text()});
  choice = static_cast<Enum>(found - names.begin());
  return {};
}

Result<Token> read_token(const Value& value, const char* role, size_t token_count) {
  if (!value.is(Value::Kind::kInteger) || static_cast<uint64_t>(value.integer()) >= token_count) {
    return fail(ErrorCode::kInvalidModel, "the {} token, {}, is not among the vocabulary's {}", role,
                value.integer(), token_count);
  }
  return static_cast<Token>(value.integer());
}

}  // namespace

std::string settings_to_json(const TokenizerSettings& settings) {
  const TokenizerRules& rules = settings.rules;
  std::string json = message(R"("splitting": "{}", "space_prefix": "{}", "unspelled": "{}")",
                             kSplittings[static_cast<int>(rules.splitting)],
                             kSpacePrefixes[static_cast<int>(rules.space_prefix)],
                             kUnspelled[static_cast<int>(rules.unspelled)]);
  for (const auto& [key, flag] : kFlags)
    json += message(R"(, "{}": {})", key, rules.*flag ? "true" : "false");
  for (const auto& [key, role] : kRoles) {
    if (settings.*role != kNoToken) json += message(R"(, "{}": {})", key, settings.*role);
  }
  std::string ends;
  for (const Token token : settings.reply_ends) ends += message(ends.empty() ? "{}" : ", {}", token);
  return "{" + json + message(R"(, "reply_ends": [{}])", ends) + "}";
}

Result<TokenizerSettings> settings_from_json(std::string_view text, size_t token_count) {
  LINNET_ASSIGN(const Value json, parse_json(text));
  TokenizerSettings settings;
  LINNET_TRY(read_choice(json, "splitting", kSplittings, settings.rules.splitting));
  LINNET_TRY(read_choice(json, "space_prefix", kSpacePrefixes, settings.rules.space_prefix));
  LINNET_TRY(read_choice(json, "unspelled", kUnspelled, settings.rules.unspelled));
  for (const auto& [key, flag] : kFlags) settings.rules.*flag = json[key].is_true();
  for (const auto& [key, role] : kRoles) {
    if (!json[key].is_given()) continue;
    LINNET_ASSIGN(settings.*role, read_token(json[key], key, token_count));
  }
  for (const Value& end : json["reply_ends"].items()) {
    LINNET_ASSIGN(settings.reply_ends.emplace_back(), read_token(end, "end", token_count));
  }
  return settings;
}

Result<TokenizerRules> rules_of_gguf(std::string_view model, std::string_view pre) {
  if (model == "llama") {
    return TokenizerRules{.splitting = Splitting::kSentencePiece,
                          .space_prefix = SpacePrefix::kAlways,
                          .unspelled = Unspelled::kFusedUnknown,
                          .merges_by_score = true,
                          .adds_begin = true};
  }
  if (model != "gpt2") {
    return fail(ErrorCode::kUnsupported, R"(the tokenizer {} is not supported; "llama" and "gpt2" are)",
                Quoted{model});
  }
  if (pre == "gpt-2") return TokenizerRules{.splitting = Splitting::kGpt2};
  if (pre == "smollm") return TokenizerRules{.splitting = Splitting::kSmolLm};
  if (pre == "llama-bpe" || pre == "llama3" || pre == "llama-v3")
    return TokenizerRules{.splitting = Splitting::kLlama3, .prefers_whole_words = true, .adds_begin = true};
  if (pre == "smaug-bpe") return TokenizerRules{.splitting = Splitting::kLlama3};
  if (pre == "qwen2" || pre == "deepseek-r1-qwen")
    return TokenizerRules{.splitting = Splitting::kQwen2, .composes = true};
  // A file that does not say how its text is split was most likely made with the pattern that came first.
  if (pre.empty() || pre == "default") return TokenizerRules{.splitting = Splitting::kGpt2};
  return fail(ErrorCode::kUnsupported,
              R"(the pre-tokenizer {} is not supported; "gpt-2", "smollm", "llama-bpe" and "qwen2" are)",
              Quoted{pre});
}

}  // namespace linnet::text
