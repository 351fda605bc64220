#include "text/sampler.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace linnet::text {
namespace {

// The probabilities are 0.1, 0.4, 0.2, 0.3 and 0.
const std::vector<float> kLogits{std::log(0.1f), std::log(0.4f), std::log(0.2f), std::log(0.3f), -INFINITY};

// Each token is drawn in proportion to its weight, within five standard deviations.
void expect_shares(ReplyOptions options, const std::vector<double>& weights) {
  constexpr int kDraws = 20000;
  Sampler sampler;
  std::vector<int> counts(weights.size());
  for (options.seed = 0; options.seed < kDraws; ++options.seed)
    ++counts.at(*sampler.draw(kLogits, {}, options));
  for (size_t token = 0; token < weights.size(); ++token) {
    const double share = weights[token] / std::reduce(weights.begin(), weights.end());
    EXPECT_NEAR(counts[token], kDraws * share, 5 * std::sqrt(kDraws * share * (1 - share)))
        << "token " << token;
  }
}

TEST(Sampler, Temperature) {
  expect_shares({.temperature = 0}, {0, 1, 0, 0, 0});
  expect_shares({.temperature = 1e-30f}, {0, 1, 0, 0, 0});
  expect_shares({.temperature = 1}, {1, 4, 2, 3, 0});
  expect_shares({.temperature = 0.5f}, {1, 16, 4, 9, 0});
}

TEST(Sampler, Truncation) {
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4, 0, 3, 0});
  expect_shares({.temperature = 1, .top_k = 99}, {1, 4, 2, 3, 0});
  expect_shares({.temperature = 1, .top_p = 0.75f}, {0, 4, 2, 3, 0});
  expect_shares({.temperature = 1, .top_p = 0}, {0, 1, 0, 0, 0});
  expect_shares({.temperature = 1, .min_p = 0.4f}, {0, 4, 2, 3, 0});
}

TEST(Sampler, EachTruncationSeesWhatTheOneBeforeLeft) {
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75f}, {0, 4, 0, 3, 0});
  expect_shares({.temperature = 1, .top_p = 0.5f, .min_p = 0.7f}, {0, 4, 0, 3, 0});
  expect_shares({.temperature = 1, .top_k = 3, .min_p = 0.7f}, {0, 4, 0, 3, 0});
}

TEST(Sampler, PenalizesEachTokenOfTheContextOnce) {
  Sampler sampler;
  const std::vector<Token> context{0, 0, 0};
  const auto best = [&](const std::vector<float>& logits) {
    return *sampler.draw(logits, context, {.repetition_penalty = 2});
  };
  EXPECT_EQ(best({4, 2.1f}), 1);
  EXPECT_EQ(best({4, 1.9f}), 0);
  EXPECT_EQ(best({-1, -1.9f}), 1);
  EXPECT_EQ(best({-1, -2.1f}), 0);
}

TEST(Sampler, TheDrawDependsOnTheSeedAndThePosition) {
  const auto sequence = [](uint64_t seed) {
    Sampler sampler;
    std::vector<Token> context;
    while (context.size() < 40)
      context.push_back(*sampler.draw(kLogits, context, {.temperature = 1, .seed = seed}));
    return context;
  };
  EXPECT_EQ(sequence(1), sequence(1));
  EXPECT_NE(sequence(1), sequence(2));
  EXPECT_THAT(sequence(1), testing::IsSupersetOf({1, 2, 3}));
}

TEST(Sampler, LogitsThatAreNotNumbersAreAnError) {
  for (const std::vector<float>& logits : {std::vector{0.0f, NAN, 1.0f}, {0, INFINITY}, {-INFINITY}, {}})
    EXPECT_FALSE(Sampler().draw(logits, {}, {}));
}

}  // namespace
}  // namespace linnet::text
