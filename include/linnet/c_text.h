// Tokenizers and the generation of text from C. These functions are in the library linnet::text.
//
// The rules of c_api.h hold here too, and text.h and text_tokenizer.h say what each function does. Tokenizers
// and language models may be used by many threads at once. A generator belongs to one thread at a time,
// except for linnet_generator_cancel. All text is UTF-8.
#pragma once

#include <linnet/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t linnet_token;

typedef struct linnet_message {
  const char* role;
  const char* content;
  // Null, or a JSON object of other fields that the template reads.
  const char* fields;
} linnet_message;

// Frees the tokens or the text that a tokenizer gave.
LINNET_API void linnet_text_free(void* result);

// Tokenizers

typedef struct linnet_tokenizer linnet_tokenizer;

typedef uint32_t linnet_text_flags;
enum {
  LINNET_ADD_SPECIAL = 1,           // For encode: adds the tokens that the model expects around a document.
  LINNET_PARSE_SPECIAL = 2,         // For encode: the spelling of a special token stands for that token.
  LINNET_SKIP_SPECIAL = 4,          // For decode.
  LINNET_NO_GENERATION_PROMPT = 8,  // For chats: does not end with the opening of the assistant's turn.
};

// What it points to lives as long as the tokenizer.
typedef struct linnet_tokenizer_info {
  size_t size;
  size_t token_count;
  const linnet_token* end_tokens;
  size_t end_token_count;
  // Empty if the model has none.
  const char* chat_template;
} linnet_tokenizer_info;

LINNET_API linnet_status linnet_tokenizer_from_model(const linnet_model* model, linnet_tokenizer** tokenizer);
LINNET_API linnet_status linnet_tokenizer_load(const char* folder, linnet_tokenizer** tokenizer);
LINNET_API linnet_status linnet_tokenizer_with_chat_template(const linnet_tokenizer* tokenizer,
                                                             const char* source, linnet_tokenizer** changed);
LINNET_API void linnet_tokenizer_free(linnet_tokenizer* tokenizer);
LINNET_API linnet_status linnet_tokenizer_describe(const linnet_tokenizer* tokenizer,
                                                   linnet_tokenizer_info* info);

// Each gives a block for linnet_text_free. A zero byte follows a text, and it may hold others. `variables` is
// null or a JSON object.
LINNET_API linnet_status linnet_tokenizer_encode(const linnet_tokenizer* tokenizer, const char* text,
                                                 size_t bytes, linnet_text_flags flags, linnet_token** tokens,
                                                 size_t* count);
LINNET_API linnet_status linnet_tokenizer_decode(const linnet_tokenizer* tokenizer,
                                                 const linnet_token* tokens, size_t count,
                                                 linnet_text_flags flags, char** text, size_t* bytes);
LINNET_API linnet_status linnet_tokenizer_render_chat(const linnet_tokenizer* tokenizer,
                                                      const linnet_message* messages, size_t message_count,
                                                      const char* variables, linnet_text_flags flags,
                                                      char** text, size_t* bytes);
LINNET_API linnet_status linnet_tokenizer_encode_chat(const linnet_tokenizer* tokenizer,
                                                      const linnet_message* messages, size_t message_count,
                                                      const char* variables, linnet_text_flags flags,
                                                      linnet_token** tokens, size_t* count);

// Language models

typedef struct linnet_language_model linnet_language_model;

// Reads a .lnn file. For a GGUF file or a Hugging Face folder, start from linnet_model_import.
LINNET_API linnet_status linnet_language_model_load(const char* path, linnet_language_model** language_model);
LINNET_API linnet_status linnet_language_model_from_model(const linnet_model* model,
                                                          linnet_language_model** language_model);
LINNET_API linnet_status linnet_language_model_with_chat_template(const linnet_language_model* language_model,
                                                                  const char* source,
                                                                  linnet_language_model** changed);
LINNET_API void linnet_language_model_free(linnet_language_model* language_model);
// Gives a new handle, for linnet_tokenizer_free.
LINNET_API linnet_status linnet_language_model_tokenizer(const linnet_language_model* language_model,
                                                         linnet_tokenizer** tokenizer);

// Generators

typedef struct linnet_generator linnet_generator;

typedef struct linnet_generator_options {
  size_t size;
  // The most tokens of prompt and reply together. 0 means as many as the model was trained for, up to 8,192.
  size_t context;
  // It may be null.
  const linnet_session_options* session;
} linnet_generator_options;

// Each field that is 0 does nothing. With all of them 0, the likeliest token is always taken.
typedef struct linnet_reply_options {
  size_t size;
  float temperature;
  int32_t top_k;
  float top_p;
  float min_p;
  float repetition_penalty;
  uint64_t seed;
  size_t max_tokens;
  // The reply ends before the first of these texts.
  const char* const* stop;
  size_t stop_count;
  // For chat: a JSON object of other variables that the template reads.
  const char* variables;
  // Takes each piece of the reply as it appears, and returns whether to go on. A piece is whole characters,
  // with no zero byte after it.
  bool (*callback)(void* user_data, const char* piece, size_t bytes);
  void* user_data;
} linnet_reply_options;

// Later releases may add values.
typedef int32_t linnet_stop_reason;
enum {
  LINNET_STOP_END_OF_TEXT = 1,
  LINNET_STOP_STOP_TEXT = 2,
  LINNET_STOP_MAX_TOKENS = 3,
  LINNET_STOP_CALLBACK = 4,
};

// What it points to is the generator's, and valid until that next gives a reply. A zero byte follows the
// text.
typedef struct linnet_reply {
  size_t size;
  const char* text;
  size_t bytes;
  const linnet_token* tokens;
  size_t token_count;
  linnet_stop_reason reason;
  size_t prompt_tokens;
  size_t cached_tokens;
} linnet_reply;

// `options` may be null, here and below.
LINNET_API linnet_status linnet_generator_create(const linnet_language_model* language_model,
                                                 const linnet_generator_options* options,
                                                 linnet_generator** generator);
LINNET_API void linnet_generator_free(linnet_generator* generator);

// `reply` may be null. If the prompt or the reply outgrows the context, these get LINNET_CONTEXT_FULL.
LINNET_API linnet_status linnet_generator_chat(linnet_generator* generator, const linnet_message* messages,
                                               size_t count, const linnet_reply_options* options,
                                               linnet_reply* reply);
LINNET_API linnet_status linnet_generator_complete(linnet_generator* generator, const linnet_token* prompt,
                                                   size_t count, const linnet_reply_options* options,
                                                   linnet_reply* reply);

LINNET_API linnet_status linnet_generator_feed(linnet_generator* generator, const linnet_token* tokens,
                                               size_t count);
LINNET_API linnet_status linnet_generator_rewind(linnet_generator* generator, size_t length);
// Makes the call in progress, if there is one, fail with LINNET_CANCELLED. Any thread may call this.
LINNET_API linnet_status linnet_generator_cancel(linnet_generator* generator);

// These arrays are valid until the context changes.
LINNET_API linnet_status linnet_generator_logits(const linnet_generator* generator, const float** logits,
                                                 size_t* count);
LINNET_API linnet_status linnet_generator_tokens(const linnet_generator* generator,
                                                 const linnet_token** tokens, size_t* count);
// The most tokens that the context can hold.
LINNET_API linnet_status linnet_generator_context(const linnet_generator* generator, size_t* count);

#ifdef __cplusplus
}
#endif
