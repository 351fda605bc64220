// A decoder keeps no length of its own: each run says where its tokens stand. So the list of tokens here is
// all that says what the cache holds, and rewinding only shortens that list.
#include <linnet/text.h>

#include <algorithm>
#include <atomic>
#include <charconv>

#include "base/function_ref.h"
#include "base/status.h"
#include "text/loaded_tokenizer.h"
#include "text/reply_stream.h"
#include "text/sampler.h"
#include "text/unicode.h"

namespace linnet::text {
namespace {

constexpr size_t kLongestDefaultContext = 8192;

constexpr std::string_view kInputs[] = {"tokens", "position", "capacity", "logit_rows"};

Status check_decoder(const Model& model) {
  const std::span<const TensorInfo> outputs = model.outputs();
  if (std::ranges::equal(model.inputs(), kInputs, {}, &TensorInfo::name) && !outputs.empty() &&
      outputs[0].type == DataType::kFloat32) {
    return {};
  }
  return fail(
      ErrorCode::kInvalidModel,
      "this is not a language model, which takes tokens, position, capacity and logit_rows, and gives "
      "float32 logits");
}

Result<size_t> context_of(const Model& model, size_t wanted) {
  const std::string_view stated = find_metadata(model.metadata(), "context_length");
  int32_t longest = INT32_MAX;
  std::from_chars(stated.data(), stated.data() + stated.size(), longest);
  if (longest <= 0) return fail(ErrorCode::kInvalidModel, "the model's context_length is {}", longest);
  if (wanted == 0) return std::min<size_t>(longest, kLongestDefaultContext);
  if (wanted <= INT32_MAX) return wanted;
  return fail(ErrorCode::kInvalidArgument, "a context can hold at most {} tokens", INT32_MAX);
}

// A prompt is fed in runs of at most this many tokens.
size_t chunk_length_of(const Model& model) {
  constexpr size_t kUsual = 128;
  constexpr size_t kLongest = 1024;
  const std::string_view stated = find_metadata(model.metadata(), "chunk_length");
  size_t length = kUsual;
  std::from_chars(stated.data(), stated.data() + stated.size(), length);
  return std::clamp<size_t>(length, 1, kLongest);
}

// A model may have rows for more tokens than its vocabulary, or for fewer.
size_t token_count(const LanguageModel& model) {
  const std::optional<Shape>& shape = model.model().outputs()[0].shape;
  const bool is_stated = shape && shape->rank() == 2 && (*shape)[1] > 0;
  return is_stated ? static_cast<size_t>((*shape)[1]) : model.tokenizer().size();
}

Status check_options(const ReplyOptions& options) {
  for (const std::string& stop : options.stop) {
    std::string repaired;
    append_repaired(repaired, stop, false);
    if (stop.empty() || stop != repaired)
      return fail(ErrorCode::kInvalidArgument, "the stop text {} is empty or not UTF-8", Quoted{stop});
  }
  return check_sampling(options);
}

}  // namespace

Result<LanguageModel> LanguageModel::load(const std::string& path) {
  LINNET_ASSIGN(const Model model, Model::load(path));
  Result<LanguageModel> loaded = from_model(model);
  if (!loaded) return at(printable(path), loaded.error());
  return loaded;
}

Result<LanguageModel> LanguageModel::from_model(const Model& model) {
  LINNET_TRY(check_decoder(model));
  LINNET_ASSIGN(Tokenizer tokenizer, Tokenizer::from_model(model));
  return LanguageModel(model, std::move(tokenizer));
}

Result<LanguageModel> LanguageModel::with_chat_template(std::string_view source) const {
  LINNET_ASSIGN(Tokenizer tokenizer, tokenizer_.with_chat_template(source));
  return LanguageModel(model_, std::move(tokenizer));
}

class Generator::Impl {
 public:
  Impl(LanguageModel language_model, size_t tokens_at_most)
      : model(std::move(language_model)), context(tokens_at_most) {
    tokens.reserve(std::min(context, kLongestDefaultContext));
  }

