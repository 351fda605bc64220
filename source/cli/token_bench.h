// What linnet bench runs for a language model: a prompt, and then new tokens one at a time.
#pragma once

#include <linnet/text.h>

#include <optional>

#include "cli/session_flags.h"
#include "cli/support/console.h"
#include "cli/support/json.h"
#include "cli/support/timings.h"

namespace linnet::cli {

class TokenBench {
 public:
  void declare(Flags& flags);
  bool is_asked_for() const { return prompt_tokens_ != kNotGiven || new_tokens_ != kNotGiven; }
  static bool suits(const Model& model) { return static_cast<bool>(text::LanguageModel::from_model(model)); }

  // The rest need this to have succeeded.
  Status open(const SessionFlags& flags, bool profile);
  const Model& model() const { return model_->model(); }
  const Session& session() const { return generator_->session(); }

  // Starts from an empty context. The first run counts only towards the time of the first token.
  Status run();

  void add_rows(Table& table) const;
  void add_members(Json& json) const;

 private:
  static constexpr int kNotGiven = -1;

  int prompt_tokens_ = kNotGiven;
  int new_tokens_ = kNotGiven;
  std::optional<text::LanguageModel> model_;
  std::optional<text::Generator> generator_;
  std::vector<text::Token> tokens_;

  Stopwatch since_opening_;
  std::optional<double> first_token_ms_;
  Timings prompt_ms_;
  Timings new_ms_;
};

}  // namespace linnet::cli
