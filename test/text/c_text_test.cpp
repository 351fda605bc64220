#include <gmock/gmock.h>
#include <linnet/c_text.h>

#include "c_api/bridge.h"
#include "text/toy_model.h"

namespace linnet::text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CText : public testing::Test {
 protected:
  CText() {
    const linnet_model model{reciting_model({"▁", "a", "b"})};
    EXPECT_EQ(linnet_language_model_from_model(&model, &language_model), LINNET_OK);
  }
  ~CText() override { linnet_language_model_free(language_model); }

  linnet_language_model* language_model = nullptr;
  const linnet_message message{"user", "b<s>"};
};

TEST_F(CText, Tokenizer) {
  linnet_tokenizer* tokenizer = nullptr;
  ASSERT_EQ(linnet_language_model_tokenizer(language_model, &tokenizer), LINNET_OK);
  linnet_tokenizer_info info = LINNET_INIT(linnet_tokenizer_info);
  ASSERT_EQ(linnet_tokenizer_describe(tokenizer, &info), LINNET_OK);
  EXPECT_EQ(info.token_count, 5);
  EXPECT_THAT(std::span(info.end_tokens, info.end_token_count), ElementsAre(kEnd));

  linnet_token* tokens = nullptr;
  char* text = nullptr;
  size_t count = 0, bytes = 0;
  ASSERT_EQ(linnet_tokenizer_encode(tokenizer, "a</s>", 5, LINNET_PARSE_SPECIAL, &tokens, &count), LINNET_OK);
  EXPECT_THAT(std::span(tokens, count), ElementsAre(2, 3, kEnd));
  ASSERT_EQ(linnet_tokenizer_decode(tokenizer, tokens, count, LINNET_SKIP_SPECIAL, &text, &bytes), LINNET_OK);
  EXPECT_STREQ(text, "a");
  linnet_text_free(tokens);
  linnet_text_free(text);

  ASSERT_EQ(linnet_tokenizer_encode_chat(tokenizer, &message, 1, nullptr, 0, &tokens, &count), LINNET_OK);
  EXPECT_THAT(std::span(tokens, count), ElementsAre(2, 4, kBegin));
  linnet_text_free(tokens);

  linnet_tokenizer* changed = nullptr;
  ASSERT_EQ(linnet_tokenizer_with_chat_template(tokenizer, "{{ x }} {{ add_generation_prompt }}", &changed),
            LINNET_OK);
  ASSERT_EQ(linnet_tokenizer_render_chat(changed, nullptr, 0, R"({"x": 1})", LINNET_NO_GENERATION_PROMPT,
                                         &text, &bytes),
            LINNET_OK);
  EXPECT_EQ(std::string_view(text, bytes), "1 False");
  linnet_text_free(text);

  EXPECT_EQ(linnet_tokenizer_encode(tokenizer, nullptr, 1, 0, &tokens, &count), LINNET_INVALID_ARGUMENT);
  EXPECT_EQ(linnet_tokenizer_encode(tokenizer, "", 0, LINNET_SKIP_SPECIAL, &tokens, &count),
            LINNET_INVALID_ARGUMENT);
  linnet_tokenizer_free(changed);
  linnet_tokenizer_free(tokenizer);
}

TEST_F(CText, Generator) {
  const linnet_generator_options settings{.size = sizeof(settings), .context = 6};
  linnet_generator* generator = nullptr;
  ASSERT_EQ(linnet_generator_create(language_model, &settings, &generator), LINNET_OK);

  std::string shown;
  const char* stop = "b";
  const auto show = [](void* to, const char* piece, size_t bytes) {
    static_cast<std::string*>(to)->append(piece, bytes);
    return true;
  };
  const linnet_reply_options options{
      .size = sizeof(options), .stop = &stop, .stop_count = 1, .callback = show, .user_data = &shown};
  linnet_reply reply = LINNET_INIT(linnet_reply);
  ASSERT_EQ(linnet_generator_chat(generator, &message, 1, &options, &reply), LINNET_OK)
      << linnet_last_error();
  EXPECT_STREQ(reply.text, "a");
  EXPECT_EQ(shown, "a");
  EXPECT_EQ(reply.reason, LINNET_STOP_STOP_TEXT);
  EXPECT_EQ(reply.prompt_tokens, 3);

  const linnet_token prompt[] = {3, 3};
  EXPECT_EQ(linnet_generator_feed(generator, prompt, 2), LINNET_CONTEXT_FULL);
  EXPECT_THAT(linnet_last_error(), HasSubstr("it holds 6 tokens, and 7 are needed"));
  ASSERT_EQ(linnet_generator_rewind(generator, 0), LINNET_OK);
  ASSERT_EQ(linnet_generator_complete(generator, prompt, 2, nullptr, nullptr), LINNET_OK);

  const linnet_token* tokens = nullptr;
  const float* logits = nullptr;
  size_t count = 0;
  ASSERT_EQ(linnet_generator_tokens(generator, &tokens, &count), LINNET_OK);
  EXPECT_THAT(std::span(tokens, count), ElementsAre(3, 3, 4));
  ASSERT_EQ(linnet_generator_logits(generator, &logits, &count), LINNET_OK);
  EXPECT_THAT(std::span(logits, count), ElementsAre(0, 1, 0, 0, 0, 2));
  EXPECT_EQ(linnet_generator_cancel(nullptr), LINNET_INVALID_ARGUMENT);
  linnet_generator_free(generator);
}

}  // namespace
}  // namespace linnet::text
