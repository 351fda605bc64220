// The model and the session options, which every subcommand that runs a model shares.
#pragma once

#include <linnet/session.h>
#include <linnet/text.h>

#include "cli/backends.h"

namespace linnet::cli {

struct OpenModel {
  Model model;
  Session session;
};

class SessionFlags {
 public:
  void declare(Flags& flags);

  const std::string& model_path() const { return model_path_; }
  Result<SessionOptions> options(bool backends_must_start = false) const;

  // Imports the model and creates a session.
  Result<OpenModel> open(bool profile = false) const;
  Result<text::LanguageModel> open_language_model() const;

  void report_fallback(const Session& session) const { backends_.report_fallback(session); }

 private:
  std::string model_path_;
  BackendFlags backends_;
  bool no_fallback_ = false;
  std::string precision_;
  SessionOptions options_;
};

}  // namespace linnet::cli