  // Runs the body of a public function that changes the context.
  Status call(FunctionRef<Status()> body) {
    if (is_in_call_) return fail(ErrorCode::kInvalidArgument, "a callback cannot change its own generator");
    is_in_call_ = true;
    cancelled.store(false, std::memory_order_relaxed);
    Status status = body();
    is_in_call_ = false;
    return status;
  }

  std::span<const float> logits() const {
    return outputs_ ? (*outputs_)[0].as<float>() : std::span<const float>();
  }

  void rewind(size_t length) {
    if (length == tokens.size()) return;
    tokens.resize(length);
    outputs_.reset();
  }

  Status check_room(size_t length) const {
    if (length <= context) return {};
    return fail(ErrorCode::kContextFull, "the context is full: it holds {} tokens, and {} are needed",
                context, length);
  }

  // Puts tokens after the first `kept`. After a failure, the chunks that were done stay in the context.
  Status feed(size_t kept, std::span<const Token> given) {
    LINNET_TRY(check_room(kept + given.size()));
    waiting_.assign(given.begin(), given.end());  // They may be a view of `tokens`.
    rewind(kept);
    for (std::span<const Token> fresh = waiting_; !fresh.empty();) {
      const std::span<const Token> chunk = fresh.first(std::min(fresh.size(), chunk_length));
      fresh = fresh.subspan(chunk.size());
      LINNET_TRY(run(chunk, fresh.empty()));
      tokens.insert(tokens.end(), chunk.begin(), chunk.end());
    }
    return {};
  }

  // With `starts_text`, the reply is a text of its own rather than the rest of the prompt's.
  Status generate(std::span<const Token> prompt, bool starts_text, const ReplyOptions& options,
                  const TextCallback& callback, Reply& reply) {
    LINNET_TRY(check_options(options));
    LINNET_TRY(feed_prompt(prompt, reply));
    const LoadedTokenizer& tokenizer = LoadedTokenizer::of(model.tokenizer());
    const auto show = [&](std::string_view piece) { return piece.empty() || !callback || callback(piece); };
    ReplyStream stream(options.stop);
    bool drops_space = starts_text && tokenizer.has_space_prefix();
    std::string bytes;
    while (true) {
      const std::span<const float> known = logits().first(std::min(logits().size(), tokenizer.table.size()));
      LINNET_ASSIGN(const Token token, sampler_.draw(known, tokens, options));
      reply.tokens.push_back(token);
      if (std::ranges::count(tokenizer.settings.reply_ends, token) != 0) break;

      bytes.clear();
      tokenizer.append_bytes(token, true, bytes);
      if (!bytes.empty() && std::exchange(drops_space, false) && bytes[0] == ' ') bytes.erase(0, 1);
      if (!show(stream.add(bytes))) {
        reply.reason = StopReason::kCallback;
        break;
      }
      if (stream.has_stopped()) break;
      if (reply.tokens.size() == options.max_tokens) {
        reply.reason = StopReason::kMaxTokens;
        break;
      }
      if (Status status = feed(tokens.size(), {&token, 1}); !status) {
        if (status.error().code() == ErrorCode::kContextFull) show(stream.finish());
        return status;
      }
    }
    if (reply.reason != StopReason::kCallback) show(stream.finish());
    if (stream.has_stopped()) reply.reason = StopReason::kStopText;
    reply.text = std::move(stream).take_text();
    return {};
  }

  const LanguageModel model;
  const size_t context;
  const size_t chunk_length = chunk_length_of(model.model());
  std::atomic<bool> cancelled = false;
  std::optional<Session> session;
  std::vector<Token> tokens;

