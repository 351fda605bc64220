// The .lnn file that a subcommand writes.
#pragma once

#include <linnet/model.h>

#include "cli/support/flags.h"

namespace linnet::cli {

class ModelOutput {
 public:
  void declare(Flags& flags);

  // As check_destination, before and after the model is imported.
  Status check_against(const std::string& source) const;
  Status check_against(const Model& model) const;
  // Writes the file, and says so.
  Status save(const Model& model) const;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Fails if a signature of the model needs an operator that a plain session lacks.
Status check_operators(const Model& model);

}  // namespace linnet::cli
