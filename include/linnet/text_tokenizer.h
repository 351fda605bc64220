// Turning text and conversations into a language model's tokens, and tokens into text. This is in the library
// linnet::text.
//
// A Tokenizer is immutable. Copies are cheap and share everything, and any number of threads may use one at
// once. All text is UTF-8.
#pragma once

#include <linnet/model.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::text {

class LoadedTokenizer;

// A position in the vocabulary.
using Token = int32_t;

// Later releases may append fields to these structs.
struct Message {
  // Usually "system", "user", "assistant" or "tool".
  std::string role{};
  std::string content{};
  // Empty, or a JSON object of other fields that the template reads, such as "tool_calls".
  std::string fields{};
};

struct EncodeOptions {
  // Whether to add the tokens that the model expects around a document, such as the one that begins it.
  bool add_special = false;
  // Whether the spelling of a special token, such as "<|im_end|>", stands for that token. Leave this off for
  // text that others wrote.
  bool parse_special = false;
};

struct DecodeOptions {
  bool skip_special = false;
};

struct TemplateOptions {
  // Whether to end with the opening of the assistant's turn.
  bool add_generation_prompt = true;
  // Empty, or a JSON object of other variables that the template reads, such as "tools" or "enable_thinking".
  std::string variables{};
};

class LINNET_API Tokenizer {
 public:
  // Reads the vocabulary and the chat template in a model's metadata.
  static Result<Tokenizer> from_model(const Model& model);
  // Reads tokenizer.json and the files that go with it in a Hugging Face folder.
  static Result<Tokenizer> load(const std::string& folder);

  // The number of tokens.
  size_t size() const;
  // Those that end a reply.
  std::span<const Token> end_tokens() const;
  // The source of the chat template, or nothing if the model has none.
  std::string_view chat_template() const;

  // The same tokenizer with another chat template, written in Jinja.
  Result<Tokenizer> with_chat_template(std::string_view source) const;

  Result<std::vector<Token>> encode(std::string_view text, const EncodeOptions& options = {}) const;
  // Bytes that make no whole character become U+FFFD.
  Result<std::string> decode(std::span<const Token> tokens, const DecodeOptions& options = {}) const;

  // What the chat template makes of a conversation.
  Result<std::string> render_chat(std::span<const Message> messages,
                                  const TemplateOptions& options = {}) const;
  // The tokens of that text. Only what the template itself wrote can become a special token.
  Result<std::vector<Token>> encode_chat(std::span<const Message> messages,
                                         const TemplateOptions& options = {}) const;

 private:
  friend class LoadedTokenizer;
  explicit Tokenizer(std::shared_ptr<const LoadedTokenizer> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<const LoadedTokenizer> loaded_;
};

}  // namespace linnet::text
