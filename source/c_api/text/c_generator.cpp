// The C functions for language models and generators.
#include "c_api/session_options.h"
#include "c_api/text/handles.h"

using namespace linnet;
using namespace linnet::c_api;
using namespace linnet::text;

struct linnet_language_model {
  LanguageModel model;
};

struct linnet_generator {
  Generator generator;
  Reply reply{};
};

namespace {

static_assert(LINNET_STOP_END_OF_TEXT == static_cast<int>(StopReason::kEndOfText));
static_assert(LINNET_STOP_STOP_TEXT == static_cast<int>(StopReason::kStopText));
static_assert(LINNET_STOP_MAX_TOKENS == static_cast<int>(StopReason::kMaxTokens));
static_assert(LINNET_STOP_CALLBACK == static_cast<int>(StopReason::kCallback));

Status read_options(const linnet_reply_options* given, ReplyOptions& options, TextCallback& callback) {
  if (given == nullptr) return {};
  LINNET_TRY(check_struct(given));
  options = {.temperature = given->temperature,
             .top_k = given->top_k,
             .top_p = given->top_p == 0 ? 1 : given->top_p,
             .min_p = given->min_p,
             .repetition_penalty = given->repetition_penalty == 0 ? 1 : given->repetition_penalty,
             .seed = given->seed,
             .max_tokens = given->max_tokens,
             .variables = std::string(text_or_empty(given->variables))};
  LINNET_ASSIGN(const auto stops, array(given->stop, given->stop_count, "stop"));
  for (const char* stop : stops) options.stop.emplace_back(text_or_empty(stop));
  if (given->callback != nullptr) {
    callback = [function = given->callback, user_data = given->user_data](std::string_view piece) {
      return function(user_data, piece.data(), piece.size());
    };
  }
  return {};
}

Status answer(linnet_generator& generator, const linnet_reply_options* given, linnet_reply* reply,
              FunctionRef<Result<Reply>(const ReplyOptions&, const TextCallback&)> generate) {
  if (reply != nullptr) LINNET_TRY(check_struct(reply));
  ReplyOptions options;
  TextCallback callback;
  LINNET_TRY(read_options(given, options, callback));
  LINNET_ASSIGN(generator.reply, generate(options, callback));
  if (reply == nullptr) return {};
  const Reply& kept = generator.reply;
  *reply = {.size = reply->size,
            .text = kept.text.c_str(),
            .bytes = kept.text.size(),
            .tokens = kept.tokens.data(),
            .token_count = kept.tokens.size(),
            .reason = static_cast<linnet_stop_reason>(kept.reason),
            .prompt_tokens = kept.prompt_tokens,
            .cached_tokens = kept.cached_tokens};
  return {};
}

template <typename T>
Status store_array(std::span<const T> items, const T** data, size_t* count) {
  *data = items.data();
  return store_count(items.size(), count);
}

}  // namespace

linnet_status linnet_language_model_load(const char* path, linnet_language_model** language_model) {
  return call(__func__, {path, language_model},
              [&] { return hand_over_new(LanguageModel::load(path), language_model); });
}

linnet_status linnet_language_model_from_model(const linnet_model* model,
                                               linnet_language_model** language_model) {
  return call(__func__, {model, language_model},
              [&] { return hand_over_new(LanguageModel::from_model(model->model), language_model); });
}

linnet_status linnet_language_model_with_chat_template(const linnet_language_model* language_model,
                                                       const char* source, linnet_language_model** changed) {
  return call(__func__, {language_model, source, changed},
              [&] { return hand_over_new(language_model->model.with_chat_template(source), changed); });
}

void linnet_language_model_free(linnet_language_model* language_model) { delete language_model; }

linnet_status linnet_language_model_tokenizer(const linnet_language_model* language_model,
                                              linnet_tokenizer** tokenizer) {
  return call(__func__, {language_model, tokenizer},
              [&] { return hand_over_new(Result<Tokenizer>(language_model->model.tokenizer()), tokenizer); });
}

linnet_status linnet_generator_create(const linnet_language_model* language_model,
                                      const linnet_generator_options* options, linnet_generator** generator) {
  return call(__func__, {language_model, generator}, [&]() -> Status {
    GeneratorOptions converted;
    if (options != nullptr) {
      LINNET_TRY(check_struct(options));
      converted.context = options->context;
      LINNET_ASSIGN(converted.session, session_options(options->session));
    }
    return hand_over_new(Generator::create(language_model->model, converted), generator);
  });
}

void linnet_generator_free(linnet_generator* generator) { delete generator; }

linnet_status linnet_generator_chat(linnet_generator* generator, const linnet_message* messages, size_t count,
                                    const linnet_reply_options* options, linnet_reply* reply) {
  return call(__func__, {generator}, [&]() -> Status {
    LINNET_ASSIGN(const auto conversation, from_c(messages, count));
    return answer(*generator, options, reply,
                  [&](const ReplyOptions& converted, const TextCallback& callback) {
                    return generator->generator.chat(conversation, converted, callback);
                  });
  });
}

linnet_status linnet_generator_complete(linnet_generator* generator, const linnet_token* prompt, size_t count,
                                        const linnet_reply_options* options, linnet_reply* reply) {
  return call(__func__, {generator}, [&]() -> Status {
    LINNET_ASSIGN(const auto tokens, array(prompt, count, "the prompt"));
    return answer(*generator, options, reply,
                  [&](const ReplyOptions& converted, const TextCallback& callback) {
                    return generator->generator.complete(tokens, converted, callback);
                  });
  });
}

linnet_status linnet_generator_feed(linnet_generator* generator, const linnet_token* tokens, size_t count) {
  return call(__func__, {generator}, [&]() -> Status {
    LINNET_ASSIGN(const auto given, array(tokens, count, "tokens"));
    return generator->generator.feed(given);
  });
}

linnet_status linnet_generator_rewind(linnet_generator* generator, size_t length) {
  return call(__func__, {generator}, [&] { return generator->generator.rewind(length); });
}

linnet_status linnet_generator_cancel(linnet_generator* generator) {
  return call(__func__, {generator}, [&] {
    generator->generator.cancel();
    return Status();
  });
}

linnet_status linnet_generator_logits(const linnet_generator* generator, const float** logits,
                                      size_t* count) {
  return call(__func__, {generator, logits, count},
              [&] { return store_array(generator->generator.logits(), logits, count); });
}

linnet_status linnet_generator_tokens(const linnet_generator* generator, const linnet_token** tokens,
                                      size_t* count) {
  return call(__func__, {generator, tokens, count},
              [&] { return store_array(generator->generator.tokens(), tokens, count); });
}

linnet_status linnet_generator_context(const linnet_generator* generator, size_t* count) {
  return call(__func__, {generator, count},
              [&] { return store_count(generator->generator.context(), count); });
}
