// The delegate's string options, which docs/delegate.md describes.
#pragma once

#include <linnet/session.h>

namespace linnet::delegate {

struct Settings {
  Status set(std::string_view key, std::string_view value);
  // Call this once every option is set.
  Status create_backends();
  // Writes a line to standard error, if the log is on.
  void log(const std::string& line) const;

  SessionOptions session{};
  std::vector<std::string> backend_names{};
  // Whether to take the interpreter's number of threads instead of the session options'.
  bool interpreter_threads = true;
  bool logging = false;
};

}  // namespace linnet::delegate
