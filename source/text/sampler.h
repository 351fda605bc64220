// Chooses the next token from its logits.
#pragma once

#include <linnet/text.h>

namespace linnet::text {

Status check_sampling(const ReplyOptions& options);

// It keeps its scratch space from token to token.
class Sampler {
 public:
  // The draw depends only on the arguments: its random number comes from the seed and the context's length.
  Result<Token> draw(std::span<const float> logits, std::span<const Token> context,
                     const ReplyOptions& options);

 private:
  struct Candidate {
    // The probability, over that of the likeliest token.
    float weight;
    Token token;

    bool operator<(const Candidate& other) const {
      return weight != other.weight ? weight < other.weight : token > other.token;
    }
  };

  std::span<const float> penalized(std::span<const float> logits, std::span<const Token> context,
                                   float penalty);
  // The candidates that top-k, top-p and min-p leave.
  std::span<const Candidate> truncated(const ReplyOptions& options);

  std::vector<float> logits_;
  std::vector<Candidate> candidates_;
};

}  // namespace linnet::text
