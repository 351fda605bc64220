#include "text/sampler.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"

namespace linnet::text {
namespace {

// A token that is this much less likely than the best, as a natural logarithm, is not considered. Even two
// million of them would be drawn less than once in a million times.
constexpr float kNegligible = -29;

// The output function of SplitMix64.
uint64_t mixed(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// In [0, 1).
double uniform(uint64_t seed, uint64_t position) {
  return static_cast<double>(mixed(mixed(seed) + (position + 1) * 0x9E3779B97F4A7C15) >> 11) * 0x1p-53;
}

template <typename Candidate>
double total_weight(std::span<Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

Status require(bool holds, const char* name, double value, const char* range) {
  if (holds) return {};
  return fail(ErrorCode::kInvalidArgument, "{} must be {}, not {}", name, range, value);
}

}  // namespace

Status check_sampling(const ReplyOptions& options) {
  const float temperature = options.temperature, penalty = options.repetition_penalty;
  LINNET_TRY(
      require(temperature >= 0 && std::isfinite(temperature), "temperature", temperature, "0 or more"));
  LINNET_TRY(require(options.top_k >= 0, "top_k", options.top_k, "0 or more"));
  LINNET_TRY(require(options.top_p >= 0 && options.top_p <= 1, "top_p", options.top_p, "from 0 to 1"));
  LINNET_TRY(require(options.min_p >= 0 && options.min_p <= 1, "min_p", options.min_p, "from 0 to 1"));
  return require(penalty > 0 && std::isfinite(penalty), "repetition_penalty", penalty, "above 0");
}

std::span<const float> Sampler::penalized(std::span<const float> logits, std::span<const Token> context,
                                          float penalty) {
  if (penalty == 1) return logits;
  logits_.assign(logits.begin(), logits.end());
  for (const Token token : context) {
    if (static_cast<size_t>(token) < logits.size())
      logits_[token] = logits[token] > 0 ? logits[token] / penalty : logits[token] * penalty;
  }
  return logits_;
}

// The likeliest are taken off a heap one by one, since few are wanted. They gather at the end of the list.
std::span<const Sampler::Candidate> Sampler::truncated(const ReplyOptions& options) {
  const std::span<Candidate> all = candidates_;
  const size_t top_k = std::min<size_t>(options.top_k == 0 ? SIZE_MAX : options.top_k, all.size());
  if (top_k == all.size() && options.top_p == 1) {
    std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < options.min_p; });
    return candidates_;
  }

  std::make_heap(all.begin(), all.end());
  size_t sorted = 0;
  const auto likeliest = [&](size_t count) {
    for (; sorted < count; ++sorted) std::pop_heap(all.begin(), all.end() - static_cast<ptrdiff_t>(sorted));
    return all.last(count);
  };
  const double enough = options.top_p * total_weight(top_k < all.size() ? likeliest(top_k) : all);
  size_t kept = 1;
  for (double sum = likeliest(1)[0].weight; kept < top_k && sum < enough; ++kept) {
    const float weight = likeliest(kept + 1)[0].weight;
    if (weight < options.min_p) break;
    sum += weight;
  }
  return all.last(kept);
}

Result<Token> Sampler::draw(std::span<const float> given, std::span<const Token> context,
                            const ReplyOptions& options) {
  const std::span<const float> logits = penalized(given, context, options.repetition_penalty);
  Token best = 0;
  float highest = -INFINITY;
  for (size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] <= highest) [[likely]]
      continue;
    best = static_cast<Token>(i);
    highest = logits[i];
    if (std::isnan(highest)) break;
  }
  if (!std::isfinite(highest))
    return fail(ErrorCode::kInvalidModel, "the model gave token {} a logit of {}", best, double{highest});
  if (options.temperature == 0) return best;

  candidates_.clear();
  candidates_.reserve(logits.size());
  for (size_t i = 0; i < logits.size(); ++i) {
    const float exponent = (logits[i] - highest) / options.temperature;
    if (exponent > kNegligible) candidates_.push_back({std::exp(exponent), static_cast<Token>(i)});
  }
  const std::span<const Candidate> kept = truncated(options);
  double left = uniform(options.seed, context.size()) * total_weight(kept);
  for (const Candidate& candidate : kept) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return best;
}

}  // namespace linnet::text
