#include <gmock/gmock.h>

#include <cmath>

#include "text/toy_model.h"

namespace linnet::text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class GeneratorTest : public testing::Test {
 protected:
  void start(const std::vector<std::string>& words,
             const GeneratorOptions& options = {.session = {.threads = 1}}) {
    generator = *Generator::create(*LanguageModel::from_model(reciting_model(words)), options);
  }

  Result<Reply> complete(const std::vector<Token>& prompt, const ReplyOptions& options = {}) {
    pieces.clear();
    return generator->complete(prompt, options, [&](std::string_view piece) {
      pieces.emplace_back(piece);
      return true;
    });
  }

  std::optional<Generator> generator;
  std::vector<std::string> pieces;
};

TEST_F(GeneratorTest, PiecesAreWholeCharacters) {
  start({"a", "<0xF0>", "<0x9F>", "<0x90>", "<0xA6>", "<0xE9>", "b", "<0xC3>"});
  const Result<Reply> reply = complete({kBegin});
  EXPECT_THAT(pieces, ElementsAre("a", "🐦", "\uFFFDb", "\uFFFD"));
  EXPECT_EQ(reply->text, "a🐦\uFFFDb\uFFFD");
  EXPECT_EQ(reply->reason, StopReason::kEndOfText);
  EXPECT_THAT(reply->tokens, ElementsAre(2, 3, 4, 5, 6, 7, 8, 9, kEnd));
}

TEST_F(GeneratorTest, AStopTextIsHeldBackAcrossTokens) {
  start({"xa", "b", "ya", "bc", "z"});
  Result<Reply> reply = complete({kBegin}, {.stop = {"zz", "abc"}});
  EXPECT_THAT(pieces, ElementsAre("x", "aby"));
  EXPECT_EQ(reply->text, "xaby");
  EXPECT_EQ(reply->reason, StopReason::kStopText);

  reply = complete({kBegin}, {.max_tokens = 2, .stop = {"abc"}});
  EXPECT_THAT(pieces, ElementsAre("x", "ab"));
  EXPECT_EQ(reply->reason, StopReason::kMaxTokens);
}

TEST_F(GeneratorTest, OnlyAChatDropsTheSpaceBeforeItsFirstWord) {
  start({"▁a", "▁b"});
  EXPECT_EQ(complete({kBegin})->text, " a b");
  EXPECT_EQ(generator->chat({{"user", ""}})->text, "a b");
}

TEST_F(GeneratorTest, ItReusesTheLongestCachedPrefix) {
  start({"a", "b", "c"});
  EXPECT_EQ(complete({kBegin, 4, kBegin})->cached_tokens, 0);
  EXPECT_THAT(generator->tokens(), ElementsAre(kBegin, 4, kBegin, 2, 3, 4));
  EXPECT_EQ(complete({kBegin, 4, kBegin, 2, 3, 4, kEnd, 3})->cached_tokens, 6);
  EXPECT_EQ(complete({kBegin, 4, 2})->cached_tokens, 2);
  // The last token is fed again for its logits, unless those are still there.
  const Result<Reply> again = complete({kBegin, 4, 2}, {.max_tokens = 1});
  EXPECT_EQ(again->cached_tokens, 2);
  EXPECT_EQ(again->text, "b");
  EXPECT_EQ(generator->complete(generator->tokens())->cached_tokens, 3);
}

TEST_F(GeneratorTest, AFullContextLeavesItUsable) {
  start({"a", "b", "c"}, {.context = 4});
  EXPECT_EQ(complete({2, 2, 2, 2, 2}).error().code(), ErrorCode::kContextFull);
  EXPECT_THAT(generator->tokens(), IsEmpty());
  EXPECT_EQ(complete({2, 2, kBegin}, {.stop = {"bx"}}).error().code(), ErrorCode::kContextFull);
  EXPECT_THAT(pieces, ElementsAre("a", "b"));
  EXPECT_EQ(generator->feed(std::vector{2}).error().code(), ErrorCode::kContextFull);
  EXPECT_EQ(complete({kBegin})->text, "abc");
}

TEST_F(GeneratorTest, FeedsInChunksAndRewinds) {
  start({"a", "b"});
  EXPECT_EQ(generator->context(), 300);
  std::vector<Token> tokens(299, 3);
  tokens.push_back(2);
  ASSERT_TRUE(generator->feed(tokens));
  EXPECT_THAT(generator->logits(), ElementsAre(0, 0, 0, 1, 2));
  EXPECT_FALSE(generator->rewind(301));
  ASSERT_TRUE(generator->rewind(1));
  EXPECT_THAT(generator->logits(), IsEmpty());
  EXPECT_EQ(generator->feed(std::vector{2, -1}).error().code(), ErrorCode::kIndex);
  EXPECT_THAT(generator->tokens(), ElementsAre(3));
}

TEST_F(GeneratorTest, ACallbackMayStopOrCancelButNotFeed) {
  start({"a", "b", "c"});
  const std::vector<Token> prompt{kBegin};
  const Result<Reply> stopped = generator->complete(prompt, {}, [&](std::string_view piece) {
    EXPECT_FALSE(generator->feed(prompt));
    return piece != "b";
  });
  EXPECT_EQ(stopped->text, "ab");
  EXPECT_EQ(stopped->reason, StopReason::kCallback);

  const Result<Reply> cancelled = generator->complete(prompt, {}, [&](std::string_view) {
    generator->cancel();
    return true;
  });
  EXPECT_EQ(cancelled.error().code(), ErrorCode::kCancelled);
  generator->cancel();
  EXPECT_EQ(complete(prompt)->text, "abc");
}

TEST_F(GeneratorTest, RefusesWrongOptions) {
  start({"a"});
  for (const ReplyOptions& options : std::vector<ReplyOptions>{{.temperature = -1},
                                                               {.temperature = NAN},
                                                               {.top_k = -1},
                                                               {.top_p = 2},
                                                               {.min_p = -1},
                                                               {.repetition_penalty = 0},
                                                               {.stop = {""}},
                                                               {.stop = {"\xF0"}}}) {
    EXPECT_EQ(complete({kBegin}, options).error().code(), ErrorCode::kInvalidArgument);
  }
  EXPECT_THAT(complete({}).error().message(), HasSubstr("no tokens"));
  EXPECT_THAT(generator->chat({{"user", "", "[]"}}).error().message(), HasSubstr("must be a JSON object"));
}

TEST(LanguageModel, RefusesAnotherKindOfModel) {
  Builder builder;
  builder.output("y", builder.op("Abs", {builder.input({.name = "x"})}));
  const Model model = *builder.finish();
  EXPECT_THAT(LanguageModel::from_model(model).error().message(), HasSubstr("not a language model"));
  EXPECT_THAT(Tokenizer::from_model(model).error().message(), HasSubstr("no vocabulary"));
}

}  // namespace
}  // namespace linnet::text
