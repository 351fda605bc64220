#include <linnet/text_tokenizer.h>

#include <algorithm>

#include "base/status.h"
#include "text/json.h"
#include "text/loaded_tokenizer.h"
#include "text/template/template.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

// Some templates spell a special token from the role, as in "<|" + role + "|>".
constexpr std::string_view kTrustedRoles[] = {"system", "user", "assistant", "tool"};

Status check_text_size(uint64_t bytes) {
  if (bytes <= kLongestText) return {};
  return fail(ErrorCode::kInvalidArgument, "the text has {} bytes, but at most {} can be taken at once",
              bytes, kLongestText);
}

// The entries of a dictionary that is being made.
struct Entries {
  void add(std::string_view key, Value value) {
    keys.push_back(Value::text(key));
    values.push_back(std::move(value));
  }

  Status add_json(std::string_view what, std::string_view json) {
    if (json.empty()) return {};
    const Result<Value> parsed = parse_json(json);
    if (!parsed) return fail(ErrorCode::kInvalidArgument, "{}: {}", what, parsed.error().message());
    if (!parsed->is(Value::Kind::kDict))
      return fail(ErrorCode::kInvalidArgument, "{} must be a JSON object", what);
    keys.insert(keys.end(), parsed->keys().begin(), parsed->keys().end());
    values.insert(values.end(), parsed->items().begin(), parsed->items().end());
    return {};
  }

  Value finish() { return Value::dict(std::move(keys), std::move(values)); }

  std::vector<Value> keys;
  std::vector<Value> values;
};

// What transformers gives a template.
Result<Value> variables_of(const LoadedTokenizer& tokenizer, std::span<const Message> messages,
                           const TemplateOptions& options) {
  uint64_t bytes = options.variables.size();
  std::vector<Value> conversation;
  for (const Message& given : messages) {
    bytes += sizeof(Message) + given.role.size() + given.content.size() + given.fields.size();
    LINNET_TRY(check_text_size(bytes));
    Entries fields;
    fields.add("role", Value::text(given.role, std::ranges::count(kTrustedRoles, given.role) != 0));
    fields.add("content", Value::text(given.content));
    LINNET_TRY(fields.add_json(message("the fields of message {}", conversation.size()), given.fields));
    conversation.push_back(fields.finish());
  }

  Entries variables;
  const TokenizerSettings& settings = tokenizer.settings;
  for (const auto& [name, token] : {std::pair{"bos_token", settings.begin},
                                    {"eos_token", settings.end},
                                    {"unk_token", settings.unknown},
                                    {"pad_token", settings.padding}}) {
    if (token != kNoToken) variables.add(name, Value::text(tokenizer.table.spelling(token), true));
  }
  variables.add("tools", Value::none());
  variables.add("documents", Value::none());
  LINNET_TRY(variables.add_json("the template's variables", options.variables));
  variables.add("messages", Value::list(std::move(conversation)));
  variables.add("add_generation_prompt", Value::boolean(options.add_generation_prompt));
  return variables.finish();
}

Result<MarkedText> render(const LoadedTokenizer& tokenizer, std::span<const Message> messages,
                          const TemplateOptions& options) {
  if (tokenizer.chat_template.empty()) return fail(ErrorCode::kUnsupported, "the model has no chat template");
  LINNET_TRY(check_text_size(options.variables.size()));
  LINNET_ASSIGN(const Value variables, variables_of(tokenizer, messages, options));
  return render_template(tokenizer.chat_template, variables);
}

}  // namespace

Result<Tokenizer> Tokenizer::from_model(const Model& model) {
  return LoadedTokenizer::open(model.metadata(), std::make_shared<const Model>(model));
}

Result<Tokenizer> Tokenizer::load(const std::string& folder) {
  LINNET_ASSIGN(std::vector<MetadataEntry> metadata, read_tokenizer_folder(folder));
  return LoadedTokenizer::open(std::move(metadata));
}

size_t Tokenizer::size() const { return loaded_->table.size(); }
std::span<const Token> Tokenizer::end_tokens() const { return loaded_->settings.reply_ends; }
std::string_view Tokenizer::chat_template() const { return loaded_->chat_template; }

Result<Tokenizer> Tokenizer::with_chat_template(std::string_view source) const {
  LINNET_TRY(check_template(source));
  LoadedTokenizer copy = *loaded_;
  copy.chat_template = source;
  return std::move(copy).share();
}

Result<std::vector<Token>> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  LINNET_TRY(check_text_size(text.size()));
  const TokenizerSettings& settings = loaded_->settings;
  std::vector<Token> tokens;
  if (options.add_special && settings.rules.adds_begin && settings.begin != kNoToken)
    tokens.push_back(settings.begin);
  LINNET_TRY(loaded_->encode(MarkedText(text, options.parse_special), tokens));
  if (options.add_special && settings.rules.adds_end && settings.end != kNoToken)
    tokens.push_back(settings.end);
  return tokens;
}

Result<std::string> Tokenizer::decode(std::span<const Token> tokens, const DecodeOptions& options) const {
  LINNET_TRY(check_tokens(tokens, size()));
  std::string bytes;
  for (const Token token : tokens) loaded_->append_bytes(token, options.skip_special, bytes);
  if (loaded_->has_space_prefix() && bytes.starts_with(' ')) bytes.erase(0, 1);
  std::string text;
  append_repaired(text, bytes, false);
  return text;
}

Result<std::string> Tokenizer::render_chat(std::span<const Message> messages,
                                           const TemplateOptions& options) const {
  LINNET_ASSIGN(const MarkedText text, render(*loaded_, messages, options));
  return std::string(text.bytes());
}

Result<std::vector<Token>> Tokenizer::encode_chat(std::span<const Message> messages,
                                                  const TemplateOptions& options) const {
  LINNET_ASSIGN(const MarkedText text, render(*loaded_, messages, options));
  LINNET_TRY(check_text_size(text.size()));
  std::vector<Token> tokens;
  LINNET_TRY(loaded_->encode(text, tokens));
  return tokens;
}

}  // namespace linnet::text
