// bench's --sweep, which times a model as applications meet it: with another length at every run.
#pragma once

#include "cli/input_flags.h"
#include "cli/support/timings.h"

namespace linnet::cli {

class Sweep {
 public:
  void declare(Flags& flags);
  bool is_asked_for() const { return !name_.empty(); }

  // Runs once for each size of the range. The inputs that have that size are seeded, and the others are
  // those of `given`.
  Result<Timings> run(Session& session, const InputSet& given);
  // Those of the last run.
  std::span<const Input> inputs() const { return inputs_; }

 private:
  std::string name_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  std::vector<Tensor> seeded_;
  std::vector<Input> inputs_;
};

}  // namespace linnet::cli
