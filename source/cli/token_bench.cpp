#include "cli/token_bench.h"

#include <algorithm>
#include <random>

#include "base/status.h"

namespace linnet::cli {
namespace {

constexpr int kMostTokens = 1 << 24;
constexpr int kUsualPromptTokens = 512;
constexpr int kUsualNewTokens = 128;

double tokens_per_second(int tokens, double milliseconds) {
  constexpr double kMillisecondsPerSecond = 1e3;
  return tokens == 0 ? 0 : tokens * kMillisecondsPerSecond / milliseconds;
}

}  // namespace

void TokenBench::declare(Flags& flags) {
  flags.integer({"--prompt-tokens", "N", "The length of a language model's prompt (default: 512)"}, 0,
                kMostTokens, prompt_tokens_);
  flags.integer({"--new-tokens", "N", "How many tokens follow it, one at a time (default: 128)"}, 0,
                kMostTokens, new_tokens_);
  flags.exclude("--prompt-tokens", "--input");
  flags.exclude("--new-tokens", "--input");
}

Status TokenBench::open(const SessionFlags& flags, bool profile) {
  if (prompt_tokens_ == kNotGiven) prompt_tokens_ = kUsualPromptTokens;
  if (new_tokens_ == kNotGiven) new_tokens_ = kUsualNewTokens;
  const size_t count = prompt_tokens_ + new_tokens_;
  if (count == 0) return fail(ErrorCode::kInvalidArgument, "--prompt-tokens or --new-tokens must be above 0");
  since_opening_ = {};
  LINNET_ASSIGN(model_, flags.open_language_model());
  LINNET_ASSIGN(SessionOptions session, flags.options());
  session.profile = profile;
  LINNET_ASSIGN(generator_, text::Generator::create(*model_, {.context = count, .session = session}));
  // Speed does not depend on which tokens they are.
  std::minstd_rand random;
  tokens_.resize(count);
  std::ranges::generate(tokens_,
                        [&] { return static_cast<text::Token>(random() % model_->tokenizer().size()); });
  return {};
}

Status TokenBench::run() {
  const bool is_first = !first_token_ms_;
  const auto feed = [&](size_t start, size_t count) -> Status {
    LINNET_TRY(generator_->feed(std::span(tokens_).subspan(start, count)));
    if (!first_token_ms_) first_token_ms_ = since_opening_.milliseconds();
    return {};
  };
  LINNET_TRY(generator_->rewind(0));
  const Stopwatch prompt;
  if (prompt_tokens_ > 0) LINNET_TRY(feed(0, prompt_tokens_));
  if (!is_first) prompt_ms_.add(prompt.milliseconds());
  const Stopwatch rest;
  for (size_t position = prompt_tokens_; position < tokens_.size(); ++position) LINNET_TRY(feed(position, 1));
  if (!is_first) new_ms_.add(rest.milliseconds());
  return {};
}

void TokenBench::add_rows(Table& table) const {
  const auto speed = [](int tokens, const Timings& times) {
    return fixed(tokens_per_second(tokens, times.median()), 1) + " tokens/s";
  };
  table.add_row({"first token", fixed(*first_token_ms_, 3) + " ms"});
  if (prompt_tokens_ > 0) table.add_row({"prompt", speed(prompt_tokens_, prompt_ms_)});
  if (new_tokens_ > 0) table.add_row({"new tokens", speed(new_tokens_, new_ms_)});
}

void TokenBench::add_members(Json& json) const {
  json.set("prompt_tokens", prompt_tokens_);
  json.set("new_tokens", new_tokens_);
  json.set("first_token_ms", *first_token_ms_);
  json.set("prompt_tokens_per_s", tokens_per_second(prompt_tokens_, prompt_ms_.median()));
  json.set("new_tokens_per_s", tokens_per_second(new_tokens_, new_ms_.median()));
}

}  // namespace linnet::cli
