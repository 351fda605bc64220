// Vocabularies as GGUF files give them. test/python/test_tokenizers.py has those of tokenizer.json.
#include <gmock/gmock.h>

#include "text/loaded_tokenizer.h"

namespace linnet::text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum TokenKind;

Vocabulary scored() {
  return {.rules = *rules_of_gguf("llama", ""),
          .tokens = {{"<unk>", kUnknown},
                     {"<s>", kSpecial},
                     {"▁"},
                     {"a"},
                     {"b"},
                     {"aa", kNormal, -2},
                     {"ab", kNormal, -1},
                     {"▁a", kNormal, -3},
                     {"<0xC3>", kByte},
                     {"<0xA9>", kByte},
                     {"\n\n", kAdded},
                     {"bb", kUnused},
                     {"ba", kSpecial}},
          .begin = 1,
          .unknown = 0};
}

TEST(Vocabulary, TheHighestScoreMergesFirstAndThenTheLeftmost) {
  const Tokenizer tokenizer = *LoadedTokenizer::open(*to_metadata(scored()));
  EXPECT_THAT(*tokenizer.encode("aab", {.add_special = true}), ElementsAre(1, 7, 6));
  EXPECT_THAT(*tokenizer.encode("aaa"), ElementsAre(2, 5, 3));
  EXPECT_THAT(*tokenizer.encode("éxyb"), ElementsAre(2, 8, 9, 0, 4));
  EXPECT_THAT(*tokenizer.encode("a\n\na"), ElementsAre(7, 10, 7));
}

TEST(Vocabulary, MergesMakeNoSpecialOrUnusedToken) {
  const Tokenizer tokenizer = *LoadedTokenizer::open(*to_metadata(scored()));
  EXPECT_THAT(*tokenizer.encode("bba"), ElementsAre(2, 4, 4, 3));
}

TEST(Vocabulary, RefusesWhatIsWrongOrUnknown) {
  Vocabulary vocabulary = scored();
  vocabulary.end = 13;
  EXPECT_THAT(to_metadata(vocabulary).error().message(), HasSubstr("the end token, 13, is not among"));
  vocabulary.tokens.push_back({"<0xZZ>", kByte});
  EXPECT_THAT(to_metadata(vocabulary).error().message(),
              HasSubstr("token 13, \"<0xZZ>\", cannot be of type 6"));
  EXPECT_THAT(rules_of_gguf("bert", "").error().message(), HasSubstr("\"bert\" is not supported"));
  EXPECT_THAT(rules_of_gguf("gpt2", "tekken").error().message(), HasSubstr("\"tekken\" is not supported"));
}

TEST(Vocabulary, DamagedMetadataIsRefusedOrStaysInBounds) {
  const std::vector<MetadataEntry> whole = *to_metadata(scored());
  for (size_t entry = 0; entry < whole.size(); ++entry) {
    for (size_t at = 0; at < whole[entry].value.size(); ++at) {
      std::vector<MetadataEntry> cut = whole, flipped = whole;
      cut[entry].value.resize(at);
      EXPECT_FALSE(LoadedTokenizer::open(cut)) << whole[entry].key << " cut to " << at;
      flipped[entry].value[at] ^= 0x09;
      if (const Result<Tokenizer> tokenizer = LoadedTokenizer::open(flipped); tokenizer) {
        EXPECT_TRUE(tokenizer->decode(*tokenizer->encode("<s>aab é\n\nx", {true, true})));
      }
    }
  }
}

}  // namespace
}  // namespace linnet::text
