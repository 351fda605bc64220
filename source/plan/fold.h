// Runs, while planning, the commands whose inputs are all constant.
#pragma once

#include "backend/weight_cache.h"
#include "base/function_ref.h"

namespace linnet {

// Where one node's commands and buffers start in a list.
struct ListPosition {
  static ListPosition end_of(const CommandList& list) {
    return {list.commands().size(), list.buffers().size()};
  }

  size_t command;
  size_t buffer;
};

// Runs a command whose views all lie in constants of the list, faster than the reference backend can.
struct FastFold {
  FunctionRef<Status(const Command& command, const CommandList& list)> run;
  // Whether it prepares a command so quickly that it pays for others than products.
  bool starts_quickly;
};

// Folds what it can of the commands from `start` on, which write only buffers from `start` on: they leave
// the list and their results become constants. A large result of small inputs is cheaper to compute in
// each run than to keep, so it is folded only if `required`. Large results are shared through `cache`.
// Large commands go to `fast`, if there is one.
Status fold_constants(CommandList& list, ListPosition start, bool required, WeightCache& cache,
                      const FastFold* fast = nullptr);

}  // namespace linnet