 private:
  Status run(std::span<const Token> chunk, bool wants_logits) {
    const auto position = static_cast<int32_t>(tokens.size()), capacity = static_cast<int32_t>(context);
    const auto count = static_cast<int32_t>(chunk.size()), last = count - 1, rows = wants_logits ? 1 : 0;
    outputs_.reset();
    LINNET_ASSIGN(Outputs outputs, session->run({{{}, {chunk, {count}}},
                                                 {{}, {std::span(&position, 1), {}}},
                                                 {{}, {std::span(&capacity, 1), {}}},
                                                 {{}, {std::span(&last, rows), {rows}}}}));
    if (wants_logits) outputs_ = std::move(outputs);
    return {};
  }

  // Keeps the longest start of the prompt that the cache has, and feeds the rest.
  Status feed_prompt(std::span<const Token> prompt, Reply& reply) {
    if (prompt.empty()) return fail(ErrorCode::kInvalidArgument, "the prompt has no tokens");
    LINNET_TRY(check_tokens(prompt, token_count(model)));
    const size_t shared = std::ranges::mismatch(prompt, tokens).in1 - prompt.begin();
    const bool has_logits = shared == tokens.size() && outputs_.has_value();
    reply.prompt_tokens = prompt.size();
    reply.cached_tokens = shared == prompt.size() && !has_logits ? shared - 1 : shared;
    return feed(reply.cached_tokens, prompt.subspan(reply.cached_tokens));
  }

  std::optional<Outputs> outputs_;
  std::vector<Token> waiting_;
  Sampler sampler_;
  bool is_in_call_ = false;
};

Result<Generator> Generator::create(const LanguageModel& model, const GeneratorOptions& options) {
  LINNET_ASSIGN(const size_t context, context_of(model.model(), options.context));
  auto impl = std::make_unique<Impl>(model, context);
  // Session::cancel would be lost between two runs.
  SessionOptions session_options = options.session;
  session_options.should_cancel = [&cancelled = impl->cancelled, also = options.session.should_cancel] {
    return cancelled.load(std::memory_order_relaxed) || (also && also());
  };
  LINNET_ASSIGN(impl->session, Session::create(model.model(), session_options));
  return Generator(std::move(impl));
}

Generator::Generator(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

Result<Reply> Generator::chat(std::span<const Message> messages, const ReplyOptions& options,
                              const TextCallback& callback) {
  Reply reply;
  LINNET_TRY(impl_->call([&]() -> Status {
    LINNET_ASSIGN(const std::vector<Token> prompt,
                  impl_->model.tokenizer().encode_chat(messages, {.variables = options.variables}));
    return impl_->generate(prompt, true, options, callback, reply);
  }));
  return reply;
}

Result<Reply> Generator::complete(std::span<const Token> prompt, const ReplyOptions& options,
                                  const TextCallback& callback) {
  Reply reply;
  LINNET_TRY(impl_->call([&] { return impl_->generate(prompt, false, options, callback, reply); }));
  return reply;
}

Status Generator::feed(std::span<const Token> tokens) {
  return impl_->call([&]() -> Status {
    LINNET_TRY(check_tokens(tokens, token_count(impl_->model)));
    const size_t length = impl_->tokens.size();
    Status status = impl_->feed(length, tokens);
    if (!status) impl_->rewind(length);
    return status;
  });
}

Status Generator::rewind(size_t length) {
  return impl_->call([&]() -> Status {
    if (length > impl_->tokens.size()) {
      return fail(ErrorCode::kInvalidArgument, "cannot rewind to {} tokens: the context has {}", length,
                  impl_->tokens.size());
    }
    impl_->rewind(length);
    return {};
  });
}

void Generator::cancel() { impl_->cancelled.store(true, std::memory_order_relaxed); }
std::span<const float> Generator::logits() const { return impl_->logits(); }
std::span<const Token> Generator::tokens() const { return impl_->tokens; }
size_t Generator::context() const { return impl_->context; }
const Session& Generator::session() const { return *impl_->session; }

}  // namespace linnet::text
