// What a subcommand is. Each has a file of its own and a line in main.cpp.
#pragma once

#include <linnet/result.h>

#include <memory>

#include "cli/support/flags.h"

namespace linnet::cli {

class Subcommand {
 public:
  virtual ~Subcommand() = default;

  virtual void declare(Flags& flags) = 0;
  // Called once the flags have been parsed.
  virtual Status run() = 0;
};

std::unique_ptr<Subcommand> make_convert();
std::unique_ptr<Subcommand> make_run();
std::unique_ptr<Subcommand> make_chat();
std::unique_ptr<Subcommand> make_bench();
std::unique_ptr<Subcommand> make_inspect();
std::unique_ptr<Subcommand> make_verify();
std::unique_ptr<Subcommand> make_devices();
std::unique_ptr<Subcommand> make_quantize();

}  // namespace linnet::cli
