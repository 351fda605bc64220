// Where the time of a run goes: by step, and in all by kernel.
#pragma once

#include <linnet/session.h>

#include "cli/support/json.h"

namespace linnet::cli {

class Profile {
 public:
  Profile() = default;
  // Of the mean run between two snapshots of the same plan, which were `runs` runs apart.
  Profile(const std::vector<StepInfo>& before, std::vector<StepInfo> after, size_t runs);

  // The slowest come first.
  void print() const;
  // Sets "steps", in the order in which they run, and "kernels".
  void add_to(Json& json) const;
  // In the Trace Event Format, with the steps laid end to end.
  Status write_trace(const std::string& path) const;

 private:
  struct Cost {
    double gflops() const;

    double milliseconds = 0;
    double share = 0;
    double multiply_adds = 0;
  };
  struct Step {
    StepInfo info;
    Cost cost;
  };
  struct Kernel {
    std::string backend;
    std::string name;
    int64_t steps = 0;
    Cost cost;
  };

  std::vector<Kernel> kernels() const;
  static Json with_cost(Json json, const Cost& cost);

  std::vector<Step> steps_;
};

}  // namespace linnet::cli
