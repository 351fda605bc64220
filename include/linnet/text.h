// Generating text with a language model. These classes are in the library linnet::text.
//
//   auto model = linnet::text::LanguageModel::load("model.lnn");
//   auto generator = linnet::text::Generator::create(*model, {.context = 4096});
//   auto reply = generator->chat({{"user", "Why is the sky blue?"}}, {.temperature = 0.7f, .seed = 1},
//                                [](std::string_view piece) { return show(piece); });
//
// A LanguageModel is immutable: copies are cheap, and any number of threads may use one at once. A Generator
// belongs to one thread at a time (cancel is the exception), keeps its model alive, and stays usable after an
// error.
#pragma once

#include <linnet/session.h>
#include <linnet/text_tokenizer.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::text {

// A decoder and its tokenizer.
class LINNET_API LanguageModel {
 public:
  // Reads a .lnn file. For a GGUF file or a Hugging Face folder, pass what import_model returns to
  // from_model.
  static Result<LanguageModel> load(const std::string& path);
  static Result<LanguageModel> from_model(const Model& model);

  // The same model with another chat template, written in Jinja.
  Result<LanguageModel> with_chat_template(std::string_view source) const;

  const Model& model() const { return model_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }

 private:
  LanguageModel(Model model, Tokenizer tokenizer)
      : model_(std::move(model)), tokenizer_(std::move(tokenizer)) {}

  Model model_;
  Tokenizer tokenizer_;
};

// Later releases may append fields to these options, so set them by name.
struct GeneratorOptions {
  // The most tokens that prompt and reply may have together. 0 means as many as the model was trained
  // for, up to 8,192.
  size_t context = 0;
  SessionOptions session{};
};

// Each token is drawn after the penalty, the temperature, top-k, top-p and min-p, in that order.
struct ReplyOptions {
  // Divides the logits. 0 always takes the likeliest token.
  float temperature = 0;
  // Keeps the k likeliest tokens, or all if it is 0.
  int top_k = 0;
  // Keeps the fewest likeliest tokens whose probabilities add up to this.
  float top_p = 1;
  // Drops the tokens whose probability is below this share of the highest.
  float min_p = 0;
  // For each token that is in the context, divides a positive logit and multiplies a negative one.
  float repetition_penalty = 1;
  // The same seed, options and context give the same reply.
  uint64_t seed = 0;
  // 0 means no limit but the context.
  size_t max_tokens = 0;
  // The reply ends before the first of these texts.
  std::vector<std::string> stop{};
  // For chat: as TemplateOptions::variables.
  std::string variables{};
};

enum class StopReason {
  kEndOfText = 1,  // The model ended its turn.
  kStopText = 2,   // One of ReplyOptions::stop appeared.
  kMaxTokens = 3,
  kCallback = 4,  // The callback returned false.
};

struct Reply {
  std::string text{};
  // All that were drawn, with the one that ended the turn.
  std::vector<Token> tokens{};
  StopReason reason = StopReason::kEndOfText;
  size_t prompt_tokens = 0;
  // How many of the prompt's tokens were in the cache already.
  size_t cached_tokens = 0;
};

// Takes each piece of a reply as it appears, in whole UTF-8 characters, and returns whether to go on. It must
// not throw, and of the generator's functions it may call only cancel and the const ones.
using TextCallback = std::function<bool(std::string_view piece)>;

// One conversation: a session of the model, and the tokens that are in its cache.
class LINNET_API Generator {
 public:
  static Result<Generator> create(const LanguageModel& model, const GeneratorOptions& options = {});

  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  // Answers a conversation. Pass all of it each time: the start that is in the cache is not computed again.
  // If the prompt or the reply outgrows the context, this fails with kContextFull.
  Result<Reply> chat(std::span<const Message> messages, const ReplyOptions& options = {},
                     const TextCallback& callback = {});
  Result<Reply> chat(std::initializer_list<Message> messages, const ReplyOptions& options = {},
                     const TextCallback& callback = {}) {
    return chat(std::span(messages), options, callback);
  }

  // As chat, but continues a prompt of tokens, with no template.
  Result<Reply> complete(std::span<const Token> prompt, const ReplyOptions& options = {},
                         const TextCallback& callback = {});

  // Appends tokens to the context. If they do not fit, it fails with kContextFull and appends none.
  Status feed(std::span<const Token> tokens);
  // A score for each token that could come next, valid until the context changes. It is empty if nothing has
  // been fed since the start, an error in a run, or a rewind that dropped tokens.
  std::span<const float> logits() const;
  // Keeps only the first `length` tokens of the context.
  Status rewind(size_t length);

  // Makes the call in progress, if there is one, fail with kCancelled. Any thread may call this.
  void cancel();

  // Those in the context.
  std::span<const Token> tokens() const;
  // The most that it can hold.
  size_t context() const;
  const Session& session() const;

 private:
  class Impl;
  explicit Generator(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace linnet::text
